import MultipeerConnectivity
import Testing

/// Serves one stream by its delegate events, on a run loop that holds nothing else.
private final class Pump: NSObject, StreamDelegate, @unchecked Sendable {
    let closed = Mailbox<Void>()
    private let stream: Stream
    private let done = Mailbox<Void>()
    private(set) var data: Data
    private(set) var events: [Stream.Event] = []
    private var written = 0

    init(_ stream: Stream, writing data: Data = Data()) {
        self.stream = stream
        self.data = data
    }

    func start(in loop: RunLoop) {
        stream.delegate = self
        stream.schedule(in: loop, forMode: .default)
        stream.open()
    }

    /// Returns when the run loop does, which is when the stream has been closed.
    func run() async throws {
        Thread.detachNewThread { [self] in
            start(in: .current)
            RunLoop.current.run()
            done.put(())
        }
        try await done.next()
    }

    func stream(_ stream: Stream, handle event: Stream.Event) {
        if events.last != event { events.append(event) }
        if event == .hasBytesAvailable, let input = stream as? InputStream {
            var buffer = [UInt8](repeating: 0, count: 100_000)
            let count = input.read(&buffer, maxLength: buffer.count)
            data.append(buffer, count: count)
        } else if event == .hasSpaceAvailable, let output = stream as? OutputStream, written < data.count {
            written += data.withUnsafeBytes {
                output.write($0.bindMemory(to: UInt8.self).baseAddress! + written, maxLength: data.count - written)
            }
        } else if event != .openCompleted {
            stream.close()
            closed.put(())
        }
    }
}

