// What the core keeps for each connection, attempt, link and session. They refer to each other, hence classes; whoever
// ends one clears its references.

final class Connection {
    /// Only `linked` takes sequenced frames, so nothing that comes before consent has a place for a payload.
    enum Phase {
        /// Before the TLS handshake has ended.
        case securing
        case greeting(key: KeyID)
        /// We listen, and the peer has not said what it wants.
        case awaitingRequest(provenKey: [UInt8]?)
        case proving(Offer, key: [UInt8])
        case inviting(Offer, LinkID)
        case awaitingIntroduction(Request)
        case deciding(Request, QuestionID)
        case agreed(Candidate)
        /// Both have said `resume`, and the connection is not numbered yet.
        case resuming(Link)
        /// Sequenced frames may come once the peer has said where its replay starts.
        case linked(Link, isReplayKnown: Bool)
        case probing(ping: (number: UInt64, sentAt: Instant)?)
        case answeringPings
        case pairing(Pairing)
        case closing
    }

    let id: ConnectionID
    let address: Address
    var phase = Phase.securing
    var deadline: Instant?
    var reader = FrameReader()
    /// Unsequenced frames, which go out ahead of the link's.
    var control: [UInt8] = []
    var exporter: [UInt8] = []
    var greeting: Greeting?
    var datagrams: DatagramLane?
    /// Set from the dial until the request has its answer.
    var attempt: Attempt?
    /// A caller that waits on this connection, other than through `attempt`.
    var operation: OperationID?
    var isMarkedForWriting = false
    var isFinished = false

    var isOutgoing: Bool { id > 0 }

    init(id: ConnectionID, address: Address) {
        self.id = id
        self.address = address
    }
}

/// What a proven peer said of itself.
struct Greeting {
    let peer: NamedNode
    let service: String
    /// The host of this connection, with the port that the peer listens on.
    let listener: Address
}

/// An invitation that we send.
struct Offer {
    let session: Session
    var context: [UInt8] = []
    /// Set when the session dials by itself.
    var prospect: NodeID?
    var introducedTo: SessionID?
}

/// An invitation that we received.
struct Request {
    let invite: Frame.Invite
    let provenKey: [UInt8]?
    let deadline: Instant
}

/// An accepted invitation that is not a link yet.
final class Candidate {
    let session: Session
    let link: LinkID
    let remoteSession: SessionID
    let isMesh: Bool
    var lastCheck: QuestionID?
    var hasSentReady = false
    var peerReady: Frame.Ready?

    init(session: Session, link: LinkID, remoteSession: SessionID, isMesh: Bool) {
        self.session = session
        self.link = link
        self.remoteSession = remoteSession
        self.isMesh = isMesh
    }
}

/// One try at reaching a peer and getting an answer, over as many connections as it has addresses.
final class Attempt {
    enum Goal {
        case invite(Offer)
        case resume(Link)
        case probe
        case pair
    }

    let serial: Int
    let goal: Goal
    let target: Target
    let service: String
    let operation: OperationID?
    let startedAt: Instant
    var deadline: Instant?
    var race: AddressRace
    var wasAnswered = false
    var winner: ConnectionID?
    /// Whom the app meant, and then whom the handshake proved.
    var peer: NamedNode?

    init(
        serial: Int, goal: Goal, target: Target, service: String, operation: OperationID?, now: Instant,
        zones: [String]
    ) {
        self.serial = serial
        self.goal = goal
        self.target = target
        self.service = service
        self.operation = operation
        startedAt = now
        race = AddressRace(target.addresses.flatMap { $0.scoped(to: zones) }, now: now)
    }

    var offer: Offer? { if case .invite(let offer) = goal { offer } else { nil } }
    /// The key that we mean, or else the one that has answered.
    var key: KeyID? { target.key ?? peer?.id.key }
    var link: Link? { if case .resume(let link) = goal { link } else { nil } }
}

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
    /// Set while we are ending the link.
    var farewell: Farewell?

    var outbox = Outbox()
    var inbox = Inbox()
    var acknowledgeAt: Instant?
    var blockedSends: [(payload: Payload, waiter: Fanout)] = []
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
    /// The members that this peer has been told of, with their `introductionSerial` then.
    var introduced: [NodeID: Int] = [:]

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

    var isMember: Bool { farewell == nil }
    var addresses: [Address] { parent?.addresses ?? [listener] + toldAddresses }
}

/// One operation that waits on several links, each of which proceeds by itself.
final class Fanout {
    let operation: OperationID
    let deadline: Instant?
    /// Starts at one, for the code that sets it up.
    var outstanding = 1
    var missed: [Failure] = []

    init(operation: OperationID, deadline: Instant?) {
        self.operation = operation
        self.deadline = deadline
    }
}

final class Session {
    enum Shun {
        /// We do not dial it by ourselves any more.
        case leftAlone
        /// The app said no, so it is not asked again either when that peer dials by itself.
        case declined
    }

    let id: SessionID
    let settings: SessionSettings
    var links = OrderedTable<NodeID, Link>()
    var events = EventQueue()
    var isOpen = true
    var isDiscarded = false
    var prospects = OrderedTable<NodeID, Prospect>()
    /// Set while the session invites whom it finds.
    var nearby: (service: String, sightings: [Sighting])?
    var shunned = OrderedTable<NodeID, Shun>()
    /// Devices that the app has said no to. An introduction does not get them in unasked.
    var declined = OrderedTable<KeyID, Bool>()
    /// Removed devices. They stay out until we invite them.
    var barred: Set<KeyID> = []
    /// Members that left with messages unconfirmed, until a wait for confirmation has reported them.
    var unreportedLosses = OrderedTable<NodeID, Failure>()
    /// Streams that wait for the app, with an entry for each kind that it takes.
    var arrivals: [StreamKind: [Stream]] = [:]
    var requestKinds: Set<String> = []
    var datagrams = Queue<(payload: Payload, sender: NamedNode)>()
    var datagramBytes = 0
    var introduceAt: Instant?
    var lastIntroducedAt: Instant?

    init(id: SessionID, settings: SessionSettings) {
        self.id = id
        self.settings = settings
    }

    var groupKey: [UInt8]? { if case .groupKey(let key) = settings.policy { key } else { nil } }
    var members: [Link] { links.values.filter(\.isMember) }

    /// Whether the app wants to be asked about this device even when a member introduces it.
    func asksAboutIntroduced(_ key: KeyID) -> Bool {
        guard case .asking(let includingIntroduced) = settings.policy else { return false }
        return includingIntroduced || declined[key] != nil
    }

    func member(_ node: NodeID) -> Link? { links[node].flatMap { $0.isMember ? $0 : nil } }
}

/// An ended link, kept for a peer that may have missed the goodbye.
struct EndedLink {
    let peer: NodeID
    let goodbye: Frame
    let until: Instant
}
