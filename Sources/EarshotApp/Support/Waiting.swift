import Dispatch

/// Gives the result of whichever ends first, and cancels the others.
public func firstResult<Value: Sendable>(of works: (@Sendable () async throws -> Value)...) async throws -> Value {
    try await withThrowingTaskGroup { group in
        for work in works { group.addTask { try await work() } }
        defer { group.cancelAll() }
        guard let first = try await group.next() else { throw CancellationError() }
        return first
    }
}

/// Nil if the time runs out first.
public func withTimeout<Value: Sendable>(_ time: Duration, _ work: @escaping @Sendable () async throws -> Value?)
    async throws
    -> Value?
{
    try await firstResult(
        of: work,
        {
            try await Task.sleep(for: time)
            return nil
        })
}

/// Returns when the task is cancelled.
public func waitForInterruption() async {
    let (never, keeper) = AsyncStream<Void>.makeStream()
    for await _ in never {}
    keeper.finish()
}

/// Runs a call that blocks. Cancelling leaves it to itself.
public func abandonable<Value: Sendable>(_ work: @escaping @Sendable () -> Value) async throws -> Value {
    let (values, continuation) = AsyncStream<Value>.makeStream()
    DispatchQueue.global().async { continuation.yield(work()) }
    for await value in values { return value }
    throw CancellationError()
}
