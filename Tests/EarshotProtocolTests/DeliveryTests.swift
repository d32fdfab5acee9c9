import Testing

@testable import EarshotProtocol

/// Confirming single messages, with peers that can and cannot be told, and what one member can make a node hold.
@Suite struct DeliveryTests {
    private static func member(with additions: Additions) -> Puppet {
        let puppet = Puppet(.anyone)
        puppet.additions = additions
        _ = puppet.join().events()
        return puppet
    }

    @Test(arguments: 1...20 as ClosedRange<UInt64>) func aNumberSetAgreesWithAPlainSet(seed: UInt64) {
        var (chance, numbers, plain) = (Chance(state: seed), NumberSet(), Set<UInt64>())
        for _ in 0..<200 {
            let first = UInt64(chance.below(300))
            let (range, end) = (first..<first + UInt64(chance.below(6)), UInt64(chance.below(320)))
            #expect(Int(numbers.insert(range)) == range.count { plain.insert($0).inserted })
            #expect(numbers.prefix == (0...).first { !plain.contains($0) })
            let ends = [end / 2, end, end + 7]
            #expect(numbers.countMissing(below: ends) == ends.map { (0..<$0).count { !plain.contains($0) } })
        }
    }

    @Test func aRefusalStopsTheRunningCountUntilItsSenderHasIt() throws {
        let puppet = Self.member(with: .kinds)
        puppet.send(.message(.text, [1]), .message(.text, [2]))
        for refusal in ["no", nil] {
            let (_, _, ticket) = try #require(puppet.core.takeMessage(ofKind: nil, in: puppet.session))
            puppet.core.settle(ticket, refusal: refusal)
        }
        let said = puppet.send()
        #expect(
            said.prefix(2)
                == [.init(refusal: "no", messages: [0..<1]), .init(messages: [1..<2])].map(Frame.verdict)[...])
        #expect(said.contains { if case .acknowledge(let told) = $0 { told.taken == 0 } else { false } })
    }

    @Test func aPeerOfTheBaseProtocolLearnsOfARefusalFromAGoodbye() throws {
        let puppet = Self.member(with: [])
        puppet.send(.message(.text, [1]), .message(.text, [2]), .message(.text, [3]))
        for refusal in [nil, "no", nil] {
            let (_, _, ticket) = try #require(puppet.core.takeMessage(ofKind: nil, in: puppet.session))
            puppet.core.settle(ticket, refusal: refusal)
        }
        #expect(puppet.send().last == .goodbye(.declined, text: "no", taken: 1))
    }

    @Test(arguments: [[0..<2], [0..<1, 0..<1]] as [[Range<UInt64>]])
    func refusingWhatWasNeverSentOrIsJudgedEndsTheLink(messages: [Range<UInt64>]) {
        let puppet = Self.member(with: .kinds)
        let peer = puppet.core.members(of: puppet.session)[0]
        #expect(puppet.core.sendIfRoom(Payload(format: .text, bytes: [1]), in: puppet.session, to: peer.id))
        puppet.send(.verdict(.init(refusal: "no", messages: messages)))
        #expect(puppet.departure()?.reason == .protocolViolation)
    }

    @Test func unfinishedRequestsHaveABudgetAndADeadline() {
        let puppet = Self.member(with: [])
        let (core, piece) = (puppet.core, [UInt8](repeating: 0, count: 60_000))
        core.setHandles(.request, true, names: ["sum"], in: puppet.session)
        var (held, closed) = (0, Set<UInt64>())
        func send(_ frame: Frame) {
            for case .close(let stream, _, _) in puppet.send(frame) { closed.insert(stream) }
        }
        let numbers = stride(from: UInt64(3), through: 1025, by: 2)
        for number in numbers {
            send(.open(stream: number, kind: StreamKind.request.rawValue, name: "sum", header: []))
            _ = core.nextStream(.request, in: puppet.session)
            send(.data(stream: number, piece[...]))
            if !closed.contains(number) { held += piece.count }
        }
        #expect(puppet.isConnected && held <= Limits.requestBytes && held > Limits.requestBytes / 2)
        for _ in 0...30 {
            core.advance(to: core.now + .seconds(1))
            core.tick()
            send(.acknowledge(.init()))
        }
        #expect(puppet.isConnected && closed == Set(numbers))
    }

    @Test func oneDeviceCannotPushOutAnothersEndedLink() {
        let first = Self.member(with: [])
        let (core, churner) = (first.core, Puppet(beside: first, number: 1))
        first.send(.goodbye(.left, text: "", taken: 0))
        for number in 0...UInt64(Limits.endedLinks) {
            var invite = Puppet.invite
            invite.link = RandomID(high: 7, low: number)
            churner.connect().send(
                .invite(invite), .ready(.init(existing: nil, held: [], addresses: [])),
                .goodbye(.left, text: "", taken: 0))
            core.closed(churner.connection, fault: nil)
            #expect(first.events().count >= 2)
        }
        let answer = first.connect().send(.resume(link: Puppet.invite.link, received: 0))
        #expect(answer == [.goodbye(.other, text: "", taken: 0)])
    }
}
