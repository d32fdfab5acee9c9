import Earshot
import EarshotTesting
import Testing

private struct DiskFull: Error {}

/// A handled message is confirmed when its handler has finished, and not before.
@Suite struct HandlingTests {
    @Test(arguments: [true, false]) func aMessageIsConfirmedOnlyAfterItsHandler(byKind: Bool) async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let handling = simulation.task {
                guard byKind else {
                    return try await receiver.session.handleEvents { _ in try await simulation.pass(.seconds(20)) }
                }
                try await receiver.session.handleMessages(of: Score.self) { _, _ in
                    try await simulation.pass(.seconds(20))
                }
            }
            try await sender.session.sendWithReceipt(Score(points: 1)).waitUntilConfirmed()
            #expect((.seconds(20) ..< .seconds(21)).contains(simulation.clock.now.offset))
            try await sender.session.leave()
            try await receiver.session.leave()
            try await handling.value
        }
    }

    @Test func aRefusalGoesOnAndAnyOtherErrorEndsTheLoop() async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            let receipts = try (0..<4).map { try sender.session.sendWithReceipt(Score(points: $0)) }
            await #expect(throws: DiskFull.self) {
                try await receiver.session.handleMessages(of: Score.self) { score, _ in
                    if score.points == 0 { throw Refusal("too low") }
                    if score.points == 2 { throw DiskFull() }
                }
            }
            #expect(try await receiver.take(1, of: Score.self) == [Score(points: 3)])
            for (index, reason) in [(0, "too low"), (2, "DiskFull")] {
                let error = await expectError(.unconfirmed) { try await receipts[index].waitUntilConfirmed() }
                #expect(error?.message.contains(reason) == true)
                try await receipts[index + 1].waitUntilConfirmed()
            }
            try await sender.session.leave()
        }
    }

    @Test func aBatchHoldsWhatWaitsAndMayRefuseSome() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            for number in 0..<5 { try await sender.session.send("\(number)") }
            try await simulation.pass(.seconds(1))
            let sizes = Tally<Int>()
            let handling = simulation.task {
                try await receiver.session.handleEvents(inBatchesOf: 3) { batch in
                    await sizes.add(batch.count)
                    batch.refuse(at: 1, reason: "second")
                }
            }
            let error = await expectError(.unconfirmed) { try await sender.session.waitUntilConfirmed() }
            #expect(error?.message.contains("2 messages, and says: second") == true)
            #expect(await sizes.elements == [3, 2])
            handling.cancel()
        }
    }

    @Test func aReceiverThatDiesInItsHandlerHasConfirmedNothing() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let handling = simulation.task {
                try await receiver.session.handleEvents { _ in
                    try await simulation.pass(.seconds(5))
                    simulation.host(of: receiver).killNodes()
                    try await simulation.pass(.seconds(1))
                }
            }
            await expectError(.unconfirmed) { try await sender.session.sendWithReceipt("x").waitUntilConfirmed() }
            handling.cancel()
        }
    }

    @Test func datagramsOfTwoKindsAreReadInTwoTasks() async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            let (scores, notes) = (
                receiver.session.datagrams(of: Score.self), receiver.session.datagrams(of: Note.self)
            )
            let all: [any MessageContent] = [ScoreInWords(points: "one"), Note(number: 2), Score(points: 3), "rest"]
            for content in all { try sender.session.sendDatagram(content) }
            #expect(await receiver.session.datagrams.first { _ in true }?.text == "rest")
            #expect(await scores.first { _ in true }?.message == Score(points: 3))
            #expect(await notes.first { _ in true }?.message == Note(number: 2))
        }
    }
}
