import EarshotProtocol

extension Session {
    /// The largest message: 64 MiB.
    public static let largestMessage = Limits.message

    /// Sends a message to one member. See ``send(_:to:timeout:)-(_,[Peer]?,_)``.
    @inlinable
    public func send(_ content: some MessageContent, to member: Peer, timeout: Duration = .seconds(30)) async throws {
        let message = try content.encodedMessage()
        guard Task.isCancelled || !sendIfRoom(message, to: member) else { return }
        try await send(message, to: [member], timeout: timeout)
    }

    @usableFromInline
    package func sendIfRoom(_ message: EncodedMessage, to member: Peer) -> Bool {
        engine.sendIfRoom(message.payload, in: id, to: member.node.id)
    }

    /// Sends a message to one member if it has room now, and never waits. Use it for what is better skipped than late.
    ///
    /// A member has no room while a megabyte is unread. A message that is larger still is taken only when all before it
    /// are confirmed.
    /// - Returns: Whether it is queued, and so is delivered as by ``send(_:to:timeout:)-(_,Peer,_)``. If not, nothing has
    ///   happened.
    /// - Throws: `tooLarge`, `notMember` or `closed`.
    public func trySend(_ content: some MessageContent, to member: Peer) throws -> Bool {
        let message = try content.encodedMessage()
        if sendIfRoom(message, to: member) { return true }
        try Validate.size(message.bytes.count, of: "A message", limit: Limits.message)
        guard statistics(of: member)?.messagesUnconfirmed ?? 0 == 0 else { return false }
        // It throws for a peer that is no member.
        try sendWithReceipt(message, to: member)
        return true
    }

    /// Sends a message to these members, or to all. Each gets it once and in order, also across a reconnect.
    ///
    /// It returns when the message is queued for every recipient, and waits for that only while one of them has a
    /// megabyte unread, beyond any ``Options/backlog``. Recipients proceed independently: after an error or a cancellation, those with room have the
    /// whole message, and the others nothing of it. To know that it was taken, use
    /// ``waitUntilConfirmed(by:timeout:)``.
    /// - Throws: `tooLarge`; or `timedOut` or `notMember`, with those missed in ``EarshotError/peers``; or
    ///   `noMembers` if there is nobody to send to.
    public func send(_ content: some MessageContent, to members: [Peer]? = nil, timeout: Duration = .seconds(30))
        async throws
    {
        let payload = try content.encodedMessage().payload
        try Validate.size(payload.bytes.count, of: "A message", limit: Limits.message)
        try Task.checkCancellation()
        try await engine.perform { state in
            state.core.send(payload, in: id, to: try recipients(members, in: state), timeout: timeout)
        }
    }

    /// Sends a message to these members, or to all, and gives a receipt that tells when their apps have taken it.
    ///
    /// It never waits, so an actor can send in the order in which its state changes, receipt or not. A member with a
    /// megabyte unread has up to 1,024 more kept for it.
    /// - Throws: `busy`, naming the members that have no more room; `tooLarge`; `noMembers` or `notMember` if there is
    ///   nobody to send to; or `closed`. The message has then gone to nobody.
    @discardableResult
    public func sendWithReceipt(_ content: some MessageContent, to members: [Peer]? = nil) throws -> Receipt {
        try queue(content, for: members, limit: nil)
    }

    /// As ``sendWithReceipt(_:to:)-(_,Peer)``, but what is kept for a member that has no room is bounded by bytes alone.
    @discardableResult
    public func sendWithReceipt(_ content: some MessageContent, to member: Peer, backlog: Int) throws -> Receipt {
        try queue(content, for: [member], limit: max(1, backlog))
    }

    private func queue(_ content: some MessageContent, for members: [Peer]?, limit: Int?) throws -> Receipt {
        let payload = try content.encodedMessage().payload
        try Validate.size(payload.bytes.count, of: "A message", limit: Limits.message)
        let queueing = try engine.update { state in
            state.core.sendWithReceipt(payload, in: id, to: try recipients(members, in: state), limit: limit)
        }
        switch queueing {
        case .queued(let operation): return Receipt(operation, engine: engine)
        case .refused(let failures): throw EarshotError(failures)
        }
    }

    /// Sends a message to one member, with a receipt. See ``sendWithReceipt(_:to:)-(_,[Peer]?)``.
    @discardableResult
    public func sendWithReceipt(_ content: some MessageContent, to member: Peer) throws -> Receipt {
        try sendWithReceipt(content, to: [member])
    }

    private func recipients(_ members: [Peer]?, in state: EngineState) throws -> [NamedNode] {
        let recipients = members.map { ($0.count > 1 ? $0.uniqued() : $0).map(\.node) } ?? state.core.members(of: id)
        guard !recipients.isEmpty || !state.core.isOpen(id) else {
            throw EarshotError(.noMembers, "There is nobody to send to. Wait for firstMember() first.")
        }
        return recipients
    }

    /// Waits until the apps of these members, or of all, have taken everything that was sent to them so far.
    ///
    /// Cancelling ends only the wait.
    /// - Throws: `unconfirmed` after the timeout, or if a member has refused messages or left with some unconfirmed.
    ///   With no `members`, each such loss is thrown once.
    public func waitUntilConfirmed(by members: [Peer]? = nil, timeout: Duration? = nil) async throws {
        try await engine.perform { $0.core.awaitConfirmation(in: id, from: members?.map(\.node), timeout: timeout) }
    }
}
