import Testing

@testable import EarshotProtocol

@Suite struct HostilePeerTests {
    private static let asking = Policy.asking(includingIntroduced: false)

    /// Ways into each phase that comes before consent.
    private static var approaches: [(Puppet) -> Void] {
        var claimed = Puppet.invite
        return [
            { $0.connect(greeting: false) }, { $0.connect() }, { $0.connect().send(.invite(Puppet.invite)) },
            { $0.connect().send(.ping(1)) },
            { puppet in
                claimed.introducedTo = puppet.session
                puppet.connect().send(.invite(claimed))
            },
            { puppet in
                _ = puppet.core.awaitPairing()
                puppet.connect().send(.pairCommit([UInt8](1...32)))
            },
        ]
    }

    @Test func noTwoFramesGetPastConsent() {
        for approach in Self.approaches {
            for first in Frame.samples {
                for second in Frame.samples {
                    let puppet = Puppet(Self.asking)
                    approach(puppet)
                    puppet.send(first, second, .message(.text, [0x21]))
                    #expect(
                        puppet.events().isEmpty && puppet.core.channels.isEmpty && !puppet.isConnected,
                        "\(first), \(second)")
                }
            }
        }
    }

    @Test func aPayloadBetweenAcceptanceAndJoiningEndsTheConnection() {
        let puppet = Puppet(.anyone).connect()
        puppet.send(.invite(Puppet.invite))
        #expect(
            puppet.send(.message(.text, [0x21])) == [
                .refuse(.protocolViolation, text: "a payload came before admission")
            ])
        #expect(puppet.events().isEmpty)
    }

    @Test func aClaimOfHavingBeenIntroducedIsNotBelieved() {
        let puppet = Puppet(Self.asking).connect()
        var invite = Puppet.invite
        invite.introducedTo = puppet.session
        #expect(puppet.send(.invite(invite)).isEmpty)
        puppet.pass(Timing.introduction)
        #expect(!puppet.isConnected && puppet.core.channels.isEmpty && puppet.core.pendingDecisions.isEmpty)
    }

    @Test func damagedFramesOnALinkNeverTrap() {
        var chance = Chance(state: 11)
        var cutOff = 0
        for _ in 0..<1500 {
            let puppet = Puppet(.anyone).join()
            for _ in 0..<4 {
                var bytes = Frame.samples[chance.below(Frame.samples.count)].encoded
                for _ in 0..<chance.below(4) {
                    bytes[chance.below(bytes.count)] = [0, 0xFF, chance.bytes(1)[0]][chance.below(3)]
                }
                puppet.send(bytes: bytes)
            }
            puppet.pass(.seconds(2))
            if puppet.departure()?.reason == .protocolViolation { cutOff += 1 }
        }
        #expect(cutOff > 500)
    }

    @Test(
        arguments: [
            [Frame.acknowledge(.init(received: .max, taken: 0, takenCharge: 0))],
            [.acknowledge(.init(received: 0, taken: 1, takenCharge: 0))],
            [.acknowledge(.init(received: 0, taken: 0, takenCharge: 1))],
            [.piece([1])],
            [.messageStart(.bytes, size: 1, reservation: 0), .piece([1, 2])],
            [.messageStart(.bytes, size: 9, reservation: 0), .message(.bytes, [])],
            [.messageStart(.bytes, size: Limits.message, reservation: 1)],
            [.reserve(id: 1, size: 2 << 20), .messageStart(.bytes, size: 3 << 20, reservation: 1)],
            [.attach(number: 0, position: 0)],
            Array(repeating: .message(.bytes, []), count: Limits.window / Limits.messageOverhead + 1),
        ].map { $0.flatMap(\.encoded) }.enumerated().map { Case(number: $0, bytes: $1) })
    func aMemberThatBreaksTheRulesIsCutOff(_ example: Case) {
        let puppet = Puppet(.anyone).join()
        puppet.send(bytes: example.bytes)
        #expect(puppet.departure()?.reason == .protocolViolation)
    }

    struct Case: CustomTestStringConvertible {
        let number: Int
        let bytes: [UInt8]

        var testDescription: String { "case \(number)" }
    }

    @Test func aMemberThatConfirmsWithoutReadingCannotGrowTheQueue() {
        let puppet = Puppet(.anyone).join()
        let (core, member) = (puppet.core, puppet.core.members(of: puppet.session))
        let payload = Payload(format: .bytes, bytes: [UInt8](repeating: 0, count: 60_000))
        var queued: UInt64 = 0
        while queued < 1000, core.send(payload, in: puppet.session, to: member, timeout: .seconds(1)) == nil {
            queued += 1
            let lie = Frame.Acknowledgement(received: 0, taken: queued, takenCharge: queued * 60_064)
            core.received(Frame.acknowledge(lie).encoded, on: puppet.connection)
        }
        #expect(queued * 60_000 < Limits.sendLog)
    }

    @Test(arguments: [true, false])
    func aDeviceThatIsForgottenOrRemovedCannotFinishAJoinThatItParked(isForgotten: Bool) {
        let puppet = Puppet(.paired)
        puppet.core.setTrusted([Contact(key: puppet.key, name: "puppet", addresses: [])])
        #expect(puppet.connect().send(.invite(Puppet.invite)).count == 1)
        if isForgotten {
            puppet.core.setTrusted([])
        } else {
            _ = puppet.core.remove(puppet.key, from: puppet.session, text: "")
        }
        puppet.send(.ready(.init(existing: nil, held: [], addresses: [])))
        #expect(puppet.events().isEmpty && !puppet.isConnected)
    }

    @Test func membersThatSitOnTheirGrantsMakeWayForOneThatWaits() {
        let honest = Puppet(.anyone).join()
        let hoarders = (1...4).map { Puppet(beside: honest, number: $0).join() }
        let request = Frame.reserve(id: 1, size: Limits.message)
        func heartbeats(for seconds: Int) -> [Frame] {
            (0..<seconds).flatMap { _ in
                honest.core.advance(to: honest.core.now + .seconds(1))
                honest.core.tick()
                for hoarder in hoarders { hoarder.send(.acknowledge(.init())) }
                return honest.send(.acknowledge(.init()))
            }
        }
        for hoarder in hoarders { #expect(hoarder.send(request).contains(.grant(id: 1))) }
        _ = heartbeats(for: 100)
        #expect(honest.core.members(of: honest.session).count == 5, "Nobody waits, so nobody is harmed.")
        #expect(!honest.send(request).contains(.grant(id: 1)))
        #expect(heartbeats(for: 31).contains(.grant(id: 1)))
        #expect(honest.core.members(of: honest.session).count == 4)
    }

    @Test(arguments: [true, false])
    func aFalseIntroductionDoesNotHideATrueOne(liarIsFirst: Bool) {
        let honest = Puppet(.anyone).join()
        let liar = Puppet(beside: honest, number: 1).join()
        let id = RandomID(high: .max, low: 7)
        let third = NamedNode(id: NodeID(key: KeyID(front: id, back: id), instance: id), name: "third")
        func introduce(by member: Puppet, at host: String) {
            member.send(.introduce(.init(node: third, session: id, addresses: [Address(host: host, port: 1)])))
        }
        if liarIsFirst { introduce(by: liar, at: "false") }
        introduce(by: honest, at: "true")
        var dialled: Set<String> = []
        for _ in 0..<4 {
            introduce(by: liar, at: "false")
            honest.pass(.seconds(1))
            for case .dial(let connection, let address) in honest.core.takeCommands() {
                dialled.insert(address.host)
                honest.core.closed(connection, fault: .incompatible)
            }
        }
        #expect(dialled == ["true", "false"])
    }

    @Test func beaconsThatKeepChangingLeaveOthersTheirTurn() {
        let puppet = Puppet(.anyone)
        let addresses = (1...3).map { Address(host: "ble-00000000000\($0)-p", port: 128) }
        var dialled: Set<Address> = []
        for round in 0..<UInt32(4) {
            puppet.core.setBeacons(Array(zip(addresses, [round, round, 0])), services: ["test"])
            puppet.pass(.milliseconds(600))
            for case .dial(let connection, let address) in puppet.core.takeCommands() {
                dialled.insert(address)
                puppet.core.closed(connection, fault: .refused)
            }
            puppet.core.advance(to: puppet.core.now + .milliseconds(1))
        }
        #expect(dialled == Set(addresses))
        #expect(addresses.allSatisfy { $0.carrier == .radio } && Address(host: "ble-gateway", port: 1).carrier == .ip)
    }

    @Test func idleStrangersMakeRoomForAnHonestPeer() {
        let puppet = Puppet(.anyone)
        for _ in 0..<1000 { puppet.connect(greeting: false) }
        #expect(puppet.core.connections.count == Limits.strangers)
        #expect(puppet.join().core.members(of: puppet.session).count == 1)
        puppet.pass(Timing.step)
        #expect(puppet.core.connections.count { $0.id != puppet.connection && !$0.isOutgoing } == 0)
    }

    @Test(arguments: [true, false])
    func oneHostsFloodDoesNotPushOutAnothersHandshake(parksInvitations: Bool) {
        let honest = Puppet(.anyone).connect(from: "honest")
        let flooder = Puppet(beside: honest, number: 1)
        for number in 0..<UInt64(2 * Limits.strangers) {
            var invite = Puppet.invite
            invite.link = RandomID(high: 7, low: number + 1)
            flooder.connect(from: "flooder", greeting: parksInvitations)
            if parksInvitations { flooder.send(.invite(invite)) }
        }
        honest.send(.invite(Puppet.invite), .ready(.init(existing: nil, held: [], addresses: [])))
        #expect(honest.core.members(of: honest.session).count == 1)
        #expect(Puppet(beside: honest, number: 2).connect(from: "later").isConnected)
    }

    @Test func aStrangerGetsFewFramesSkippedAndAMemberAny() {
        let nothings = Array(repeating: [0x80, 0, 0] as [UInt8], count: Limits.framesSkipped + 1).flatMap(\.self)
        let (stranger, member) = (Puppet(.anyone).connect(), Puppet(.anyone).join())
        for puppet in [stranger, member] { puppet.send(bytes: nothings) }
        #expect(!stranger.isConnected && member.isConnected)
    }

    @Test func oneHostCannotTakeAllThePrompts() {
        let puppet = Puppet(Self.asking)
        for _ in 0..<100 { puppet.connect().send(.invite(Puppet.invite)) }
        #expect(puppet.core.pendingDecisions.count == Limits.decisionsForOneHost)
        puppet.connect(from: "another").send(.invite(Puppet.invite))
        #expect(puppet.core.pendingDecisions.count == Limits.decisionsForOneHost + 1)
    }

    @Test func aLinkCannotBeResumedByAnotherRunOfItsKey() {
        let puppet = Puppet(.anyone).join().connect(greeting: false)
        puppet.send(
            .hello(
                .init(
                    instance: RandomID(high: 8, low: 8), uptimeMilliseconds: 0, port: 1, name: "twin", service: "test"))
        )
        #expect(puppet.send(.resume(link: Puppet.invite.link, received: 0)) == [.refuse(.unknownLink, text: "")])
        #expect(puppet.core.members(of: puppet.session).count == 1)
    }

    @Test func aGroupProofFromAnotherConnectionOrRoleIsRefused() {
        let key = [UInt8](1...32)
        let exporter = [UInt8](repeating: 5, count: 32)
        let puppet = Puppet(.groupKey(key))
        let proof = puppet.core.crypto.groupProof
        for wrong in [proof(key, [UInt8](repeating: 6, count: 32), true), proof(key, exporter, false)] {
            #expect(puppet.connect().send(.keyProof(wrong)) == [.refuse(.wrongKey, text: "")])
        }
        #expect(puppet.connect().send(.invite(Puppet.invite)) == [.refuse(.keyRequired, text: "")])
        #expect(
            puppet.connect().send(.keyProof(proof(key, exporter, true))) == [.keyProof(proof(key, exporter, false))])
    }

    @Test func aBrokenCommitmentShowsNoDigits() {
        let puppet = Puppet(.anyone)
        let waiting = puppet.core.awaitPairing()
        puppet.connect().send(.pairCommit([UInt8](1...32)))
        #expect(
            puppet.send(.pairReveal([UInt8](1...32))) == [.refuse(.protocolViolation, text: "it broke its commitment")])
        #expect(puppet.core.takeOutcome(of: waiting) == nil)
    }

    @Test func abandonedPairingAttemptsCountAndTheUserIsTold() {
        let puppet = Puppet(.anyone)
        let waiting = puppet.core.awaitPairing()
        for _ in 0..<Limits.pairingAttempts {
            puppet.connect().send(.pairCommit([UInt8](1...32)))
            puppet.core.closed(puppet.connection, fault: nil)
        }
        #expect(puppet.core.takeOutcome(of: waiting) == .failed(Failure(.local(.tooManyAttempts))))
        #expect(puppet.connect().send(.pairCommit([UInt8](1...32))) == [.refuse(.tooManyAttempts, text: "")])
        puppet.pass(Timing.pairingAttemptWindow)
        #expect(puppet.core.takeOutcome(of: puppet.core.awaitPairing()) == nil)
    }
}
