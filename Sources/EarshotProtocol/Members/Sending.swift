/// Fans a session's messages out to its members, and keeps one that is stuck from holding up the others.
final class Sending {
    private let context: Context
    private let table: SessionTable
    private let channels: Channels

    init(_ context: Context, table: SessionTable, channels: Channels) {
        self.context = context
        self.table = table
        self.channels = channels
    }

    /// The common case of ``send(_:in:to:timeout:)``, which needs no time. If it says no, it has done nothing.
    ///
    /// It opens the batch for more of the same.
    @inline(__always)
    func sendIfRoom(_ payload: Payload, in id: SessionID, to recipient: NodeID, opening batch: inout MessageBatch)
        -> Bool
    {
        guard let member = table[id]?.members[recipient], member.isPresent, member.sender.sendIfRoom(payload) else {
            return false
        }
        if member.lastQueueRead == nil { member.channel.writeUnlessFlooded() } else { askForWrite(to: member) }
        if !context.outlet.isAnswerWaiting { batch.open(for: member, format: payload.format) }
        return true
    }

    func close(_ batch: inout MessageBatch) {
        if batch.count > 0 {
            batch.channel?.append(frames: batch.frames, ofMessages: batch.count, charge: batch.charge)
        }
        batch.close()
    }

    private func sendIfRoom(_ payload: Payload, to member: Member) -> Bool {
        guard member.sender.sendIfRoom(payload) else { return false }
        askForWrite(to: member)
        return true
    }

    @inline(__always)
    private func askForWrite(to member: Member) {
        if let queue = member.lastQueueRead.take(), member.session.mailbox.isEmpty(queue: queue) {
            context.outlet.isAnswerWaiting = true
        }
        member.channel.markForWriting()
    }

    /// Queues a message for each recipient that has room.
    /// - Returns: Nil when it is queued for all of them. Otherwise, the operation that waits for the rest.
    func send(_ payload: Payload, in id: SessionID, to recipients: [NamedNode], timeout: Duration) -> OperationID? {
        guard let session = table.open(id) else { return context.operations.failed(.closed) }
        var fanout: Fanout?
        func caller() -> Fanout {
            let caller = fanout ?? waiter(in: session, timeout: timeout)
            fanout = caller
            return caller
        }
        let backlog = recipients.count > 1 ? session.settings.backlog : 0
        for recipient in recipients {
            guard let member = session.member(recipient.id) else {
                caller().miss(Failure(.notMember, peer: recipient))
                continue
            }
            if sendIfRoom(payload, to: member) { continue }
            let backlog = member.backlog(atLeast: backlog)
            if !member.sender.hasRoom(for: payload, within: backlog), isGuestInTheWay(member, of: recipients.map(\.id))
            {
                _ = member.sender.keep(payload, backlog: .max) { caller().extended() }
                drop(member)
                continue
            }
            if member.sender.keep(payload, backlog: backlog, orBlock: { caller().extended() }) {
                context.log(.trace, "send waits for room", ["peer": recipient, "bytes": payload.bytes.count])
                watchForStall(of: member, holdingUp: recipients)
            }
            member.sender.serve()
        }
        fanout?.settle()
        return fanout?.operation
    }

    /// Queues a message, with or without room. The operation ends when each recipient has confirmed it, or never will.
    ///
    /// If one member has too many waiting, it is queued for nobody: that member would have a silent gap. A `limit` in bytes
    /// takes the place of the session's own.
    func sendWithReceipt(_ payload: Payload, in id: SessionID, to recipients: [NamedNode], limit: Int? = nil)
        -> Queueing
    {
        guard let session = table.open(id) else { return .refused([Failure(.closed)]) }
        let members = recipients.compactMap { session.member($0.id) }
        guard !members.isEmpty else { return .refused(recipients.map { Failure(.notMember, peer: $0) }) }
        let full = members.filter { member in
            guard let limit else {
                return !member.sender.hasRoomForReceipt(
                    of: payload, backlog: member.backlog(atLeast: session.settings.backlog))
            }
            return !member.sender.hasRoom(for: payload, within: limit)
        }
        let dropped = full.filter { isGuestInTheWay($0, of: recipients.map(\.id)) }
        dropped.forEach(drop)
        let inTheWay = full.filter { member in !dropped.contains { $0 === member } }
        for member in inTheWay { watchForStall(of: member, holdingUp: recipients) }
        guard inTheWay.isEmpty else { return .refused(inTheWay.map { Failure(.backlog, peer: $0.peer) }) }

        let receipt = Fanout(context)
        for peer in recipients where session.member(peer.id) == nil { receipt.miss(Failure(.notMember, peer: peer)) }
        for member in members { member.sender.send(payload, receipt: receipt.extended()) }
        receipt.settle()
        return .queued(receipt.operation)
    }

