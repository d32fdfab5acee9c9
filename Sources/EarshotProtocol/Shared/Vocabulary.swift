/// Whom a session lets in without the app having chosen them.
package enum Policy: Equatable, Sendable {
    case anyone
    case paired
    case groupKey([UInt8])
    case asking(includingIntroduced: Bool)
    /// Only those whom the app invites or accepts.
    case invited
    /// Those, and whom any member introduces.
    case invitedOrIntroduced
}

/// What a session does about its own guests, and about those of another member.
package enum GuestPolicy: Equatable, Sendable {
    case refuse, ask, admit
}

/// What the app has chosen for a session.
package struct SessionSettings: Sendable {
    package var policy: Policy
    package var service: String
    /// Whether paired devices get in with no question.
    package var admitsPaired: Bool
    package var purpose = ""
    package var isMesh = true
    package var memberLimit = 64
    package var gracePeriod = Duration.seconds(180)
    package var closedPortGracePeriod: Duration?
    package var drainTime = Duration.seconds(5)
    /// Bytes kept for a member that falls behind the others. With none, a send to all waits for the slowest.
    package var backlog = 0
    /// Whether the latest run of a device takes the place of its others.
    package var hasOneMemberPerDevice = false
    /// Whether admission pauses before `joined` for a last question to the app.
    package var checksMembers = false
    /// Nil follows the policy.
    package var guests: GuestPolicy?

    package init(policy: Policy, service: String) {
        self.policy = policy
        admitsPaired = policy == .paired
        self.service = service
    }
}

/// A decision that is the app's.
package struct Decision: Equatable, Sendable {
    package enum Kind: Equatable, Sendable {
        case invitation
        case introduction(by: NamedNode)
        /// Whether to invite a peer that discovery found.
        case nearby
        case lastCheck
        case ownGuest(isReturning: Bool)
        /// About all guests of a member. The decision's peer is the first of them.
        case guests(of: NamedNode)
    }

    package let id: DecisionID
    package let kind: Kind
    package let peer: NamedNode
    /// Nil for an invitation that no session takes by itself.
    package let session: SessionID?
    package let service: String
    package let purpose: String
    package let context: [UInt8]
    package let deadline: Instant
}

/// How a session stands with a peer.
package enum PeerState: Equatable, Sendable {
    case connecting
    case connected
    case interrupted
    case unreachable
}

/// What a dial needs besides its address.
package struct DialDetails: Sendable {
    /// The only key that may answer, if one is meant.
    package let key: KeyID?
    /// The largest TCP segment to use, if the path may drop full ones.
    package let segmentSize: Int?
}

/// What the core wants of the transport, apart from writing.
package enum Command: Equatable, Sendable {
    case dial(ConnectionID, Address)
    /// Send what is pending and then the end of the stream. Keep reading.
    case finish(ConnectionID)
    case close(ConnectionID)
    case sendPacket([UInt8], to: Address)
}

/// What happens on a tunnel, which is to a relayed connection what a socket is to a direct one.
package enum TunnelEvent: Equatable, Sendable {
    /// One that we have dialled can be written to. Only this key may answer.
    case opened(to: KeyID)
    case accepted
    case received([UInt8])
    case closed(TransportFault?)
}

/// Something that a caller may be waiting on, and that may have changed.
package enum Topic: Hashable, Sendable {
    case events(SessionID)
    case roster(SessionID)
    /// A member has told of its own members.
    case introductions(SessionID)
    case operation(OperationID)
    case stream(StreamHandle)
    /// Streams or offers have come.
    case arrivals(SessionID)
    case datagrams(SessionID)
    /// A stream that had to wait for a place may be opened now, or never.
    case streamPlaces
    case requests
    case decisions
    case connections
    case searches
    case contacts
    case descriptions
    /// The process was frozen or the system slept.
    case stall
}

/// How an operation ended.
package enum Outcome: Equatable, Sendable {
    case done
    case joined(NamedNode)
    case probing(ConnectionID, NamedNode, Address)
    case roundTrip(Duration)
    /// The pairing goes on as the operation `rest`.
    case digits(String, NamedNode, rest: OperationID)
    case paired(Contact)
    case failed(Failure)
    /// Some recipients were served, perhaps, and these were not.
    case missed([Failure])
}

/// A stream that a peer has opened.
package struct IncomingStream: Sendable {
    package let handle: StreamHandle
    package let peer: NamedNode
    package let name: String
    package let header: [UInt8]
}

/// Whether a message that has a receipt was queued.
package enum Queueing {
    case queued(OperationID)
    case refused([Failure])
}
