import EarshotProtocol

/// Tells what became of one message. Releasing it changes nothing about the message.
public final class Receipt: Sendable {
    private let engine: Engine
    private let operation: OperationID

    init(_ operation: OperationID, engine: Engine) {
        self.operation = operation
        self.engine = engine
    }

    deinit { engine.update { [operation] in $0.core.forget(operation) } }

    /// Returns when the app of every recipient has taken the message. It waits out an interruption.
    ///
    /// Wait before you leave the session: a message that is taken more than a moment after the goodbye is never confirmed.
    ///
    /// Any number of tasks may wait, at any time. Cancelling ends only the wait.
    /// - Throws: Once every recipient has taken it, refused it or left, an error whose ``EarshotError/peers`` did not confirm it.
    public func waitUntilConfirmed() async throws {
        let outcome = try await engine.wait(for: .core(.operation(operation))) { $0.core.outcome(of: operation) }
        _ = try outcome.successful()
    }
}