    /// - Returns: The recipients that are not members.
    func sendDatagram(_ payload: Payload, in id: SessionID, to recipients: [NamedNode]) -> [Failure] {
        guard let session = table.open(id) else { return [Failure(.closed)] }
        let reached = recipients.compactMap { session.member($0.id)?.channel }
        channels.datagrams.send(payload, on: reached)
        guard reached.count < recipients.count else { return [] }
        return recipients.filter { session.member($0.id) == nil }.map { Failure(.notMember, peer: $0) }
    }

    /// Ends when these peers, or all, have confirmed or refused everything sent to them so far.
    ///
    /// It misses those with a loss that no error has told of yet and, if they are named, those that have left with
    /// messages unconfirmed.
    func awaitConfirmation(in id: SessionID, from peers: [NamedNode]?, timeout: Duration?) -> OperationID {
        guard let session = table[id] else { return context.operations.failed(.closed) }
        let (waiter, named) = (waiter(in: session, timeout: timeout), peers?.map(\.id).uniqued())
        let (failures, parts) = session.losses.unreported { loss in named?.contains { $0 == loss.peer?.id } ?? true }
        failures.forEach(waiter.miss)
        parts.forEach(waiter.willReport)
        for node in named ?? [] where session.members[node] == nil && !failures.contains(where: { $0.peer?.id == node })
        {
            if let loss = session.losses.atDeparture[node] { waiter.miss(loss) }
        }
        for node in named ?? session.members.keys { session.members[node]?.sender.awaitConfirmation(waiter) }
        waiter.settle()
        return waiter.operation
    }

    private func waiter(in session: Session, timeout: Duration?) -> Fanout {
        let waiter = Fanout(context)
        waiter.givesUp(after: timeout) { cause in
            for member in session.members.values { member.sender.abandon(waiter, cause) }
        }
        return waiter
    }

    // MARK: A member that holds the others up

    /// For a member whose backlog is full. Nobody waits for a guest that is away, or that others are ahead of.
    private func isGuestInTheWay(_ member: Member, of recipients: [NodeID]) -> Bool {
        member.peer.isGuest && recipients.count > 1
            && (member.channel.isInterrupted || couldTakeMore(recipients, in: member.session))
    }

    private func couldTakeMore(_ recipients: [NodeID], in session: Session) -> Bool {
        recipients.compactMap(session.member).contains { $0.sender.isIdle && !$0.channel.isInterrupted }
    }

    private func drop(_ member: Member) {
        // A guest's departure tells of the loss. The sends that have waited for it are not to fail as well.
        if member.peer.isGuest { member.sender.keepAllBlocked() }
        channels.end(member.channel, .busy, text: "it took no messages while other members waited", isOurDoing: true)
    }

    private func watchForStall(of member: Member, holdingUp recipients: [NamedNode]) {
        guard member.backlog(atLeast: member.session.settings.backlog) > 0, recipients.count > 1, member.stall == nil
        else { return }
        member.stall = (member.sender.progress, member.alarm.after(member.stallTerm), recipients.map(\.id))
    }

    /// Ends its link if its backlog is full, it has taken nothing for a whole term, and others could take more.
    func endIfStalled(_ member: Member) {
        guard let (progress, deadline, recipients) = member.stall, member.alarm.isOverdue(deadline) else { return }
        let sender = member.sender
        member.stall =
            sender.hasBlockedCallers ? (sender.progress, member.alarm.after(member.stallTerm), recipients) : nil
        // A guest could else hold the others to a trickle.
        let isStuck = sender.progress == progress || (member.peer.isGuest && sender.hasBlockedCallers)
        if member.isPresent, isStuck, !sender.isIdle, couldTakeMore(recipients, in: member.session) { drop(member) }
    }
}

extension Member {
    fileprivate var stallTerm: Duration { peer.isGuest ? Timing.stalledGuest : Timing.stalledMember }
    fileprivate func backlog(atLeast bytes: Int) -> Int { peer.isGuest ? max(bytes, Limits.guestBacklog) : bytes }
}
