import EarshotProtocol

extension Session {
    /// Everything that happens in the session, in order, from its start until it has ended. It leaves out the kinds of
    /// message that ``messages(of:)`` has claimed.
    ///
    /// It has one consumer at a time: a second loop throws `invalidArgument`, and a later one goes on where the first
    /// stopped. Taking a message confirms it to its sender; ``handleEvents(_:)`` confirms it only afterwards.
    /// Cancelling loses no event.
    public var events: Events { Events(session: self) }

    /// How many events other than messages there have been, read or not.
    package var noticeCount: Int { engine.update { $0.core.noticeCount(in: id) } }

    /// The messages of one type, with their senders. They are claimed for as long as this value lives.
    ///
    /// Each type has one consumer at a time, which neither waits for other types nor holds them up. While nothing reads
    /// ``events``, up to 4 MiB of each member's other messages are kept, unconfirmed, and the rest are refused.
    /// A member whose message does not decode is told so, and leaves.
    @inlinable
    public func messages<Value: Message>(of type: Value.Type) -> some AsyncSequence<
        (message: Value, sender: Peer), any Error
    > & Sendable {
        TypedMessages<Value>(of: self, kind: Value.kind)
    }

    /// As ``messages(of:)``, for those that were sent under another kind than the type's own.
    @inlinable
    public func messages<Value: Message>(of type: Value.Type, kind: String) -> some AsyncSequence<
        (message: Value, sender: Peer), any Error
    > & Sendable {
        TypedMessages<Value>(of: self, kind: kind)
    }

    func subscribe(to kind: String) -> Hold {
        Hold(engine) { [id] in $0.core.changeSubscriptions(to: kind, by: $1, in: id) }
    }

    /// The sequence of ``Session/events``.
    public struct Events: AsyncSequence, Sendable {
        let session: Session

        public func makeAsyncIterator() -> Iterator { Iterator(session: session) }

        public struct Iterator: AsyncIteratorProtocol {
            let session: Session
            private var reader: MessageReader?
            private var loan: MessageLoan?

            init(session: Session) { self.session = session }

            // Inlined, a message that is there already costs the caller no `async` call.
            @inlinable
            public mutating func next(isolation actor: isolated (any Actor)?) async throws -> SessionEvent? {
                if let event = try takeWaiting() { return event }
                return try await waitForEvent()
            }

            @usableFromInline
            mutating func takeWaiting() throws -> SessionEvent? {
                try Task.checkCancellation()
                guard let message = try loan?.take() ?? takeMessage() else { return nil }
                return .message(message)
            }

            private mutating func takeMessage() throws -> ReceivedMessage? {
                if case nil = reader { reader = try MessageReader(of: session, kind: nil) }
                loan = nil
                return session.engine.updateWithoutClock { [id = session.id] state in
                    guard let (payload, sender) = state.core.nextMessage(in: id) else { return nil }
                    loan = state.lendMessages(ofKind: nil, in: id)
                    return ReceivedMessage(sender: Peer(sender), payload: payload)
                }
            }

            @usableFromInline
            func waitForEvent() async throws -> SessionEvent? {
                let id = session.id
                let event: CoreEvent? = try await session.engine.wait(for: .core(.events(id))) { state in
                    if let event = state.core.nextEvent(in: id) { return event }
                    return state.core.hasEnded(id) ? .some(nil) : nil
                }
                return event.map(SessionEvent.init)
            }
        }
    }
}
