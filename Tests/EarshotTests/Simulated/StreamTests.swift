import Earshot
import EarshotTesting
import Testing

extension ByteStream {
    func readAll() async throws -> [UInt8] { try await reduce(into: []) { $0 += $1 } }
}

func pattern(_ count: Int, from first: UInt8 = 0) -> [UInt8] {
    var bytes = Array(first...250) + Array(0..<first)
    while bytes.count < count { bytes += bytes }
    return Array(bytes.prefix(count))
}

@Suite struct StreamTests {
    private func open(from first: Device, to second: Device) async throws -> (ByteStream, ByteStream) {
        let incoming = second.session.incomingStreams()
        let near = try await first.session.openStream(named: "log", to: second.peer)
        return (near, try #require(await incoming.first { _ in true }))
    }

    @Test func eachDirectionEndsByItself() async throws {
        try await withSimulation { _ in
            let (first, second) = try await linkedPair()
            let (near, far) = try await open(from: first, to: second)
            #expect(far.name == "log" && far.peer == first.peer)
            try await near.write([1, 2])
            try near.finish()
            await expectError(.invalidArgument) { try await near.write([3]) }
            #expect(try await far.readAll() == [1, 2])
            try await near.finishAndWaitUntilRead()
            try await far.write("reply".utf8)
            try far.finish()
            far.close()
            #expect(try await near.readAll() == Array("reply".utf8))
        }
    }

    @Test func aStreamSurvivesCutsAndNewAddresses() async throws {
        try await withSimulation { simulation in
            simulation.latency = .milliseconds(50)
            let (first, second) = try await linkedPair()
            let (near, far) = try await open(from: first, to: second)
            let bytes = pattern(12 << 20)
            let writing = simulation.task {
                try await near.write(bytes)
                try await near.finishAndWaitUntilRead()
            }
            let reading = simulation.task { try await far.readAll() }
            try await simulation.pass(.milliseconds(400))
            simulation.host(of: second).isCutOff = true
            try await simulation.pass(.seconds(60))
            simulation.host(of: second).isCutOff = false
            await first.wait(until: second, is: .connected)
            try await simulation.pass(.milliseconds(200))
            simulation.host(of: first).changeAddress()
            try await writing.value
            let isIntact = try await reading.value == bytes
            #expect(isIntact)
            #expect(try await first.next(4) == ["B interrupted", "B resumed", "B interrupted", "B resumed"])
        }
    }

    @Test func aStalledStreamIsBoundedAndBlocksNothingElse() async throws {
        try await withSimulation { simulation in
            let (first, second) = try await linkedPair()
            let (stalled, unread) = try await open(from: first, to: second)
            let written = Tally<Int>()
            let writing = simulation.task {
                while true {
                    try await stalled.write(pattern(1024))
                    await written.add(1024)
                }
            }
            let (near, far) = try await open(from: first, to: second)
            try await simulation.pass(.seconds(10))
            async let received = far.readAll().count
            try await near.write(pattern(3 << 20))
            try near.finish()
            try await first.session.send("still here")
            let count = try await received
            #expect(count == 3 << 20)
            #expect(try await second.next(1) == ["A: still here"])
            #expect(await written.elements.count == 2048)
            writing.cancel()
            await expectError(.disconnected) { _ = try await unread.readAll() }
        }
    }

    enum Ending: CaseIterable {
        case closed, released, left, lost, restarted
    }

    @Test(arguments: Ending.allCases)
    func aStreamThatIsCutOffGivesItsBytesAndThenAnError(ending: Ending) async throws {
        try await withSimulation { simulation in
            let (first, second) = try await linkedPair()
            var (near, far): (ByteStream?, ByteStream) = try await open(from: first, to: second)
            try await near?.write([7])
            try await simulation.pass(.seconds(1))
            switch ending {
            case .closed: near?.close(reason: "enough")
            case .released: near = nil
            case .left: try await first.session.leave()
            case .lost: simulation.host(of: first).isCutOff = true
            case .restarted: simulation.host(of: first).killNodes()
            }
            try await far.waitUntilClosed()
            #expect(try await far.read() == [7])
            await expectError(.disconnected) { _ = try await far.read() }
            await expectError(.disconnected) { try await far.write([1]) }
            withExtendedLifetime((near, first)) {}
        }
    }

    @Test func aStreamThatNothingTakesIsRefused() async throws {
        try await withSimulation { _ in
            let (first, second) = try await linkedPair()
            await expectError(.notListening) {
                _ = try await first.session.openStream(named: "x", to: second.peer).read()
            }
            await expectError(.notMember) { _ = try await first.session.openStream(named: "x", to: first.peer) }
        }
    }
}

private struct Divide: Request {
    struct ByZero: Error, Codable, Equatable { var dividend: Int }
    typealias Reply = Int
    typealias Failure = ByZero

    static let kind = "divide"
    var dividend: Int
    var divisor: Int
}

private struct Countdown: Request {
    typealias Reply = String

