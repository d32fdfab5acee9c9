/// Has `schedule` run `work` on another thread, and waits for its outcome. Cancelling does not interrupt it.
public func handOver<Value: Sendable, Failure: Error>(
    to schedule: (@escaping @Sendable () -> Void) -> Void, _ work: @escaping @Sendable () throws(Failure) -> Value
) async throws(Failure) -> Value {
    // Not passed through the continuation: the thread sanitizer misses one that is resumed before its task has paused.
    let result = Lock<Result<Value, Failure>?>(nil)
    await withCheckedContinuation { continuation in
        schedule {
            let outcome = Result(catching: work)
            result.withLock { $0 = outcome }
            continuation.resume()
        }
    }
    guard let outcome = result.withLock({ $0.take() }) else { preconditionFailure("the work has ended") }
    return try outcome.get()
}
