import EarshotProtocol

/// What happens in a session. For each peer, `joined` comes before its first message and `left` after its last.
///
/// The events do not wait for a loop over one kind. What such a loop leaves unread comes here when it ends, so that it is
/// not lost, even if its sender's `left` has been read by then.
@nonexhaustive
public enum SessionEvent: Sendable {
    case joined(Peer)
    case message(ReceivedMessage)
    /// The member has gone quiet. It stays a member, and what is sent to it is kept.
    case interrupted(Peer)
    case resumed(Peer)
    indirect case left(Peer, Departure)
    /// The session tried by itself to join a peer that was introduced or found, and failed. Each cause comes once.
    indirect case couldNotJoin(Peer, EarshotError)
    /// So many events were dropped, since thousands were unread. All were about visits and interruptions that are over.
    case skipped(Int)

    init(_ event: CoreEvent) {
        switch event {
        case .joined(let peer): self = .joined(Peer(peer))
        case .message(let payload, let sender): self = .message(ReceivedMessage(sender: Peer(sender), payload: payload))
        case .interrupted(let peer): self = .interrupted(Peer(peer))
        case .resumed(let peer): self = .resumed(Peer(peer))
        case .left(let peer, let departure): self = .left(Peer(peer), Departure(departure))
        case .couldNotJoin(let peer, let failure): self = .couldNotJoin(Peer(peer), EarshotError(failure))
        case .skipped(let count): self = .skipped(count)
        }
    }
}

/// Why a member is one no longer.
public struct Departure: Hashable, Sendable {
    /// How the link ended.
    @nonexhaustive
    public enum Cause: String, Hashable, Sendable {
        /// One side left its session.
        case left
        /// One side removed the other.
        case removed
        /// One side admits paired devices only, and has forgotten the other.
        case forgotten
        /// It did not come back within the grace period.
        case lost
        /// Its process ended without a goodbye, and has been started again.
        case restarted
        /// One side keeps one member for each device, and a later run has joined it.
        case replaced
        /// One side broke the protocol.
        case protocolViolation
        /// Any other cause, such as one that only a later version knows. ``Departure/reason`` may tell more.
        case other
    }

    /// How the link ended.
    public let cause: Cause
    /// Whether this side ended the link.
    public let isLocal: Bool
    /// The words given with the goodbye. They may be a peer's: escape them before they reach a terminal.
    public let reason: String
    /// How many of the messages sent to it were refused or not confirmed. It may have got none, some or all of them.
    public let unconfirmedCount: Int

    init(_ departure: EarshotProtocol.Departure) {
        switch departure.reason {
        case .removed: cause = .removed
        case .notPaired: cause = .forgotten
        case .lost: cause = .lost
        case .restarted: cause = .restarted
        case .replaced: cause = .replaced
        case .protocolViolation: cause = .protocolViolation
        case .left: cause = .left
        default: cause = .other
        }
        isLocal = departure.isOurDoing
        reason = departure.text
        unconfirmedCount = departure.unconfirmed
    }
}
