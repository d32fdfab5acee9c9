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
    ///
    /// It leaves out the kinds that ``datagrams(of:)`` has claimed.
    public var datagrams: Datagrams { Datagrams(session: self) }

    /// The datagrams of one type, with their senders. One that does not decode is dropped, as any datagram may be.
    ///
    /// They are claimed for as long as this value lives, and have a megabyte of their own.
    public func datagrams<Value: Message>(of type: Value.Type) -> some AsyncSequence<
        (message: Value, sender: Peer), Never
    > & Sendable {
        let claim = Hold(engine) { [id] in $0.core.changeDatagramSubscriptions(to: Value.kind, by: $1, in: id) }
        return Datagrams(session: self, subscription: (Value.kind, claim)).compactMap { datagram in
            (try? datagram.decode(as: Value.self)).map { (message: $0, sender: datagram.sender) }
        }
    }

    /// The datagrams that come to a session. Iteration ends with the session or the task.
    public struct Datagrams: AsyncSequence, Sendable {
        let session: Session
        var subscription: (kind: String, claim: Hold)?

        public func makeAsyncIterator() -> Iterator { Iterator(source: self) }

        public struct Iterator: AsyncIteratorProtocol {
            let source: Datagrams

            public func next(isolation actor: isolated (any Actor)?) async -> ReceivedMessage? {
                guard !Task.isCancelled else { return nil }
                let (id, kind) = (source.session.id, source.subscription?.kind)
                return try? await source.session.engine.wait(for: .core(.datagrams(id))) { state -> ReceivedMessage? in
                    if let (payload, sender) = state.core.nextDatagram(ofKind: kind, in: id) {
                        return ReceivedMessage(sender: Peer(sender), payload: payload)
                    }
                    guard state.core.isOpen(id) else { throw EarshotError.closed }
                    return nil
                }
            }
        }
    }
}
