import EarshotFoundation
import Testing

@testable import EarshotProtocol

/// Random joins, leaves, crossed invitations, cuts, freezes and restarts, under numbered messages.
@Suite struct ChaosTests {
    /// `EARSHOT_SEEDS=10000` runs more, and `EARSHOT_SEEDS=17-17` repeats one.
    static var seeds: ClosedRange<UInt64> {
        let bounds = (ProcessInfo.processInfo.environment["EARSHOT_SEEDS"] ?? "200").split(separator: "-").map {
            UInt64($0)!
        }
        return (bounds.count == 2 ? bounds[0] : 1)...bounds[bounds.count - 1]
    }

    @Test(arguments: [0, 1] as [UInt64])
    func nothingIsRepeatedReorderedOrLostUnreportedAndRostersAgree(parity: UInt64) {
        var totals = Chaos.Totals()
        for seed in Self.seeds where seed % 2 == parity {
            let chaos = Chaos(seed: seed)
            chaos.run()
            guard chaos.faults.isEmpty else {
                Issue.record("Seed \(seed): \(chaos.faults.prefix(5).joined(separator: "; "))")
                return
            }
            totals += chaos.totals
        }
        // A run in which nothing happened would prove nothing.
        if Self.seeds.count >= 50 {
            #expect(totals.delivered > 1000 && totals.resumed > 100 && totals.reportedLost > 10, "\(totals)")
        }
    }

    @Test func aSeedRepeatsExactly() {
        let runs = [Chaos(seed: 7), Chaos(seed: 7)]
        for run in runs { run.run() }
        #expect(runs[0].totals == runs[1].totals)
        #expect(runs[0].cluster.chance.state == runs[1].cluster.chance.state)
    }
}

private final class Chaos {
    struct Totals: Equatable {
        var delivered = 0
        var resumed = 0
        var reportedLost = 0

        static func += (sum: inout Totals, more: Totals) {
            sum = Totals(
                delivered: sum.delivered + more.delivered, resumed: sum.resumed + more.resumed,
                reportedLost: sum.reportedLost + more.reportedLost)
        }
    }

    /// One direction of one link.
    private struct Flow: Hashable {
        let link: LinkID
        let sender: NodeID
    }

    private struct Relation: Hashable {
        let session: SessionID
        let peer: NodeID
    }

    let cluster: Cluster
    private(set) var faults: [String] = []
    private(set) var totals = Totals()
    private var sent: [Flow: UInt64] = [:]
    private var taken: [Flow: UInt64] = [:]
    /// Whether each member is interrupted, as the events tell it.
    private var told: [Relation: Bool] = [:]
    /// The flow to each member that has been sent to and whose `left` has not been read.
    private var flows: [Relation: Flow] = [:]
    private var endedSessions: [(node: TestNode, session: SessionID)] = []
    private var operations: [(node: TestNode, operation: OperationID)] = []

    init(seed: UInt64) {
        cluster = Cluster(seed: seed)
        for _ in 0..<(3 + cluster.chance.below(3)) { cluster.add { $0.gracePeriod = .seconds(40) } }
    }

    func run() {
        for _ in 0..<60 {
            act()
            cluster.run(for: .milliseconds([0, 1, 5, 50, 400, 3000][cluster.chance.below(6)]))
            for node in cluster.nodes where node.backlog == nil && cluster.chance.below(3) > 0 { read(node) }
        }
        // Long enough for every fault to end and every grace period and back-off to pass.
        for _ in 0..<4 {
            cluster.run(for: .seconds(65))
            for node in cluster.nodes where node.backlog == nil { read(node) }
        }
        cluster.run(for: .seconds(1))
        checkAtRest()
    }

    private func act() {
        let (node, other) = (pick(), pick())
        guard node.backlog == nil else { return }
        let outage = Duration.seconds([1, 4, 8, 20, 60][cluster.chance.below(5)])
        switch cluster.chance.below(20) {
        case 0..<3 where node !== other:
            operations.append((node, cluster.invite(other, from: node)))
        case 3..<5 where node !== other && other.backlog == nil:
            operations += [(node, cluster.invite(other, from: node)), (other, cluster.invite(node, from: other))]
        case 5:
            operations.append((node, cluster.on(node) { $0.leave(node.session, text: "") }))
            endedSessions.append((node, node.session))
            node.session = node.core.openSession(node.core.router.members.settings(of: node.session)!)
        case 6, 7:
            cluster.cuts.insert([node.index, other.index])
            cluster.schedule(in: outage) { [cluster] in cluster.cuts.remove([node.index, other.index]) }
        case 8: cluster.freeze(node, for: outage)
        case 9, 10: cluster.resetConnections(of: node)
        case 11 where cluster.chance.below(2) == 0: cluster.restart(node)
        case 12:
            cluster.on(node) { $0.suspend() }
            cluster.schedule(in: outage) { [cluster] in if node.isAlive { cluster.on(node) { $0.resume() } } }
        default:
            for _ in 0...cluster.chance.below(4) { send(from: node) }
        }
    }

