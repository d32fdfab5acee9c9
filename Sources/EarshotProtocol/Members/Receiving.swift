/// Puts members' messages into their session's mailbox, hands them to the app's loops, and confirms or refuses each.
final class Receiving {
    private let context: Context
    private let table: SessionTable
    private let budget: LargeMessageBudget
    private let parting: Parting

    init(_ context: Context, table: SessionTable, budget: LargeMessageBudget, parting: Parting) {
        self.context = context
        self.table = table
        self.budget = budget
        self.parting = parting
    }

    // MARK: Arriving

    func deliver(_ run: MessageRun, from member: Member) throws(Violation) {
        let (first, session) = (try member.channel.receive(run), member.session)
        let queue = session.mailbox.queue(for: run.format)
        guard !session.mailbox.unclaimedQueues.contains(queue) else {
            // Each may be the one that is too many.
            var run = run
            for (payload, number) in zip(AnyIterator { run.popFirst() }, first...) {
                deliver(payload, number: number, from: member)
            }
            return
        }
        announceArrival(in: queue, of: session)
        session.mailbox.append(run, first: first, from: member, to: queue)
        if session.mailbox.hasSubscriptions { rebalance(member) }
    }

    func deliver(_ payload: Payload, number: UInt64, from member: Member) {
        let (session, size) = (member.session, payload.bytes.count)
        let (queue, unclaimed) = (session.mailbox.queue(for: payload.format), session.mailbox.unclaimedQueues)
        if unclaimed.contains(queue), member.shares.weight(in: unclaimed) + Window.charge(size: size) > Limits.unclaimed
        {
            let credit = Window.needsReservation(size: size) ? 0 : Window.charge(size: size)
            return refuseAsUnclaimed((payload, member, number, credit, queue, true))
        }
        announceArrival(in: queue, of: session)
        session.mailbox.append(payload, number: number, from: member, to: queue)
        if session.mailbox.hasSubscriptions { rebalance(member) }
    }

    private func announceArrival(in queue: Int, of session: Session) {
        if session.mailbox.isEmpty(queue: queue) { context.signal(.events(session.id)) }
    }

    /// Shares the member's window among the app's loops.
    func rebalance(_ member: Member) {
        guard member.isPresent, case let channel = member.channel else { return }
        let before = member.shares.filter
        let isFilterKnown = channel.acknowledgedPosition >= member.endOfLastFilter
        channel.returnCredit(
            member.shares.rebalance(among: member.session.mailbox.readers, isFilterKnown: isFilterKnown))
        guard member.shares.filter != before, channel.additions.contains(.kinds) else { return }
        channel.post(.filter(member.shares.filter))
        member.endOfLastFilter = channel.endPosition
    }

    // MARK: Handing over

    /// Nil unless a message is next among the events. Taking it this way confirms it.
    @inline(__always)
    func nextMessage(in id: SessionID) -> (payload: Payload, sender: NamedNode)? {
        guard let session = table[id], let message = session.mailbox.popMessage(ofKind: nil) else { return nil }
        let channel = message.member.channel
        channel.confirm(message.number)
        handedOver(message, over: channel, in: session)
        return (message.payload, channel.peer)
    }

    /// The next message of a kind that the app subscribes to or, with no kind, one that is next among the events.
    ///
    /// Its sender hears nothing until ``settle(_:refusal:)``.
    @inline(__always)
    func takeMessage(ofKind kind: String?, in id: SessionID) -> (Payload, NamedNode, Ticket)? {
        guard let session = table[id], let message = session.mailbox.popMessage(ofKind: kind) else { return nil }
        let channel = message.member.channel
        handedOver(message, over: channel, in: session)
        return (message.payload, channel.peer, Ticket(link: channel.id, number: message.number))
    }

    func preview(ofKind kind: String?, in id: SessionID) -> MessagePreview? { table[id]?.mailbox.preview(ofKind: kind) }

    func confirmPreviewed(_ count: Int, in id: SessionID) {
        guard count > 0, let (member, first, credit, queue) = table[id]?.mailbox.removePreviewed(count) else { return }
        member.channel.confirm(first, count: count)
        member.channel.returnCredit(credit)
        member.lastQueueRead = queue
        member.channel.tellOfProgress()
    }

