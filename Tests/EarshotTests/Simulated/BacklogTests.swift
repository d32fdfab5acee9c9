import Earshot
import EarshotTesting
import Testing

/// One member that falls behind holds up no message to the others.
@Suite struct BacklogTests {
    private static func sender(to receivers: [Device]) async throws -> Device {
        var options = Session.Options(topology: .star)
        options.backlog = 2 << 20
        let sender = try await Device("Sender", options)
        for receiver in receivers { try await sender.invite(receiver) }
        return sender
    }

    @Test(arguments: [true, false]) func aMemberThatTakesNothingLosesItsLinkAndIsCounted(isFrozen: Bool) async throws {
        try await withSimulation { simulation in
            let (stuck, healthy) = (try await Device("Stuck"), try await Device("Healthy"))
            let sender = try await Self.sender(to: [stuck, healthy])
            simulation.host(of: stuck).isAsleep = isFrozen
            let reading = simulation.task { try await healthy.take(50, of: Note.self) }
            var missed: [Peer] = []
            for number in 0..<50 {
                do { try await sender.session.send(Note.large(number)) } catch let error as EarshotError {
                    missed += error.peers
                }
                if number == 25 { #expect(simulation.clock.now.offset < .seconds(1)) }
            }
            #expect(try await reading.value.map(\.number) == Array(0..<50))
            #expect(missed == [stuck.peer] && simulation.clock.now.offset < .seconds(25))
            let error = await expectError(.unconfirmed) { try await sender.session.leave() }
            #expect(error?.peers == [stuck.peer] && error?.message.contains("30 messages") == true)
        }
    }

    @Test(arguments: [true, false]) func aSoleOrSlowMemberLosesNothing(isSole: Bool) async throws {
        try await withSimulation { simulation in
            let (slow, other) = (try await Device("Slow"), try await Device("Other"))
            let sender = try await Self.sender(to: isSole ? [slow] : [slow, other])
            let others = simulation.task { try await other.take(isSole ? 0 : 50, of: Note.self) }
            let reading = simulation.task {
                var numbers: [Int] = []
                for try await (note, _) in slow.session.messages(of: Note.self).prefix(50) {
                    try await simulation.pass(.seconds(isSole ? 25 : 8))
                    numbers.append(note.number)
                }
                return numbers
            }
            for number in 0..<50 { try await sender.session.send(Note.large(number)) }
            #expect(try await reading.value == Array(0..<50))
            try await sender.session.waitUntilConfirmed()
            others.cancel()
        }
    }
}
