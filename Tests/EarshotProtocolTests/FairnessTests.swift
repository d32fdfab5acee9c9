import Testing

@testable import EarshotProtocol

@Suite struct FairnessTests {
    @Test func aFloodOfMessagesLeavesAStreamItsTurn() throws {
        let puppet = Puppet(.anyone).join()
        let (core, session) = (puppet.core, puppet.session)
        let (member, link) = (core.members(of: session)[0], core.channels[0])
        let stream = try #require(
            try core.openStream(.bytes, named: "", header: [], to: member, in: session, nested: false))
        let message = Payload(format: .bytes, bytes: [UInt8](repeating: 0, count: 16 << 10))
        let block = [UInt8](repeating: 1, count: 1000)
        var (taken, written, isWriterAwake) = (UInt64(0), 0, true)
        // A slow connection: one chunk leaves in each round, and the flood refills the window at once.
        for _ in 0..<30 {
            while core.sendIfRoom(message, in: session, to: member.id) {}
            if isWriterAwake { written += try core.streams.write(block[...], to: stream) }
            _ = core.takeTopics()
            let frames = try Frame.all(in: core.output(for: puppet.connection) ?? [])
            taken += UInt64(frames.count { if case .message = $0 { true } else { false } })
            let charge = taken * UInt64(Window.charge(size: message.bytes.count))
            core.received(
                Frame.acknowledge(.init(received: 0, taken: taken, takenCharge: charge)).encoded, on: puppet.connection)
            isWriterAwake = link.streams.blocked.isEmpty
        }
        #expect(written > 10 * block.count && taken > 150)
    }

    @Test func aNewGrantGetsAWholeTerm() {
        let first = Puppet(.anyone).join()
        let others = (1...4).map { Puppet(beside: first, number: $0).join() }
        func pass(_ seconds: Int) {
            for _ in 0..<seconds {
                first.core.advance(to: first.core.now + .seconds(1))
                first.core.tick()
                for puppet in [first] + others { puppet.send(.acknowledge(.init())) }
            }
        }
        first.send(.reserve(id: 1, size: Limits.message), .release(id: 1))
        pass(29)
        for puppet in [first] + others { puppet.send(.reserve(id: 2, size: Limits.message)) }
        pass(29)
        #expect(first.core.members(of: first.session).count == 5)
    }
}