@Suite(.timeLimit(.minutes(10))) struct StreamTests {
    private func onThread<Value>(_ body: @escaping () -> Value) async throws -> Value {
        let result = Mailbox<Value>()
        nonisolated(unsafe) let body = body
        Thread.detachNewThread { result.put(body()) }
        return try await result.next()
    }

    @Test func aHundredMegabytesCrossByRunLoopEvents() async throws {
        let (first, second) = try await connectedPair()
        let writer = Pump(
            try first.session.startStream(withName: "video", toPeer: second.peer), writing: sample(100_000_000))
        async let written: Void = writer.run()
        #expect(try await second.log.next() == "A streams video")
        let reader = Pump(try await second.streams.next())
        try await reader.run()
        try await written
        let isIntact = reader.data == writer.data
        #expect(
            isIntact && reader.events == [.openCompleted, .hasBytesAvailable, .endEncountered]
                && writer.events == [.openCompleted, .hasSpaceAvailable])
    }

    @Test func streamsWorkWithNoRunLoopByPollingAndBlocking() async throws {
        let (first, second) = try await connectedPair()
        let output = try first.session.startStream(withName: "json", toPeer: second.peer)
        #expect(output.streamStatus == .notOpen && !output.hasSpaceAvailable)
        output.open()
        #expect(output.hasSpaceAvailable && output.write("[1, 2]", maxLength: 6) == 6)
        output.close()
        let input = try await second.streams.next()
        input.open()
        let numbers = try await onThread {
            while !input.hasBytesAvailable { sched_yield() }
            return try? JSONSerialization.jsonObject(with: input) as? [Int]
        }
        var byte: UInt8 = 0
        let last = try await onThread { input.read(&byte, maxLength: 1) }
        #expect(numbers == [1, 2] && last == 0 && input.streamStatus == .atEnd)
        #expect(throws: MCError.self) { try first.session.startStream(withName: "x", toPeer: makePeer("C")) }
    }

    @Test func aStreamThatIsClosedJustBeforeADisconnectArrivesWhole() async throws {
        let (first, second) = try await connectedPair()
        let output = try first.session.startStream(withName: "last", toPeer: second.peer)
        output.open()
        let bytes = [UInt8](sample(200_000))
        #expect(output.write(bytes, maxLength: bytes.count) == bytes.count)
        output.close()
        first.session.disconnect()
        #expect(try await second.log.next(2) == ["A streams last", "A notConnected"])
        let reader = Pump(try await second.streams.next())
        try await reader.run()
        #expect(reader.data.count == bytes.count && reader.events.last == .endEncountered)
    }

    @Test func aStreamThatIsCutOffEndsInAnErrorOnBothSides() async throws {
        let (first, second) = try await connectedPair()
        let output = try first.session.startStream(withName: "cut", toPeer: second.peer)
        output.open()
        let reader = Pump(try await second.streams.next())
        second.session.disconnect()
        try await reader.run()
        let last = try await onThread {
            while output.write("x", maxLength: 1) == 1 {}
            return output.streamStatus
        }
        #expect(reader.events == [.openCompleted, .errorOccurred] && last == .error && output.streamError != nil)
    }

    @Test(arguments: [1_000_000, 70_000_000])
    func aWriteTakesEverythingSoItsCountCanBeIgnored(size: Int) async throws {
        let (first, second) = try await connectedPair()
        let output = try first.session.startStream(withName: "whole", toPeer: second.peer)
        let reader = Pump(try await second.streams.next())
        async let read: Void = reader.run()
        let data = sample(size)
        let count = try await onThread {
            output.open()
            defer { output.close() }
            return output.write([UInt8](data), maxLength: size)
        }
        try await read
        let isIntact = reader.data == data
        #expect(count == size && isIntact)
    }

    @Test func aLargeWriteDoesNotWaitForAReaderThatItsOwnThreadServes() async throws {
        let (first, second) = try await connectedPair()
        let output = try first.session.startStream(withName: "ahead", toPeer: second.peer)
        output.open()
        #expect(output.write([UInt8](sample(8 << 20)), maxLength: 8 << 20) == 8 << 20 && !output.hasSpaceAvailable)
        output.close()
        let reader = Pump(try await second.streams.next())
        try await reader.run()
        #expect(reader.data.count == 8 << 20)
    }

    @Test func whatIsWrittenBeforeADisconnectArrivesThoughTheStreamIsNotClosed() async throws {
        let (first, second) = try await connectedPair()
        let output = try first.session.startStream(withName: "open", toPeer: second.peer)
        let reader = Pump(try await second.streams.next())
        async let read: Void = reader.run()
        output.open()
        let count = output.write([UInt8](sample(8 << 20)), maxLength: 8 << 20)
        first.session.disconnect()
        try await read
        #expect(reader.data.count == count && reader.events.last == .errorOccurred && output.streamStatus == .error)
    }

    @Test func streamsAndTheirEndsComeBeforeTheGoodbyeThoughTheDelegateWasBusy() async throws {
        let (first, second) = try await stuckPair()
        for number in 0..<40 {
            let output = try first.session.startStream(withName: "\(number)", toPeer: second.peer)
            output.open()
            #expect(output.write("last", maxLength: 4) == 4)
            output.close()
        }
        first.session.disconnect()
        // An invitation goes out only once the goodbye has been answered.
        first.browser.invitePeer(second.peer, to: first.session, withContext: nil, timeout: 0)
        _ = try await second.invitations.next()
        second.gate.signal()
        for _ in 0..<40 {
            try #require(try await second.log.next().hasPrefix("A streams"))
            let reader = Pump(try await second.streams.next())
            try await reader.run()
            #expect(reader.data == Data("last".utf8) && reader.events.last == .endEncountered)
        }
        #expect(try await second.log.next() == "A notConnected")
    }

    @Test @MainActor func aStreamOnTheMainRunLoopGetsItsEventsUnderAnAsyncMain() async throws {
        let (first, second) = try await connectedPair()
        let writer = Pump(
            try first.session.startStream(withName: "main", toPeer: second.peer), writing: sample(900_000))
        writer.start(in: .main)
        let reader = Pump(try await second.streams.next())
        reader.start(in: .main)
        try await reader.closed.next()
        #expect(reader.data == writer.data && reader.events == [.openCompleted, .hasBytesAvailable, .endEncountered])
    }

    /// The stream and the goodbye reach the receiver together, and race to its queue.
    @Test func aShortStreamJustBeforeADisconnectArrivesEveryTime() async throws {
        let (first, second) = try await connectedPair()
        for _ in 0..<1000 {
            let output = try first.session.startStream(withName: "last", toPeer: second.peer)
            output.open()
            #expect(output.write("last", maxLength: 4) == 4)
            output.close()
            first.session.disconnect()
            try #require(try await second.log.next(2) == ["A streams last", "A notConnected"])
            let reader = Pump(try await second.streams.next())
            try await reader.run()
            try #require(reader.data == Data("last".utf8) && reader.events.last == .endEncountered)
            first.browser.invitePeer(second.peer, to: first.session, withContext: nil, timeout: 0)
            try await second.invitations.next().handler(true, second.session)
            try await first.wait(for: "B connected")
            try await second.wait(for: "A connected")
        }
    }
}
