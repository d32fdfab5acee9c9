/// One mutual TLS stream, and how far it has got. The records of this folder refer to each other, hence classes; whoever
/// ends one clears its references.
final class Connection {
    /// Only `linked` takes sequenced frames, so nothing that comes before consent has a place for a payload. Large cases
    /// are indirect, since each frame copies the phase.
    enum Phase {
        /// Before the TLS handshake has ended.
        case securing
        indirect case greeting(key: KeyID)
        /// We listen, and the peer has not said what it wants.
        case awaitingRequest(provenKey: [UInt8]?)
        indirect case proving(Offer, key: [UInt8])
        indirect case inviting(Offer, LinkID)
        indirect case awaitingIntroduction(Request)
        indirect case deciding(Request, QuestionID)
        case agreed(Candidate)
        /// We ask whether the peer made the link whose `join` never came.
        indirect case rejoining(LinkID)
        /// Both have said `resume`, and the connection is not numbered yet.
        case resuming(Link)
        /// Sequenced frames may come once the peer has said where its replay starts.
        case linked(Link, isReplayKnown: Bool)
        indirect case probing(ping: (number: UInt64, sentAt: Instant)?)
        case answeringPings
        case awaitingDescription
        indirect case pairing(Pairing)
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
    var framesSkipped = 0
    var isMarkedForWriting = false
    var isFinished = false
    /// Set on a dial that asks TCP for small segments.
    var segmentSize: Int?
    /// When the handshake will have taken long enough to suspect the path.
    var stallsAt: Instant?
    /// The socket has gone. The record stays for a joining that the peer may have finished.
    var isCut = false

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
    /// Those that both sides have.
    var additions: Additions = []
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
    /// Once its connection is cut: when to ask the peer next what became of it.
    var nextTry: Instant?

    init(session: Session, link: LinkID, remoteSession: SessionID, isMesh: Bool) {
        self.session = session
        self.link = link
        self.remoteSession = remoteSession
        self.isMesh = isMesh
    }
}