    private func pick() -> TestNode { cluster.nodes[cluster.chance.below(cluster.nodes.count)] }

    private func send(from node: TestNode) {
        // Reading first keeps `flows` in step with the links as they are now.
        read(node)
        for link in node.members.compactMap({
            node.core.router.members.link(with: $0.id, in: node.session).flatMap { node.core.router.channels[$0] }
        }) {
            let flow = Flow(link: link.id, sender: node.core.me.id)
            var bytes = link.id.bytes
            bytes.put(sent[flow, default: 0])
            if cluster.chance.below(30) == 0 { bytes += [UInt8](repeating: 0, count: 150_000) }
            let blocked = cluster.on(node) { core in
                let blocked = core.send(
                    Payload(format: .bytes, bytes: bytes), in: node.session, to: [link.peer], timeout: .zero)
                if let blocked { core.cancel(blocked) }
                return blocked
            }
            if let blocked { operations.append((node, blocked)) } else { sent[flow, default: 0] += 1 }
            flows[Relation(session: node.session, peer: link.peer.id)] = flow
        }
    }

    private func read(_ node: TestNode) {
        for session in endedSessions.filter({ $0.node === node }).map(\.session) + [node.session] {
            while let event = cluster.on(node, { $0.nextEvent(in: session) }) { check(event, in: session) }
        }
    }

    private func check(_ event: CoreEvent, in session: SessionID) {
        func step(_ peer: NamedNode, from allowed: [Bool?], to next: Bool?) {
            let relation = Relation(session: session, peer: peer.id)
            require(allowed.contains(told[relation]), "\(event) came out of order")
            told[relation] = next
        }
        switch event {
        case .joined(let peer): step(peer, from: [nil], to: false)
        case .interrupted(let peer): step(peer, from: [false], to: true)
        case .resumed(let peer):
            step(peer, from: [true], to: false)
            totals.resumed += 1
        case .message(let payload, let peer):
            step(peer, from: [false], to: false)
            var reader = ByteReader(payload.bytes[...])
            guard let link = try? reader.randomID(), let number = try? reader.u64() else {
                return require(false, "a message is damaged")
            }
            let flow = Flow(link: link, sender: peer.id)
            require(
                number == taken[flow, default: 0], "message \(number) came where \(taken[flow, default: 0]) was due")
            taken[flow, default: 0] += 1
            totals.delivered += 1
        case .left(let peer, let departure):
            step(peer, from: [false, true], to: nil)
            require(departure.reason != .protocolViolation, "honest peers fell out: \(departure.text)")
            guard let flow = flows.removeValue(forKey: Relation(session: session, peer: peer.id)) else { return }
            let missing = sent[flow, default: 0] - taken[flow, default: 0]
            require(
                missing <= departure.unconfirmed,
                "\(missing) messages are missing and \(departure.unconfirmed) reported")
            totals.reportedLost += departure.unconfirmed
        case .skipped: require(false, "events were dropped although they are read")
        case .couldNotJoin(_, let failure):
            require(
                failure.cause != .peer(.protocolViolation) && failure.cause != .local(.protocolViolation), "\(failure)")
        }
    }

    private func checkAtRest() {
        let groups = Dictionary(
            uniqueKeysWithValues: cluster.nodes.map { ($0.core.me.id, Set($0.members.map(\.id) + [$0.core.me.id])) })
        for node in cluster.nodes {
            let core = node.core
            for link in core.channels {
                require(
                    groups[link.peer.id] == groups[core.me.id],
                    "\(core.me.name) and \(link.peer.name) have different rosters")
                require(told[Relation(session: node.session, peer: link.peer.id)] == false, "a member never resumed")
                let flow = Flow(link: link.id, sender: core.me.id)
                require(
                    sent[flow, default: 0] == taken[flow, default: 0] && link.unconfirmedCount == 0,
                    "messages are stuck")
            }
            require(
                core.connections.count == core.channels.count && core.router.dialler.isIdle,
                "\(core.me.name) has connections left over")
        }
        for (node, operation) in operations where node.isAlive {
            require(node.core.takeOutcome(of: operation) != nil, "an operation never ended")
        }
    }

    private func require(_ holds: Bool, _ fault: @autoclosure () -> String) {
        if !holds { faults.append(fault()) }
    }
}
