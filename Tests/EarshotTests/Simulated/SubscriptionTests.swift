import Earshot
import EarshotTesting
import Testing

/// Loops over different kinds of message neither steal from each other nor wait for each other.
@Suite struct SubscriptionTests {
    @Test func twoKindsAndTheEventsAreReadInThreeTasks() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let scores = simulation.task { try await receiver.take(500, of: Score.self) }
            let notes = simulation.task { try await receiver.take(500, of: Note.self) }
            let rest = simulation.task { try await receiver.next(500) }
            for number in 0..<500 {
                try await sender.session.send(Score(points: number))
                try await sender.session.send(Note(number: number))
                try await sender.session.send("\(number)")
            }
            #expect(try await scores.value.map(\.points) == Array(0..<500))
            #expect(try await notes.value.map(\.number) == Array(0..<500))
            #expect(try await rest.value == (0..<500).map { "A: \($0)" })
            try await sender.session.waitUntilConfirmed()
        }
    }

    @Test func aKindThatNobodyAskedForIsKeptUnconfirmedUntilSomeoneDoes() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let early = try sender.session.sendWithReceipt(Note(number: 1))
            let wanted = try sender.session.sendWithReceipt(Score(points: 2))
            #expect(try await receiver.take(1, of: Score.self) == [Score(points: 2)])
            try await wanted.waitUntilConfirmed()
            let error = await expectError(.unconfirmed) {
                try await sender.session.waitUntilConfirmed(timeout: .seconds(60))
            }
            #expect(error?.message.contains("1 message,") == true)
            #expect(try await receiver.take(1, of: Note.self) == [Note(number: 1)])
            try await early.waitUntilConfirmed()
            try await sender.session.leave()
        }
    }

    @Test func beyondItsCapAKindThatNobodyAskedForIsRefusedAndStallsNothing() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let scores = simulation.task { try await receiver.take(1, of: Score.self) }
            for number in 0..<99 { try await sender.session.send(Note.large(number), timeout: .seconds(1)) }
            let last = try sender.session.sendWithReceipt(Note.large(99))
            try await sender.session.send(Score(points: 1))
            #expect(try await scores.value == [Score(points: 1)])
            let error = await expectError(.unconfirmed) { try await last.waitUntilConfirmed() }
            #expect(error?.message.contains("\"note\"") == true)
            #expect(try await receiver.take(41, of: Note.self).map(\.number) == Array(0..<41))
            let rest = await expectError(.unconfirmed) { try await sender.session.waitUntilConfirmed() }
            #expect(rest?.message.contains("58 messages") == true)
            try await sender.session.leave()
        }
    }

    @Test func leavingSaysThatNobodyAskedForAKind() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let scores = simulation.task { try await receiver.take(.max, of: Score.self) }
            try await sender.session.send("of no use there")
            await expectError(.unconfirmed) { try await sender.session.leave() }
            scores.cancel()
            _ = await scores.result
            #expect(try await receiver.next(1) == ["A left"], "What was refused is not delivered after all.")
        }
    }

    @Test(arguments: [true, false]) func leavingAtOnceStillHearsOfARefusal(decodes: Bool) async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let handling = simulation.task {
                try await receiver.session.handleMessages(of: Score.self) { _, _ in
                    try await simulation.pass(.milliseconds(100))
                    throw Refusal("no")
                }
            }
            try await simulation.pass(.seconds(1))
            try await sender.session.send(
                decodes ? Score(points: 1).encodedMessage() : ScoreInWords(points: "").encodedMessage())
            await expectError(.unconfirmed) { try await sender.session.leave() }
            handling.cancel()
        }
    }

    @Test func aMessageThatDoesNotDecodeIsNotConfirmed() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let scores = simulation.task { try await receiver.take(.max, of: Score.self) }
            let good = try sender.session.sendWithReceipt(Score(points: 1))
            let bad = try sender.session.sendWithReceipt(ScoreInWords(points: "two"))
            let error = await expectError(.unconfirmed) { try await bad.waitUntilConfirmed() }
            #expect(error?.message.contains("does not decode") == true)
            try await good.waitUntilConfirmed()
            scores.cancel()
        }
    }

    @Test(arguments: [true, false], [true, false])
    func aLoopThatStandsStillGivesBackPressureToItsOwnKindAlone(isEvents: Bool, withReceipts: Bool) async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let slow = simulation.task {
                var numbers: [Int] = []
                func add(_ note: Note?) async throws -> Bool {
                    if numbers.isEmpty { try await simulation.pass(.seconds(600)) }
                    numbers.append(note?.number ?? -1)
                    return numbers.count == 100
                }
                if isEvents {
                    for try await case .message(let message) in receiver.session.events {
                        if try await add(message.decode(as: Note.self)) { break }
                    }
                } else {
                    for try await (note, _) in receiver.session.messages(of: Note.self) {
                        if try await add(note) { break }
                    }
                }
                return numbers
            }
            let quick = simulation.task { try await receiver.take(3000, of: Score.self) }
            let flood = simulation.task {
                for number in 0..<100 {
                    if withReceipts {
                        try sender.session.sendWithReceipt(Note.large(number))
                    } else {
                        try await sender.session.send(Note.large(number), timeout: .seconds(900))
                    }
                }
            }
            try await simulation.pass(.seconds(1))
            for points in 0..<3000 { try await sender.session.send(Score(points: points), timeout: .seconds(1)) }
            #expect(try await quick.value.count == 3000 && simulation.clock.now.offset < .seconds(60))
            #expect(try await slow.value == Array(0..<100))
            try await flood.value
            try await sender.session.waitUntilConfirmed()
        }
    }

    @Test func whatALoopLeavesUnreadGoesToTheEventsInOrder() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            for content in [Score(points: 1), "a", Score(points: 22), "b"] as [any MessageContent] {
                try await sender.session.send(content)
            }
            try await sender.session.leave()
            #expect(try await receiver.take(1, of: Score.self) == [Score(points: 1)])
            #expect(try await receiver.next(4) == ["A: a", "A: 13 bytes", "A: b", "A left"])
        }
    }

    @Test func aSecondLoopOverOneKindIsAnError() async throws {
        try await withSimulation { simulation in
            let (_, receiver) = try await linkedPair()
            let first = simulation.task { try await receiver.take(1, of: Score.self) }
            try await simulation.pass(.seconds(1))
            await expectError(.invalidArgument) { _ = try await receiver.take(1, of: Score.self) }
            first.cancel()
        }
    }

    @Test(arguments: 1...4 as ClosedRange<UInt64>)
    func confirmationsOutOfOrderSurviveCuts(seed: UInt64) async throws {
        try await withSimulation(seed: seed) { simulation in
            simulation.packetLoss = 0.05
            let (sender, receiver) = try await linkedPair()
            let scores = simulation.task { try await receiver.take(200, of: Score.self) }
            var receipts: [Receipt] = []
            for number in 0..<200 {
                try await sender.session.send(Note(number: number))
                receipts.append(try sender.session.sendWithReceipt(Score(points: number)))
                try await simulation.pass(.milliseconds(3))
                if number % 50 == 25 { simulation.host(of: receiver).changeAddress() }
            }
            for receipt in receipts { try await receipt.waitUntilConfirmed() }
            _ = try await scores.value
            try await receiver.session.leave()
            #expect(try await sender.history().last == "B left, 200 unconfirmed")
        }
    }
}