    func hasMessage(ofKind kind: String?, in id: SessionID) -> Bool {
        guard let session = table[id], let kind else { return false }
        return !session.mailbox.isEmpty(queue: session.mailbox.queue(for: .typed(kind: kind)))
    }

    /// Confirms a message, or refuses it with a reason for its sender.
    func settle(_ ticket: Ticket, refusal: String?) {
        guard let member = table.members[ticket.link] else { return }
        if let refusal { return refuse(ticket.number, from: member, because: refusal) }
        member.channel.confirm(ticket.number)
        didJudge(member)
    }

    /// Counts the app's subscriptions to a kind of message. While there is one, the events leave that kind out.
    func changeSubscriptions(to kind: String, by change: Int, in id: SessionID) {
        changeReaders(of: id) { $0.changeSubscriptions(to: kind, by: change) }
    }

    func setReadingEvents(_ isReading: Bool, in id: SessionID) {
        changeReaders(of: id) { $0.isReadingEvents = isReading }
    }

    private func changeReaders(of id: SessionID, _ change: (inout Mailbox) -> Void) {
        guard let session = table[id], !session.isDiscarded else { return }
        change(&session.mailbox)
        for member in session.present {
            rebalance(member)
            member.channel.scheduleAcknowledgement()
        }
        context.signal(.events(id))
    }

    @inline(__always)
    private func handedOver(_ message: Mailbox.Taken, over channel: Channel, in session: Session) {
        let (member, size) = (message.member, message.payload.bytes.count)
        channel.release(size: size, credit: message.credit)
        member.lastQueueRead = message.queue
        if message.isLastOfRun, session.mailbox.hasSubscriptions { rebalance(member) }
        if member.isPresent { channel.tellOfProgress() } else { didJudge(member) }
        if Window.needsReservation(size: size) { budget.grant() }
    }

    @inline(__always)
    private func didJudge(_ member: Member) {
        member.channel.tellOfProgress()
        if !member.isPresent, member.answerGoodbyeAt != nil, !member.channel.hasUnjudgedMessages {
            member.answerGoodbyeAt = member.alarm.after(.zero)
        }
    }

    // MARK: Refusing

    private func refuse(_ number: UInt64, from member: Member, because reason: String) {
        member.channel.refuse(number, because: reason)
        didJudge(member)
        // The base protocol has only one way to tell a sender.
        guard !member.channel.additions.contains(.kinds), member.isPresent else { return }
        context.operations.forget(parting.sayGoodbye(to: [member], .declined, text: reason))
    }

    private func refuseAsUnclaimed(_ message: Mailbox.Taken) {
        let reason =
            switch message.payload.format {
            case .bytes: "nothing there reads messages of plain bytes"
            case .text: "nothing there reads text messages"
            case .typed(let kind): "nothing there reads messages of the kind \"\(kind)\""
            }
        context.log(.debug, "message refused", ["peer": message.member.peer, "told": reason])
        let size = message.payload.bytes.count
        message.member.channel.release(size: size, credit: message.credit)
        refuse(message.number, from: message.member, because: reason)
        if Window.needsReservation(size: size) { budget.grant() }
    }

    // MARK: A member's goodbye

    /// The answer is the member's last chance to learn of a refusal. Its last messages may have come in the same read as
    /// its goodbye, so an app that is reading gets a moment for them.
    func answerGoodbye(of member: Member) {
        let (session, channel) = (member.session, member.channel)
        let canBeTold = member.isPresent && channel.additions.contains(.kinds)
        session.markAsLeaving(member)
        guard canBeTold, channel.hasUnjudgedMessages, session.mailbox.isBeingRead else {
            return parting.endAtOnce(member)
        }
        member.sender.unblock(.notMember)
        member.answerGoodbyeAt = member.alarm.after(Timing.lastVerdicts)
    }

    func answerGoodbyeIfDue(of member: Member) {
        guard member.alarm.isDue(member.answerGoodbyeAt) else { return }
        member.session.mailbox.takeUnclaimed(from: member).forEach(refuseAsUnclaimed)
        parting.endAtOnce(member)
    }
}
