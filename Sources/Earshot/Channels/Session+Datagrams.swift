import EarshotProtocol

extension Session {
    /// Sends a message that may be lost or overtaken, but never arrives twice or damaged. It never waits.
    ///
    /// Up to about 1,100 bytes go by UDP. A larger one, or any while UDP is not known to get through, goes over the
    /// connection, and is dropped if that is backed up. Nothing is kept for a member that is interrupted.
    /// - Parameters:
    ///   - content: At most 65,000 bytes.
    ///   - members: By default all.
    public func sendDatagram(_ content: some MessageContent, to members: [Peer]? = nil) throws {
        let payload = try content.encodedMessage().payload
        try Validate.size(payload.bytes.count, of: "A datagram", limit: Limits.datagram)
        let missed = engine.update { state in
            state.core.sendDatagram(payload, in: id, to: members?.uniqued().map(\.node) ?? state.core.members(of: id))
        }
        if !missed.isEmpty { throw EarshotError(missed) }
    }

    /// Sends a datagram to one member. See ``sendDatagram(_:to:)-(_,[Peer]?)``.
    public func sendDatagram(_ content: some MessageContent, to member: Peer) throws {
        try sendDatagram(content, to: [member])
    }

    /// The datagrams that members send, each given to one consumer. Beyond a megabyte unread, the oldest are dropped.
    public var datagrams: Datagrams { Datagrams(session: self) }

    /// The datagrams that come to a session. Iteration ends with the session or the task.
    public struct Datagrams: AsyncSequence, Sendable {
        let session: Session

        public func makeAsyncIterator() -> Iterator { Iterator(session: session) }

        public struct Iterator: AsyncIteratorProtocol {
            let session: Session

            public func next(isolation actor: isolated (any Actor)?) async -> ReceivedMessage? {
                guard !Task.isCancelled else { return nil }
                return try? await session.engine.wait(for: .core(.datagrams(session.id))) { state -> ReceivedMessage? in
                    if let (payload, sender) = state.core.nextDatagram(in: session.id) {
                        return ReceivedMessage(sender: Peer(sender), payload: payload)
                    }
                    guard state.core.isOpen(session.id) else { throw EarshotError.closed }
                    return nil
                }
            }
        }
    }
}
