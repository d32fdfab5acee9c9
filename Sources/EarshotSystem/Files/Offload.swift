import Dispatch
import EarshotLocking

/// Runs a call that blocks on a thread that may block: never the loop, nor Swift's cooperative pool.
package func offload<Value: Sendable, Failure: Error>(
    _ work: @escaping @Sendable () throws(Failure) -> Value
) async throws(Failure) -> Value {
    try await handOver(to: { DispatchQueue.global().async(execute: $0) }, work)
}
