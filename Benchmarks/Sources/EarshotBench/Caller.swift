import Earshot

/// The end that sends, and keeps the time.
struct Caller {
    private static let pingInterval = Duration.milliseconds(20)
    /// Long enough for a transfer to leave slow start and fill the queue.
    private static let loadingTime = Duration.milliseconds(500)

    let job: Job
    let session: Session
    let peer: Peer

    func run() async throws {
        switch job.work {
        case .roundTrip: try await roundTrips(pausing: nil)
        case .messages: try await messages { payload($0) }
        case .typed: try await messages { Position(number: $0) }
        case .binary: try await messages { Blob(messageBytes: payload($0)) }
        case .stream, .relayedStream: try await stream()
        case .frames: try await GroupWork(session, count: job.count).watchFrames()
        case .clock: try await GroupWork(session, count: job.count).compareClocks(with: peer)
        case .loadedPing: try await pingDuringTransfer()
        }
    }

    private func roundTrips(pausing pause: Duration?) async throws {
        var inbox = Inbox(session)
        for pass in job.passes {
            var times: [Duration] = []
            times.reserveCapacity(pass.count)
            for number in 0..<pass.count {
                let message = payload(number)
                let start = ContinuousClock.now
                try await session.send(message, to: peer)
                let echo = try await inbox.next()
                times.append(.now - start)
                verify(echo?.bytes == message)
                if let pause { try await Task.sleep(for: pause) }
            }
            if pass.isTimed { report(roundTrips: times) }
        }
    }

    private func messages(_ make: (Int) -> some MessageContent) async throws {
        var inbox = Inbox(session)
        let first = make(0)
        for pass in job.passes {
            let start = ContinuousClock.now
            for number in 0..<pass.count { try await session.send(pass.isTimed ? first : make(number), to: peer) }
            verify(try await inbox.next()?.bytes == receipt)
            if pass.isTimed { report(elapsed: .now - start) }
        }
    }

    private func stream() async throws {
        let stream = try await session.openStream(named: "bench", to: peer)
        let first = payload(0, size: blockSize)
        for pass in job.passes {
            let start = ContinuousClock.now
            for number in 0..<pass.count {
                try await stream.write(pass.isTimed ? first : payload(number, size: blockSize))
            }
            verify(try await stream.read() == receipt)
            if pass.isTimed { report(elapsed: .now - start) }
        }
    }

    /// The transfer goes on until this process is stopped or the file ends, so that others can ping beside it.
    private func pingDuringTransfer() async throws {
        let files = try await session.node.selectFiles([job.path])
        try await withThrowingTaskGroup { group in
            group.addTask {
                _ = try await session.sendFiles(files, to: peer)
                report("unloaded")
            }
            try await Task.sleep(for: Self.loadingTime)
            report("loaded")
            try await roundTrips(pausing: Self.pingInterval)
            try await group.waitForAll()
        }
    }
}
