import EarshotFoundation
import EarshotLocking
import EarshotPlatform
import EarshotProtocol

/// Hands a node's log to the app's handler, in order and away from the lock and the loop, so that a slow one stops nothing.
final class LogWriter: Sendable {
    private struct State {
        var waiting: [(entry: LogEntry, date: Date)] = []
        var dropped = 0
        var isWriting = false
        /// Those that wait for the records in `waiting`, or else for the batch in hand.
        var flushers: [AsyncStream<Void>.Continuation] = []
    }

    private static let mostWaiting = 10_000
    /// A handler that is stuck, as on a pipe that nobody reads, must not keep a node from ending.
    private static let longestFlush = Duration.seconds(5)

    private let handler: @Sendable (LogRecord) -> Void
    private let node: Peer
    private let scheduler: any Scheduler
    private let state = Lock(State())

    init(handler: @escaping @Sendable (LogRecord) -> Void, node: Peer, scheduler: any Scheduler) {
        self.handler = handler
        self.node = node
        self.scheduler = scheduler
    }

    /// If it says yes, the caller must run ``writeAll()``.
    func add(_ entries: [LogEntry]) -> Bool {
        let date = Date()
        return state.withLock { state in
            for entry in entries {
                // A flood of details must not push out a loss.
                let room = entry.level == .error ? 2 * Self.mostWaiting : Self.mostWaiting
                if state.waiting.count < room { state.waiting.append((entry, date)) } else { state.dropped += 1 }
            }
            return !exchange(&state.isWriting, with: true)
        }
    }

    func writeAll() async {
        while true {
            let (batch, flushers) = takeBatch()
            defer { for flusher in flushers { flusher.finish() } }
            guard !batch.isEmpty else { return }
            try? await scheduler.runBlocking { [handler, node] in
                for (entry, date) in batch { handler(LogRecord(entry, node: node, date: date)) }
            }
        }
    }

    /// Returns when the handler has had all that was logged so far, even if the task is cancelled.
    func flush() async {
        let (written, flusher) = AsyncStream<Void>.makeStream()
        let mustWait = state.withLock { state in
            if state.isWriting { state.flushers.append(flusher) }
            return state.isWriting
        }
        guard mustWait else { return }
        let timer = Task.detached {
            try await Task.sleep(for: Self.longestFlush)
            flusher.finish()
        }
        await Task(executorPreference: scheduler.appExecutor) { for await _ in written {} }.value
        timer.cancel()
    }

    private func takeBatch() -> ([(entry: LogEntry, date: Date)], [AsyncStream<Void>.Continuation]) {
        state.withLock { state in
            var batch = exchange(&state.waiting, with: [])
            if case let dropped = exchange(&state.dropped, with: 0), dropped > 0 {
                let message = "The log's handler has fallen behind, and \(dropped) records were dropped."
                batch.append((LogEntry(level: .error, message: message, fields: []), Date()))
            }
            state.isWriting = !batch.isEmpty
            return (batch, exchange(&state.flushers, with: []))
        }
    }
}
