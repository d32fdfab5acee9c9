import EarshotHTTP
import EarshotLocking

/// The tasks of one visit, which all end with it.
final class Jobs: Sendable {
    private struct State {
        var tasks: [String: (serial: Int, task: Task<Void, Never>)] = [:]
        var lastSerial = 0
        var commands = 0
        var hasEnded = false
    }

    private let feed: Feed
    private let state = Lock(State())

    init(feed: Feed) { self.feed = feed }

    /// A job of the same name is cancelled, and has ended before this one begins.
    func start(_ name: String? = nil, _ work: @escaping @Sendable () async throws -> Void) {
        let earlier: Task<Void, Never>? = state.withLock { state in
            guard !state.hasEnded else { return nil }
            state.lastSerial += 1
            let (serial, key) = (state.lastSerial, name ?? "\(state.lastSerial)")
            let earlier = state.tasks[key]?.task
            let task = Task {
                await earlier?.value
                try? await work()
                self.state.withLock { if $0.tasks[key]?.serial == serial { $0.tasks[key] = nil } }
            }
            state.tasks[key] = (serial, task)
            return earlier
        }
        earlier?.cancel()
    }

    /// For a command whose result comes later, as an event.
    func start(command number: Int, _ work: @escaping @Sendable () async throws -> [UInt8]?) throws {
        try requireRoomForCommand()
        state.withLock { $0.commands += 1 }
        start { [self] in
            var result = PageEvent(type: .result, number: number)
            do { if let body = try await work() { result = result.with(body: body) } } catch {
                result.problem = error as? Problem ?? Problem(error)
            }
            try? await feed.waitForRoom()
            state.withLock { $0.commands -= 1 }
            feed.post(result)
        }
    }

    func requireRoomForCommand() throws {
        guard state.withLock(\.commands) < GuestLimits.openCommands else {
            throw HTTPError("busy", "\(GuestLimits.openCommands) requests and confirmations are open. Wait for one.")
        }
    }

    func cancelAll() {
        let tasks = state.withLock { state in
            state.hasEnded = true
            return exchange(&state.tasks, with: [:])
        }
        for (_, task) in tasks.values { task.cancel() }
    }
}

/// Gives the result of whichever ends first, and cancels the other.
func race<Value: Sendable>(
    _ first: @escaping @Sendable () async throws -> Value, against second: @escaping @Sendable () async throws -> Value
) async throws -> Value {
    try await withThrowingTaskGroup { tasks in
        for work in [first, second] { tasks.addTask { try await work() } }
        defer { tasks.cancelAll() }
        guard let value = try await tasks.next() else { throw CancellationError() }
        return value
    }
}
