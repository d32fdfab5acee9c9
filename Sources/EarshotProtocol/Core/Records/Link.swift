/// The lasting relation between two sessions. It outlives the connections that carry it.
final class Link {
    struct Interruption {
        var graceEnds: Instant
        var nextRedial: Instant
        var isReported: Bool
        /// The peer suspended itself, so a closed port is no sign of its death.
        var isPaused = false
        var isPortClosed = false
        var checkedInstances: [RandomID] = []
    }

    struct Farewell {
        let reason: Reason
        let text: String
        let deadline: Instant
        let waiter: Fanout
        var isSent = false
    }

    let id: LinkID
    let session: Session
    let peer: NamedNode
    let remoteSession: SessionID
    let service: String
    let isMesh: Bool
    let weDialledFirst: Bool
    /// Those that both sides have.
    let additions: Additions
    var hasEnded = false

    var connection: Connection?
    var connectionNumber: UInt64 = 0
    /// Where the last connection showed the peer to listen, and where else it says that it does.
    var listener: Address
    var toldAddresses: [Address] = []
    var lastHeard: Instant
    var interruption: Interruption?
    /// A run of the same identity that began after this one was last heard.
    var successor: Greeting?
    var attachedAt: Instant
    /// What redials ask of TCP, once a silence has suggested a path that drops large packets.
    var segmentSize: Int?
    /// While bytes of ours are unacknowledged: the position that the peer has stood at, and since when.
    var standstill: (position: UInt64, since: Instant)?
    /// While a radio carries it: when to try IP next, and how long to wait after that.
    var move: (at: Instant, backOff: Duration)?
    /// Set while we are ending the link.
    var farewell: Farewell? { didSet { isMember = farewell == nil } }
    private(set) var isMember = true

    var outbox = Outbox()
    var inbox: Inbox
    var shares = WindowShares()
    var endOfLastFilter: UInt64 = 0
    var acknowledgeAt: Instant?
    /// While it holds part of the budget for large messages: the `progress` that it must reach, by when.
    var grantTerm: (progress: UInt64, deadline: Instant)?
    /// Where the app has taken a message from, if it has sent none since.
    var lastQueueRead: Int?
    var sendQueue = SendQueue()
    /// The entry of the send queue that any reservation is for.
    var lastOffered = 0
    /// How much of the send queue its senders need not wait for.
    var backlog = 0
    /// While its backlog is full: the `sendingProgress` that it must get beyond, by when, and who else would be sent to.
    var stall: (progress: UInt64, deadline: Instant, recipients: [NodeID])?
    var confirmations = Confirmations()
    let loss: Loss
    var refusedCount = 0

    var streams = OrderedTable<UInt64, Stream>()
    var lastStreamHere: UInt64 = 0
    var lastStreamThere: UInt64 = 0
    var openedHere: [StreamKind: Int] = [:]
    /// Streams that the peer opened and our app has not let go of.
    var heldFromPeer: [StreamKind: Int] = [:]
    /// The bytes of those that are requests, and when those that are unfinished will have been silent too long.
    var requestBytes = 0
    var requestDeadline: Instant?
    var blockedStreams: [StreamHandle] = []
    var isOpeningBlocked = false

    /// Set on a bulk link, which is no member and causes no events.
    var parent: Link?
    var ourBulk: Link?
    var theirBulk: Link?

    /// Changes whenever the other members need to hear of this one again.
    var introductionSerial = 0
    /// The nodes that this peer has introduced to us.
    var vouchesFor: Set<NodeID> = []
    /// The members that this peer has been told of, and the latest change that it knows.
    var introduced: Set<NodeID> = []
    var toldThroughSerial = 0

    init(_ candidate: Candidate, greeting: Greeting, weDialled: Bool, now: Instant) {
        id = candidate.link
        session = candidate.session
        remoteSession = candidate.remoteSession
        isMesh = candidate.isMesh
        peer = greeting.peer
        service = greeting.service
        listener = greeting.listener
        weDialledFirst = weDialled
        additions = greeting.additions
        inbox = Inbox(additions: additions)
        loss = Loss(to: peer)
        (lastHeard, attachedAt) = (now, now)
    }

    func offer(_ payload: Payload) -> Bool { outbox.offer(payload, streamsWait: !blockedStreams.isEmpty) }

    /// Messages that the peer has neither confirmed nor refused, those that have no room yet too.
    var unsettled: Int { outbox.unconfirmed + sendQueue.queuedCount }
    var hasAllArrived: Bool { outbox.hasAllArrived && sendQueue.queuedCount == 0 }
    /// Grows while the peer takes our bytes or our messages.
    var sendingProgress: UInt64 { outbox.acknowledged + outbox.settled.count }
    /// Where the peer would listen if it had moved to its successor's host. A namesake is needed, since two machines
    /// may share a copied identity.
    var listenerBesideSuccessor: Address? {
        guard let successor, successor.peer.name == peer.name, !successor.listener.isRadio, !listener.isRadio else {
            return nil
        }
        return Address(host: successor.listener.host, port: listener.port)
    }
    /// Bytes that have crossed. Ours count too, since a grant may wait behind them.
    var progress: UInt64 { inbox.received + outbox.acknowledged }
    var isOnRadio: Bool { connection?.address.isRadio == true }
    var addresses: [Address] { parent?.addresses ?? [listener] + toldAddresses }
}

/// An ended link, kept for a peer that may have missed the goodbye.
struct EndedLink {
    let peer: NodeID
    let goodbye: Frame
    let until: Instant
}

/// One operation that waits on several links, each of which proceeds by itself.
final class Fanout {
    let operation: OperationID
    let deadline: Instant?
    /// Starts at one, for the code that sets it up.
    var outstanding = 1
    var missed: [Failure] = []
    /// The losses that `missed` tells of. They count as reported once the app has that outcome.
    var reported: [Loss.Part] = []

    init(operation: OperationID, deadline: Instant?) {
        self.operation = operation
        self.deadline = deadline
    }

    func willReport(_ part: Loss.Part) {
        guard let last = reported.last, last.loss === part.loss, last.places.upperBound == part.places.lowerBound else {
            return reported.append(part)
        }
        reported[reported.count - 1] = Loss.Part(
            loss: part.loss, places: last.places.lowerBound..<part.places.upperBound)
    }
}
