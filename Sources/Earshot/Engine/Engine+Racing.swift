import EarshotProtocol

extension Engine {
    /// Gives the result of whichever ends first, and cancels the other.
    func race<Value: Sendable>(
        _ first: @escaping @Sendable () async throws -> Value,
        against second: @escaping @Sendable () async throws -> Value
    ) async throws -> Value {
        try await withThrowingTaskGroup { group in
            group.addTask { try await first() }
            group.addTask { try await second() }
            defer { group.cancelAll() }
            guard let value = try await group.next() else { throw CancellationError() }
            return value
        }
    }

    /// Runs what was to be done before these sessions say goodbye.
    func runLastTasks(of sessions: (NodeCore) -> [SessionID]) async {
        let tasks = update { $0.handlers.lastTasks(of: sessions($0.core)) }
        guard !tasks.isEmpty else { return }
        try? await race {
            await withDiscardingTaskGroup { group in for task in tasks { group.addTask { await task() } } }
        } against: {
            _ = try await self.perform { $0.core.pause(for: Timing.lastTasks) }
        }
    }

    /// Cancels `work` and throws `timedOut` when the time is up, by the node's clock.
    func limit<Value: Sendable>(
        to time: Duration, waitingFor peer: Peer, _ work: @escaping @Sendable () async throws -> Value
    ) async throws -> Value {
        try await race(work) {
            try await self.perform { $0.core.pause(for: time) }
            throw EarshotError(Failure(.timedOut, peer: peer.node))
        }
    }
}
