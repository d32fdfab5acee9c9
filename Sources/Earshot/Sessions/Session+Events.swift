import EarshotProtocol

extension Session {
    /// Everything that happens in the session, in order, from its start until it has ended.
    ///
    /// It has one consumer at a time: a second loop throws `invalidArgument`, and a later one goes on where the first
    /// stopped. Taking a message confirms it to its sender. Cancelling loses no event.
    public var events: Events { Events(session: self) }

    package var unreadEventCount: Int { engine.update { $0.core.unreadEventCount(in: id) } }

    /// The messages of one type, with their senders.
    ///
    /// It is a view of ``events``, so every other event and message is taken and dropped. For several types, iterate
    /// ``events`` and use ``ReceivedMessage/decode(as:)``. A member whose message does not decode is told so, and leaves.
    public func messages<Value: Message>(of type: Value.Type) -> some AsyncSequence<
        (message: Value, sender: Peer), any Error
    > & Sendable {
        TypedMessages<Value>(events: events)
    }

    /// The sequence of ``Session/events``.
    public struct Events: AsyncSequence, Sendable {
        let session: Session

        public func makeAsyncIterator() -> Iterator { Iterator(session: session) }

        public struct Iterator: AsyncIteratorProtocol {
            let session: Session
            private var turn: Hold?

            init(session: Session) { self.session = session }

            public mutating func next(isolation actor: isolated (any Actor)?) async throws -> SessionEvent? {
                try Task.checkCancellation()
                let id = session.id
                if turn == nil { turn = try takeTurn() }
                if let (payload, sender) = session.engine.updateWithoutClock({ $0.core.nextMessage(in: id) }) {
                    return .message(ReceivedMessage(sender: Peer(sender), payload: payload))
                }
                return try await waitForEvent(in: id)
            }

            private func waitForEvent(in id: SessionID) async throws -> SessionEvent? {
                let event: CoreEvent? = try await session.engine.wait(for: .core(.events(id))) { state in
                    if let event = state.core.nextEvent(in: id) { return event }
                    return state.core.hasEnded(id) ? .some(nil) : nil
                }
                return event.map(SessionEvent.init)
            }

            private func takeTurn() throws -> Hold {
                let id = session.id
                guard session.engine.update({ $0.sessionsBeingRead.insert(id).inserted }) else {
                    throw EarshotError.invalid(
                        "Another loop is reading this session's events, and each would miss what the other takes. Read `events` in one place."
                    )
                }
                return Hold(session.engine) { state, change in
                    if change < 0 { state.sessionsBeingRead.remove(id) }
                }
            }
        }
    }
}

private struct TypedMessages<Value: Message>: AsyncSequence, Sendable {
    let events: Session.Events

    func makeAsyncIterator() -> Iterator { Iterator(events: events.makeAsyncIterator()) }

    struct Iterator: AsyncIteratorProtocol {
        var events: Session.Events.Iterator

        mutating func next(isolation actor: isolated (any Actor)?) async throws -> (message: Value, sender: Peer)? {
            while let event = try await events.next(isolation: actor) {
                guard case .message(let message) = event else { continue }
                do {
                    if let value = try message.decode(as: Value.self) { return (value, message.sender) }
                } catch {
                    // Throwing would let one peer end the loop for all.
                    let (session, text) = (events.session, "its \(Value.kind.quoted) message does not decode")
                    session.engine.update {
                        $0.core.endLink(with: message.sender.node.id, in: session.id, .protocolViolation, text: text)
                    }
                }
            }
            return nil
        }
    }
}
