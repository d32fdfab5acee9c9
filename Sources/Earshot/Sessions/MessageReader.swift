import EarshotProtocol

/// One loop's sole right to a session's events, or to its messages of one kind, for as long as it lives.
final class MessageReader: Sendable {
    /// An event, with the ticket that confirms or refuses it if it is a message.
    typealias Taken = (event: SessionEvent, ticket: Ticket?)

    let session: Session
    private let kind: String?
    private let turn: Hold

    init(of session: Session, kind: String?) throws {
        guard session.engine.update({ $0.handlers.beginReading(kind, in: session.id) }) else {
            let what = kind.map { "\($0.quoted) messages" } ?? "events"
            throw EarshotError.invalid(
                "Another loop is reading this session's \(what), and each would miss what the other takes. Read them in one place."
            )
        }
        self.session = session
        self.kind = kind
        turn = Hold(session.engine) { [id = session.id] state, change in
            if change < 0 { state.handlers.endReading(kind, in: id) }
        }
    }

    /// Waits for an event, and gives it with those that wait behind it. None once the session has ended.
    ///
    /// Taking frees the senders' windows, so a batch stops at about one window.
    func take(upTo limit: Int) async throws -> [Taken] {
        try Task.checkCancellation()
        let id = session.id
        return try await session.engine.wait(for: .core(.events(id))) { state in
            var (batch, bytes) = ([Taken](), 0)
            while batch.count < limit, bytes < Limits.window {
                if let (payload, sender, ticket) = state.core.takeMessage(ofKind: kind, in: id) {
                    batch.append((.message(ReceivedMessage(sender: Peer(sender), payload: payload)), ticket))
                    bytes += payload.bytes.count
                } else if kind == nil, let notice = state.core.nextNotice(in: id) {
                    batch.append((SessionEvent(notice), nil))
                } else {
                    break
                }
            }
            return batch.isEmpty && !state.core.hasEnded(id) ? nil : batch
        }
    }

}

extension Engine {
    /// Confirms a message, or refuses it.
    func settle(_ ticket: Ticket?, refusal: String?) {
        guard let ticket else { return }
        // Ending a link sets deadlines, which need the time.
        if refusal == nil {
            updateWithoutClock { $0.core.settle(ticket, refusal: nil) }
        } else {
            update { $0.core.settle(ticket, refusal: refusal) }
        }
    }
}
