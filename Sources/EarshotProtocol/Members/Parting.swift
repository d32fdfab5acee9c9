/// Takes members out of their sessions: says goodbye, and accounts for a link that has ended.
final class Parting {
    private let context: Context
    private let table: SessionTable
    private let channels: Channels
    private let budget: LargeMessageBudget
    private let emit: (Membership, Members.Event) -> Void
    /// What sessions that the app had let go of never got through.
    private var orphanedLosses: [Failure] = []

    init(
        _ context: Context, table: SessionTable, channels: Channels, budget: LargeMessageBudget,
        emit: @escaping (Membership, Members.Event) -> Void
    ) {
        self.context = context
        self.table = table
        self.channels = channels
        self.budget = budget
        self.emit = emit
    }

    /// Says goodbye after what is queued. The operation misses those whom that did not reach within the drain time.
    func sayGoodbye(to members: [Member], _ reason: Reason, text: String) -> OperationID {
        let leaver = Fanout(context)
        leaver.givesUp(after: nil) { [unowned self] _ in members.forEach(endAtOnce) }
        for member in members {
            let drainTime = member.session.settings.drainTime
            member.leaver = leaver.extended()
            member.session.markAsLeaving(member)
            channels.sayGoodbye(
                on: member.channel, reason, text: text,
                waiting: member.sender.hasAllArrived ? min(Timing.linger, drainTime) : drainTime)
            member.sender.unblock(.closed)
            if context.isSuspended { endAtOnce(member) }
        }
        budget.grant()
        leaver.settle()
        return leaver.operation
    }

    /// Stops waiting for the answer to our goodbye, or for the app before answering the peer's.
    func endAtOnce(_ member: Member) {
        channels.end(member.channel, .left, isOurDoing: true)
        remove(member)
    }

    /// Its channel has ended.
    func remove(_ member: Member) {
        guard !member.hasLeft, let ending = member.channel.ending else { return }
        let (session, sender) = (member.session, member.sender)
        let departure = Departure(
            reason: ending.reason, text: ending.text, isOurDoing: ending.isOurDoing,
            unconfirmed: sender.unsettledCount + sender.refusedCount)
        session.remove(member)
        table.members[member.channel.id] = nil
        member.alarm.retire()
        sender.loseUnsettled(
            hasArrived: ending.hasAllArrived && sender.queuedCount == 0, telling: member.leaver.take())
        budget.grant()
        context.log(
            .info, "member left",
            [
                "peer": member.peer, "reason": "\(ending.reason)", "text": ending.text,
                "endedBy": ending.isOurDoing ? "this node" : "peer or network", "unconfirmed": departure.unconfirmed,
            ])
        session.notify(.left(member.peer, departure), about: member)
        removeIfDiscarded(session)
        emit(member.membership, .left(departure))
    }

    func removeIfDiscarded(_ session: Session) {
        guard session.isDiscarded, session.members.isEmpty else { return }
        orphanedLosses = (orphanedLosses + session.losses.takeUnarrived()).suffix(Limits.losses)
        // Its notices refer to its members, and they to it.
        session.mailbox = Mailbox()
        table.sessions[session.id] = nil
    }

    func takeOrphanedLosses() -> [Failure] { exchange(&orphanedLosses, with: []) }
}
