import EarshotLocking
import EarshotProtocol

/// An event whose message is confirmed later, for an app that passes messages on and must wait to hear of them.
///
/// Only the first answer counts. Releasing it with none refuses the message. An event that is no message needs none.
public final class PendingEvent: Sendable {
    public let event: SessionEvent
    private let engine: Engine
    private let ticket: Lock<Ticket?>

    fileprivate init(_ taken: MessageReader.Taken, engine: Engine) {
        (event, self.engine, ticket) = (taken.event, engine, Lock(taken.ticket))
    }

    deinit { refuse(reason: "it was dropped before it was handled") }

    public func confirm() { engine.settle(ticket.withLock { $0.take() }, refusal: nil) }

    /// - Parameter reason: Shown to the sender; cut to 255 bytes.
    public func refuse(reason: String) { engine.settle(ticket.withLock { $0.take() }, refusal: reason) }
}

extension Session {
    /// Gives each of the ``events`` to `handler`, until the session has ended, and leaves the confirming to it.
    ///
    /// Senders are held back only while the handler runs, so bound what it keeps. Cancelling reaches the handler.
    public nonisolated(nonsending) func forwardEvents(
        to handler: nonisolated(nonsending) (PendingEvent) async throws -> Void
    ) async throws {
        let reader = try MessageReader(of: self, kind: nil)
        while let taken = try await reader.take(upTo: 1).first {
            try await handler(PendingEvent(taken, engine: engine))
        }
    }
}
