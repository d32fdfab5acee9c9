/// The memory that all members' messages of more than a window share. Each needs a grant from here before it is sent.
final class LargeMessageBudget {
    /// A member that has asked for room, and, while it holds some, the progress that it must reach by when.
    private struct Claim {
        let channel: Channel
        var term: (progress: UInt64, deadline: Instant)?
    }

    private let table: SessionTable
    private let channels: Channels
    private let alarm: Alarm
    private var claims = OrderedTable<LinkID, Claim>()

    init(_ context: Context, table: SessionTable, channels: Channels) {
        self.table = table
        self.channels = channels
        alarm = Alarm(context.deadlines)
        alarm.ring = { [unowned self] in endIdleHolders() }
    }

    func reservationChanged(on channel: Channel) {
        if claims[channel.id] == nil { claims[channel.id] = Claim(channel: channel) }
        grant()
    }

    /// Call it whenever room may have come free. The budget is counted afresh each time, so nothing can leak it.
    func grant() {
        for claim in claims.values where !claim.channel.hasReservations { claims[claim.channel.id] = nil }
        guard !claims.isEmpty else { return }
        var budget = Limits.largeMessageBudget
        for session in table.sessions.values where session.isOpen { budget -= session.mailbox.largeBytes }
        for claim in claims.values { budget -= claim.channel.promisedBytes }
        for channel in claims.values.map(\.channel) {
            let heldNone = channel.promisedBytes == 0
            if channel.grant(from: &budget), heldNone { renewTerm(of: channel) }
        }
    }

    func renewTerm(of channel: Channel) {
        let progress = channel.progress + UInt64(Limits.progressOnGrant)
        claims[channel.id]?.term = channel.promisedBytes > 0 ? (progress, alarm.after(Timing.grantTerm)) : nil
    }

    /// Else a few members that sit on their grants would keep everyone's large messages out for good.
    private func endIdleHolders() {
        for claim in claims.values {
            guard let term = claim.term, alarm.isOverdue(term.deadline), case let channel = claim.channel else {
                continue
            }
            renewTerm(of: channel)
            guard channel.promisedBytes > 0, channel.progress < term.progress, !channel.isInterrupted,
                claims.values.contains(where: { $0.channel !== channel && $0.channel.isWaitingForGrant })
            else { continue }
            channels.end(channel, .busy, text: "room for a large message was held unused", isOurDoing: true)
            grant()
        }
    }
}
