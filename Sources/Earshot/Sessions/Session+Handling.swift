import EarshotProtocol

/// What a handler throws to refuse the message in hand, and go on with the next.
public struct Refusal: Error, Hashable, Sendable, CustomStringConvertible {
    /// Shown to the sender; cut to 255 bytes.
    public let description: String

    public init(_ reason: String) { description = reason }

    fileprivate static func reason(for error: any Error) -> String {
        error is CancellationError ? "its handler was cancelled" : "\(error)"
    }
}

/// Events that were waiting together. Its messages are confirmed when the handler returns, but for those that it refuses.
public struct EventBatch: RandomAccessCollection, Sendable {
    fileprivate let taken: [MessageReader.Taken]
    fileprivate var refusals: [Int: String] = [:]

    public var startIndex: Int { 0 }
    public var endIndex: Int { taken.count }
    public subscript(position: Int) -> SessionEvent { taken[position].event }

    /// It does nothing for an event that is no message.
    /// - Parameters:
    ///   - position: The message's index in this batch.
    ///   - reason: Shown to the sender; cut to 255 bytes.
    public mutating func refuse(at position: Int, reason: String) { refusals[position] = reason }
}

extension Session {
    /// Gives each of the ``events`` to `handler`, until the session has ended. A message is confirmed only when the
    /// handler has returned, so its sender knows that it was stored, printed or carried out.
    ///
    /// If the handler throws, the sender gets the error's description, and this throws the error. A ``Refusal`` refuses
    /// only that message. Cancelling reaches the handler, and loses no other event.
    public nonisolated(nonsending) func handleEvents(
        _ handler: nonisolated(nonsending) (SessionEvent) async throws -> Void
    ) async throws {
        try await handleEvents(inBatchesOf: 1) { try await handler($0[0]) }
    }

    /// As ``handleEvents(_:)``, with all the events that are waiting, for a handler that commits many at the cost of one.
    ///
    /// It never waits to fill a batch. If the handler throws, all of the batch's messages are refused. Cancelling reaches
    /// the handler, and loses no other event.
    public nonisolated(nonsending) func handleEvents(
        inBatchesOf limit: Int, _ handler: nonisolated(nonsending) (inout EventBatch) async throws -> Void
    ) async throws {
        guard limit >= 1 else { throw EarshotError.invalid("A batch must hold at least 1 event, not \(limit).") }
        let reader = try MessageReader(of: self, kind: nil)
        while case let taken = try await reader.take(upTo: limit), !taken.isEmpty {
            var batch = EventBatch(taken: taken)
            do {
                try await handler(&batch)
                for (index, each) in taken.enumerated() { engine.settle(each.ticket, refusal: batch.refusals[index]) }
            } catch {
                for each in taken { engine.settle(each.ticket, refusal: Refusal.reason(for: error)) }
                guard error is Refusal else { throw error }
            }
        }
    }

    /// Gives each of the ``messages(of:)`` to `handler`, and confirms it as ``handleEvents(_:)`` does.
    ///
    /// Cancelling reaches the handler, and loses no other message.
    public nonisolated(nonsending) func handleMessages<Value: Message>(
        of type: Value.Type, _ handler: nonisolated(nonsending) (Value, _ sender: Peer) async throws -> Void
    ) async throws {
        let subscription = subscribe(to: Value.kind)
        defer { subscription.release() }
        let reader = KindReader(of: self, kind: Value.kind, claim: subscription)
        repeat {
            while !Task.isCancelled, let (value, sender) = try reader.take(decoding: Value.decoded) {
                do {
                    try await handler(value, sender)
                    reader.settle(refusal: nil)
                } catch {
                    reader.settle(refusal: Refusal.reason(for: error))
                    guard error is Refusal else { throw error }
                }
            }
        } while try await reader.waitForMessage()
    }
}
