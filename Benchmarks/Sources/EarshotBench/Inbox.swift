import Earshot

/// Takes a session's messages one by one.
struct Inbox {
    private var events: Session.Events.Iterator

    init(_ session: Session) { events = session.events.makeAsyncIterator() }

    /// Nil when the other end has left. It stays on the caller's executor, as a loop over `events` would.
    nonisolated(nonsending) mutating func next() async throws -> ReceivedMessage? {
        while let event = try await events.next(isolation: #isolation) {
            switch event {
            case .message(let message): return message
            case .left: return nil
            default: continue
            }
        }
        return nil
    }
}
