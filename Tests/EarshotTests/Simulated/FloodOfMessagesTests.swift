import Earshot
import EarshotLocking
import EarshotTesting
import Testing

/// A flood is sent and taken in batches, which nothing may be able to tell.
@Suite struct FloodOfMessagesTests {
    @Test(arguments: [true, false], [1, 2, 7, 300])
    func aLoopThatStallsHasConfirmedExactlyWhatItTook(isTyped: Bool, taken: Int) async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            var scores = isTyped ? receiver.session.messages(of: Score.self).makeAsyncIterator() : nil
            var events = receiver.session.events.makeAsyncIterator()
            func next() async throws -> Int? {
                if isTyped { return try await scores?.next(isolation: #isolation)?.message.points }
                guard case .message(let message) = try await events.next() else { return nil }
                return try message.decode(as: Score.self)?.points
            }
            for number in 0..<500 { try await sender.session.send(Score(points: number), to: receiver.peer) }
            try await simulation.pass(.seconds(1))
            for number in 0..<taken { #expect(try await next() == number) }
            try await simulation.pass(.milliseconds(100))
            #expect(sender.session.statistics(of: receiver.peer)?.messagesUnconfirmed == 500 - taken)
            for number in taken..<500 { #expect(try await next() == number) }
            try await sender.session.waitUntilConfirmed()
        }
    }

    @Test func eachMessageIsDecodedOnceWhateverHappensMeanwhile() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let decoded = Lock([UInt8]())
            let watch = Watched.Watch { [session = receiver.session, peer = sender.peer] number in
                decoded.withLock { $0.append(number) }
                if number % 10 == 3 { _ = session.statistics(of: peer) }
                if number % 10 == 7 { throw Refusal("not that one") }
            }
            for number: UInt8 in 0..<100 { try await sender.session.send(Watched(number: number), to: receiver.peer) }
            try await simulation.pass(.seconds(1))
            let taken = try await Watched.$watch.withValue(watch) { try await receiver.take(90, of: Watched.self) }
            #expect(taken.map(\.number) == (0..<100).filter { $0 % 10 != 7 })
            #expect(decoded.withLock(\.self) == Array(0..<100))
        }
    }

    @Test func aCancelledLoopTakesNoMoreOfAFlood() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            for number in 0..<100 { try await sender.session.send(Score(points: number), to: receiver.peer) }
            try await simulation.pass(.seconds(1))
            let cancelAtNine = { @Sendable (score: Score) in
                if score.points % 10 == 9 { withUnsafeCurrentTask { $0?.cancel() } }
            }
            let looping = simulation.task {
                for try await (score, _) in receiver.session.messages(of: Score.self) { cancelAtNine(score) }
            }
            await #expect(throws: CancellationError.self) { try await looping.value }
            let handling = simulation.task {
                try await receiver.session.handleMessages(of: Score.self) { score, _ in cancelAtNine(score) }
            }
            await #expect(throws: CancellationError.self) { try await handling.value }
            #expect(try await receiver.take(80, of: Score.self).map(\.points) == Array(20..<100))
        }
    }

    @Test func aCancelledLoopStopsAmongMessagesThatItRefuses() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            for number: UInt8 in 0..<10 { try await sender.session.send(Watched(number: number), to: receiver.peer) }
            try await simulation.pass(.seconds(1))
            let cancelAndRefuse = Watched.Watch { _ in
                withUnsafeCurrentTask { $0?.cancel() }
                throw Refusal("not that one")
            }
            let looping = simulation.task {
                try await Watched.$watch.withValue(cancelAndRefuse) { try await receiver.take(1, of: Watched.self) }
            }
            await #expect(throws: CancellationError.self) { try await looping.value }
            #expect(try await receiver.take(9, of: Watched.self).map(\.number) == Array(1..<10))
        }
    }

    @Test func aLaterLoopGoesOnWhereOneHasStoppedInAFlood() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            for number in 0..<100 { try await sender.session.send("\(number)", to: receiver.peer) }
            try await simulation.pass(.seconds(1))
            var texts: [String] = []
            for count in [5, 1, 30, 64] { texts += try await receiver.next(count) }
            #expect(texts == (0..<100).map { "A: \($0)" })
        }
    }

    @Test func theEndOfAFloodArrivesWithNothingAfterIt() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            for round in 0..<4 {
                let start = simulation.clock.now
                for number in 0..<40 { try await sender.session.send("\(round) \(number)", to: receiver.peer) }
                #expect(try await receiver.next(40) == (0..<40).map { "A: \(round) \($0)" })
                #expect(start.duration(to: simulation.clock.now) < .milliseconds(5))
            }
        }
    }

    @Test func theEndOfAFloodGoesOutBeforeASuspension() async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            for number in 0..<100 {
                try await sender.session.send("\(number)", to: receiver.peer)
                // This ends a batch, so that what follows is held.
                if number == 50 { _ = sender.session.statistics(of: receiver.peer) }
            }
            await sender.node.suspend()
            #expect(try await receiver.next(101) == (0..<100).map { "A: \($0)" } + ["A interrupted"])
        }
    }

    @Test func otherFormatsAndLargeMessagesKeepTheirPlacesInAFlood() async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            var expected: [String] = []
            for number in 0..<300 {
                let size = [50: 10, 120: 3000, 200: 100_000][number]
                try await sender.session.send(
                    size.map { [UInt8](repeating: 0, count: $0).encodedMessage() } ?? "\(number)".encodedMessage(),
                    to: receiver.peer)
                expected.append("A: \(size.map { "\($0) bytes" } ?? "\(number)")")
            }
            #expect(try await receiver.next(300) == expected)
        }
    }

    @Test func aFloodStopsAtTheWindow() async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            var count = 0
            while try sender.session.trySend([UInt8](repeating: 0, count: 960), to: receiver.peer) { count += 1 }
            #expect(count == 1024)
            #expect(try await receiver.next(count).allSatisfy { $0 == "A: 960 bytes" })
        }
    }
}

/// Tells a test of each time that it is decoded.
private struct Watched: BinaryMessage {
    /// A bare function as a task-local value crashes optimized builds of Swift 6.3.
    struct Watch {
        let see: @Sendable (UInt8) throws -> Void
    }

    static let kind = "watched"
    @TaskLocal static var watch: Watch?

    let number: UInt8

    init(number: UInt8) { self.number = number }

    init(messageBytes: [UInt8]) throws {
        number = messageBytes[0]
        try Self.watch?.see(number)
    }

    func messageBytes() -> [UInt8] { [number] }
}
