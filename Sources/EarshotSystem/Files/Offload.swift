import Dispatch
import EarshotLocking

/// Runs a call that blocks on a thread that may block: never the loop, nor Swift's cooperative pool.
package func offload<Value: Sendable, Failure: Error>(
    _ work: @escaping @Sendable () throws(Failure) -> Value
) async throws(Failure) -> Value {
    // Not passed through the continuation: the thread sanitizer misses one that is resumed before its task has paused.
    let result = Lock<Result<Value, Failure>?>(nil)
    await withCheckedContinuation { continuation in
        DispatchQueue.global().async {
            let outcome = Result(catching: work)
            result.withLock { $0 = outcome }
            continuation.resume()
        }
    }
    guard let outcome = result.withLock({ $0.take() }) else { preconditionFailure("the work has ended") }
    return try outcome.get()
}
