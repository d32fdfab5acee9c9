/// The lasting relation between two sessions. It outlives the connections that carry it.
final class Link {
    struct Interruption {
        var graceEnds: Instant
        var nextRedial: Instant
        var isReported: Bool
        /// The peer suspended itself, so a closed port is no sign of its death.
        var isPaused = false
        var isPortClosed = false
        /// A run of the same identity that began after this one fell silent.
        var hasSuccessor = false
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

    var connection: Connection?
    var connectionNumber: UInt64 = 0
    /// Where the last connection showed the peer to listen, and where else it says that it does.
    var listener: Address
    var toldAddresses: [Address] = []
    var lastHeard: Instant
    var interruption: Interruption?
    /// While a radio carries it: when to try IP next, and how long to wait after that.
    var move: (at: Instant, backOff: Duration)?
    /// Set while we are ending the link.
    var farewell: Farewell? { didSet { isMember = farewell == nil } }
    private(set) var isMember = true

    var outbox = Outbox()
    var inbox = Inbox()
    var acknowledgeAt: Instant?
    /// While it holds part of the budget for large messages: the `progress` that it must reach, by when.
    var grantTerm: (progress: UInt64, deadline: Instant)?
    /// The app has taken a message, and has sent none since.
    var mayBeAnswered = false
    /// An entry with no payload is a wait for the confirmation of those before it.
    var blockedSends: [(payload: Payload?, waiter: Fanout)] = []
    var confirmations: [(count: UInt64, waiter: Fanout)] = []

    var streams = OrderedTable<UInt64, Stream>()
    var lastStreamHere: UInt64 = 0
    var lastStreamThere: UInt64 = 0
    var openedHere: [StreamKind: Int] = [:]
    /// Streams that the peer opened and our app has not let go of.
    var heldFromPeer: [StreamKind: Int] = [:]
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
        lastHeard = now
    }

    func offer(_ payload: Payload) -> Bool { outbox.offer(payload, streamsWait: !blockedStreams.isEmpty) }

    /// Messages with a receipt that have no room yet. To their sender they are as good as queued.
    var waitingReceipts: Int { blockedSends.count { $0.payload != nil && $0.waiter.awaitsTaking } }
    var unconfirmed: Int { outbox.unconfirmed + waitingReceipts }
    var hasAllArrived: Bool { outbox.hasAllArrived && waitingReceipts == 0 }
    /// Bytes that have crossed. Ours count too, since a grant may wait behind them.
    var progress: UInt64 { inbox.state.received + outbox.acknowledged }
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
    /// Whether a send is through only once the peer's app has taken it.
    let awaitsTaking: Bool
    /// Starts at one, for the code that sets it up.
    var outstanding = 1
    var missed: [Failure] = []

    init(operation: OperationID, deadline: Instant?, awaitsTaking: Bool = false) {
        self.awaitsTaking = awaitsTaking
        self.operation = operation
        self.deadline = deadline
    }
}
