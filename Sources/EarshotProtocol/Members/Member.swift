/// What the parts above Members know of a member.
struct Membership {
    let session: SessionID
    let peer: NamedNode
    /// The peer's own session.
    let remoteSession: SessionID
    /// Whether both sessions are meshes.
    let isMesh: Bool
    /// Whether an app invited, and not a session by itself. Nobody else may then know of the link.
    let isByHand: Bool
    let additions: Additions
    var startedAt = Instant.zero
}

/// A peer in a session: its channel, what is still to go to it, and its share of the session's mailbox.
///
/// It is *present* until a goodbye from either side, and has *left* once its channel has ended.
final class Member {
    let membership: Membership
    let session: Session
    let channel: Channel
    let sender: Sender
    let alarm: Alarm
    let datagramsUnread = DatagramQueues.DropCount()
    var isPresent = true
    var hasLeft = false
    var isInterruptionReported = false

    var shares = WindowShares()
    var endOfLastFilter: UInt64 = 0
    /// Where the app has taken a message from, if it has sent none since.
    var lastQueueRead: Int?
    /// While its backlog is full: the progress that it must get beyond, by when, and who else would be sent to.
    var stall: (progress: UInt64, deadline: Instant, recipients: [NodeID])?
    /// The caller that waits for our goodbye.
    var leaver: Fanout?
    /// Set while the answer to its goodbye waits for the app.
    var answerGoodbyeAt: Instant?

    init(_ membership: Membership, in session: Session, over channel: Channel, context: Context) {
        self.membership = membership
        self.session = session
        self.channel = channel
        sender = Sender(channel: channel, losses: session.losses)
        alarm = Alarm(context.deadlines)
    }

    var peer: NamedNode { membership.peer }

    var statistics: LinkStatistics {
        let (meter, all) = (channel.meter, [channel] + channel.bulkChannels)
        return LinkStatistics(
            address: channel.listener, roundTrip: meter.roundTrip, bytesSent: meter.sent.bytes,
            bytesReceived: meter.received.bytes, sendRate: meter.sent.bytesPerSecond,
            receiveRate: meter.received.bytesPerSecond,
            bytesQueued: all.map(\.queuedBytes).reduce(sender.queuedBytes, +),
            bytesInFlight: all.map(\.bytesInFlight).reduce(0, +), messagesUnconfirmed: sender.unsettledCount,
            reconnections: meter.reconnections, datagramsSent: meter.datagramsSent, datagramsLost: meter.datagramsLost,
            datagramsDropped: meter.datagramsDropped, datagramsReceived: meter.datagramsReceived,
            datagramsUnread: datagramsUnread.value)
    }
}

/// How one member's link is doing. The public `MemberStatistics` says what each figure means.
package struct LinkStatistics: Hashable, Sendable {
    package let address: Address
    package let roundTrip: Duration?
    package let bytesSent, bytesReceived, sendRate, receiveRate: Int
    package let bytesQueued, bytesInFlight, messagesUnconfirmed, reconnections: Int
    package let datagramsSent, datagramsLost, datagramsDropped, datagramsReceived, datagramsUnread: Int
}