    static let kind = "countdown"
    var number: Int
    var ballast = ""
}

@Suite struct RequestTests {
    @Test func aRequestGivesItsReplyOrTheHandlersError() async throws {
        struct Negative: Error {}
        try await withSimulation { _ in
            let (asker, answerer) = try await linkedPair()
            await expectError(.notListening) {
                _ = try await asker.session.request(Divide(dividend: 1, divisor: 1), to: answerer.peer)
            }
            answerer.session.handle(Divide.self) { question, sender in
                #expect(sender == asker.peer)
                guard question.divisor != 0 else { throw Divide.ByZero(dividend: question.dividend) }
                guard question.divisor > 0 else { throw Negative() }
                return question.dividend / question.divisor
            }
            #expect(try await asker.session.request(Divide(dividend: 42, divisor: 6), to: answerer.peer) == 7)
            await #expect(throws: Divide.ByZero(dividend: 3)) {
                try await asker.session.request(Divide(dividend: 3, divisor: 0), to: answerer.peer)
            }
            let error = await expectError(.requestFailed) {
                _ = try await asker.session.request(Divide(dividend: 1, divisor: -1), to: answerer.peer)
            }
            #expect(error?.message.hasSuffix("Negative()") == true)
            await expectError(.notListening) {
                _ = try await asker.session.request(Countdown(number: 0), to: answerer.peer)
            }
        }
    }

    @Test(arguments: [true, false])
    func aTimeoutOrACancellationReachesTheHandler(timesOut: Bool) async throws {
        try await withSimulation { simulation in
            let (asker, answerer) = try await linkedPair()
            let endings = Tally<Bool>()
            answerer.session.handle(Countdown.self) { _, _ in
                await endings.add((try? await simulation.pass(.seconds(1000))) == nil)
                return ""
            }
            let asking = simulation.task {
                try await asker.session.request(
                    Countdown(number: 0), to: answerer.peer, timeout: .seconds(timesOut ? 2 : 100))
            }
            try await simulation.pass(.seconds(3))
            asking.cancel()
            let error = await #expect(throws: (any Error).self) { try await asking.value }
            #expect(timesOut ? (error as? EarshotError)?.code == .timedOut : error is CancellationError)
            try await simulation.pass(.seconds(1))
            #expect(await endings.elements == [true])
        }
    }

    @Test func requestsInBothDirectionsPassUnreadMessagesAndEachOther() async throws {
        try await withSimulation { _ in
            let (first, second) = try await linkedPair()
            for device in [first, second] {
                // Both windows are full, and nobody reads.
                try await device.session.send(pattern((1 << 20) - 64))
                device.session.handle(Countdown.self) { [session = device.session] question, sender in
                    question.number == 0
                        ? "0"
                        : try await "\(question.number) "
                            + session.request(Countdown(number: question.number - 1), to: sender)
                }
            }
            let ballast = String(repeating: "x", count: 70_000)
            let replies = try await withThrowingTaskGroup { group in
                for _ in 0..<200 {
                    group.addTask {
                        try await first.session.request(Countdown(number: 3, ballast: ballast), to: second.peer)
                    }
                    group.addTask { try await second.session.request(Countdown(number: 3), to: first.peer) }
                }
                return try await group.reduce(into: []) { $0.append($1) }
            }
            #expect(replies == Array(repeating: "3 2 1 0", count: 400))
            for device in [first, second] { try? await device.session.leave() }
        }
    }

    @Test func aRequestIsRunOnceThoughTheConnectionBreaks() async throws {
        try await withSimulation { simulation in
            let (asker, answerer) = try await linkedPair()
            let runs = Tally<Int>()
            answerer.session.handle(Countdown.self) { question, _ in
                await runs.add(question.number)
                simulation.host(of: asker).changeAddress()
                return "done"
            }
            #expect(try await asker.session.request(Countdown(number: 5), to: answerer.peer) == "done")
            #expect(await runs.elements == [5])
        }
    }
}

@Suite struct DatagramTests {
    /// Sends 500 numbered datagrams, 10 ms apart, and gives the numbers that arrived.
    private func exchange(loss: Double, blocksUDP: Bool = false, padding: Int = 0) async throws -> [Int] {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            simulation.packetLoss = loss
            simulation.host(of: receiver).blocksIncomingDatagrams = blocksUDP
            let reading = simulation.task {
                await receiver.session.datagrams.reduce(into: [Int]()) {
                    $0.append(Int($1.text!.prefix { $0 != " " })!)
                }
            }
            for number in 0..<500 {
                try sender.session.sendDatagram("\(number)" + String(repeating: " ", count: padding))
                try await simulation.pass(.milliseconds(10))
            }
            try await simulation.pass(.seconds(4))
            reading.cancel()
            return try await reading.value
        }
    }

    @Test func overUDPSomeAreLostAndNoneRepeated() async throws {
        let numbers = try await exchange(loss: 0.1)
        #expect((400..<490).contains(numbers.count) && Set(numbers).count == numbers.count)
    }

    @Test func withUDPBlockedOrALargeMessageTheyGoOverTheConnection() async throws {
        #expect(try await exchange(loss: 0, blocksUDP: true) == Array(0..<500))
        #expect(try await exchange(loss: 0, padding: 5000) == Array(0..<500))
    }

    @Test func aBackedUpConnectionOrAnIdleReaderDropsThem() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            await expectError(.tooLarge) { try sender.session.sendDatagram(pattern(65_001)) }
            for _ in 0..<100 { try sender.session.sendDatagram(pattern(60_000, from: 1)) }
            for _ in 0..<100 {
                try await simulation.pass(.milliseconds(10))
                try sender.session.sendDatagram(pattern(60_000, from: 2))
            }
            try await sender.session.leave()
            try await receiver.session.leave()
            #expect(
                await receiver.session.datagrams.reduce(into: []) { $0.append($1.bytes[0]) }
                    == Array(repeating: 2, count: 17))
        }
    }
}
