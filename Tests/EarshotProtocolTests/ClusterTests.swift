import Testing

@testable import EarshotProtocol

@Suite struct ClusterTests {
    @Test func crossedInvitationsGiveOneLinkEveryTime() {
        for seed in 1...200 as ClosedRange<UInt64> {
            let cluster = Cluster(seed: seed)
            let policy = seed.isMultiple(of: 2) ? Policy.anyone : .asking(includingIntroduced: false)
            let (first, second) = (cluster.add(policy), cluster.add(policy))
            let operations = [cluster.invite(second, from: first), cluster.invite(first, from: second)]
            cluster.run(for: .seconds(3))
            for (node, other, operation) in [(first, second, operations[0]), (second, first, operations[1])] {
                #expect(node.core.takeOutcome(of: operation) == .joined(other.core.me), "seed \(seed)")
                #expect(node.events() == [.joined(other.core.me)], "seed \(seed)")
                #expect(node.core.connections.count == 1, "seed \(seed)")
            }
        }
    }

    @Test func fiftyMembersHoldTogetherUnderLoss() {
        let cluster = Cluster()
        cluster.lossPercent = 2
        for _ in 0..<50 { cluster.add { $0.memberLimit = 100 } }
        for guest in cluster.nodes.dropFirst() { cluster.invite(guest, from: cluster.nodes[0]) }
        cluster.run(for: .seconds(300))
        for node in cluster.nodes {
            #expect(node.members.count == 49)
            #expect(!node.events().contains { if case .left = $0 { true } else { false } })
        }
    }

    @Test func twoHundredAndFiftyFormAGroupWithAFewIntroductionsForEachLink() {
        let (cluster, size) = (Cluster(), 250)
        var introductions = 0
        cluster.tap = { bytes in
            var reader = FrameReader()
            reader.append(bytes)
            while let frame = reader.next() { introductions += frame.type == FrameType.introduce.rawValue ? 1 : 0 }
        }
        for _ in 0..<size { cluster.add(.invitedOrIntroduced) { $0.memberLimit = size } }
        for guest in cluster.nodes.dropFirst() {
            cluster.invite(guest, from: cluster.nodes[0])
            cluster.invite(cluster.nodes[0], from: guest)
        }
        cluster.run(for: .milliseconds(500))
        #expect(Set(cluster.nodes.map(\.members.count)) == [size - 1])
        // The founder's own are two for each link. Telling everyone of every link would take 496.
        #expect(introductions < 3 * size * (size - 1) / 2)
    }

    @Test func invitationsThatCrossTakeOnePlace() {
        for seed in 1...20 as ClosedRange<UInt64> {
            let cluster = Cluster(seed: seed)
            let host = cluster.add { ($0.memberLimit, $0.isMesh) = (8, false) }
            for guest in (0..<8).map({ _ in cluster.add() }) {
                cluster.invite(guest, from: host)
                cluster.invite(host, from: guest)
            }
            cluster.run(for: .seconds(1))
            #expect(host.members.count == 8, "seed \(seed)")
        }
    }

    @Test func aFullSessionNeverExceedsItsLimitWhenAllArriveAtOnce() {
        for seed in 1...20 as ClosedRange<UInt64> {
            let cluster = Cluster(seed: seed)
            let host = cluster.add { ($0.memberLimit, $0.isMesh) = (3, false) }
            let guests = (0..<8).map { _ in cluster.add() }
            let operations = guests.map { cluster.invite(host, from: $0) }
            cluster.run(for: .seconds(3))
            let refusals = zip(guests, operations).count { guest, operation in
                if case .failed(let failure) = guest.core.takeOutcome(of: operation) {
                    failure.cause == .peer(.full)
                } else {
                    false
                }
            }
            #expect(host.members.count == 3 && refusals == 5, "seed \(seed)")
        }
    }

    @Test func aProcessThatWasFrozenBrieflyBlamesNobody() {
        let cluster = Cluster()
        let (frozen, other) = (cluster.add(), cluster.add())
        cluster.invite(other, from: frozen)
        cluster.run(for: .seconds(1))
        cluster.freeze(frozen, for: .seconds(120))
        cluster.run(for: .seconds(130))
        #expect(frozen.events() == [.joined(other.core.me)])
        #expect(other.events() == [.joined(frozen.core.me), .interrupted(frozen.core.me), .resumed(frozen.core.me)])
    }

    @Test func aMemberThatMissedTheGoodbyeLearnsItsReason() {
        let cluster = Cluster()
        let (leaver, other) = (cluster.add(), cluster.add())
        cluster.invite(other, from: leaver)
        cluster.run(for: .seconds(1))
        cluster.cuts = [[0, 1]]
        cluster.resetConnections(of: leaver)
        cluster.on(leaver) { $0.forget($0.leave(leaver.session, text: "dinner")) }
        cluster.run(for: .seconds(30))
        cluster.cuts = []
        cluster.run(for: .seconds(3))
        #expect(
            other.events().last
                == .left(leaver.core.me, Departure(reason: .left, text: "dinner", isOurDoing: false, unconfirmed: 0)))
    }

    @Test func largeMessagesShareOneBudgetAndGiveItBack() {
        let cluster = Cluster()
        let receiver = cluster.add { $0.isMesh = false }
        let senders = (0..<5).map { _ in cluster.add() }
        for sender in senders { cluster.invite(receiver, from: sender) }
        cluster.run(for: .seconds(1))
        let payload = Payload(format: .bytes, bytes: [UInt8](repeating: 7, count: Limits.message))
        let sends = senders.map { sender in
            cluster.on(sender) { $0.send(payload, in: sender.session, to: sender.members, timeout: .seconds(60))! }
        }
        cluster.run(for: .seconds(20))
        #expect(zip(senders, sends).count { $0.core.takeOutcome(of: $1) == .done } == 4)
        var delivered = 0
        for _ in 0..<2 {
            while let event = cluster.on(receiver, { $0.nextEvent(in: receiver.session) }) {
                if case .message(let message, _) = event, message.bytes.count == Limits.message { delivered += 1 }
            }
            cluster.run(for: .seconds(20))
        }
        #expect(delivered == 5)
    }
}
