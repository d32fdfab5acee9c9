/// The way to a channel's peer: the connection that carries it now, and what is known for finding the next.
final class Route {
    /// Set while the peer is not heard.
    struct Interruption {
        let since: Instant
        var graceEnds: Instant
        var nextRedial: Instant
        /// The peer suspended itself, so a closed port is no sign of its death.
        var isPaused = false
        var isPortClosed = false
        /// Other runs of its key that have been dialled, to see whether one is its successor.
        var checkedInstances: [RandomID] = []
    }

    let service: String
    let patience: Channel.Patience
    /// The side that did so redials first, so that redials seldom cross.
    let weDialledFirst: Bool

    var connection: Connection?
    /// The chooser counts a link's connections. A higher number always wins.
    var connectionNumber: UInt64 = 0
    /// Sequenced frames may come once the peer has said where its replay starts.
    var isReplayKnown = true
    var attachedAt: Instant
    var lastHeard: Instant
    /// Seals the packets that travel beside the connection.
    var lane: DatagramLane?

    /// Where the last connection showed the peer to listen, and where else it says that it does.
    var listener: Address
    var toldAddresses: [Address] = []
    /// Set if a relay carries the connection, or carried the last.
    var detour: Detour?
    var interruption: Interruption?
    var dials: [Dial] = []
    /// Connections on which `resume` has been said, and that have no number yet.
    var resuming: [Connection] = []
    /// A run of the same identity that began after this one was last heard.
    var successor: Greeting?
    /// What redials ask of TCP, once a silence has suggested a path that drops large packets.
    var segmentSize: Int?
    /// While bytes of ours are unacknowledged: the position that the peer has stood at, and since when.
    var standstill: (position: UInt64, since: Instant)?
    /// While there is a better carrier: when to try that next, and how long to wait afterwards.
    var move: (at: Instant, backOff: Duration)?

    init(service: String, listener: Address, weDialledFirst: Bool, patience: Channel.Patience, now: Instant) {
        self.service = service
        self.listener = listener
        self.weDialledFirst = weDialledFirst
        self.patience = patience
        (attachedAt, lastHeard) = (now, now)
    }

    var redialHandicap: Duration { weDialledFirst ? .zero : Timing.redialHandicap }
    var hops: Int { detour?.hops ?? 1 }
    var couldBeBetter: Bool { connection.map { $0.address.carrier > .best } ?? false }

    /// Where the peer would listen if it had moved to its successor's host. A namesake is needed, since two machines
    /// may share a copied identity.
    func listenerBesideSuccessor(of peer: NamedNode) -> Address? {
        guard let successor, successor.peer.name == peer.name, successor.listener.carrier.sharesHosts,
            successor.listener.carrier == listener.carrier
        else { return nil }
        return Address(host: successor.listener.host, port: listener.port)
    }
}

/// A link's part in relaying. Only the links of one mesh relay for each other.
struct RelayRole {
    let session: SessionID
    /// Whom the peer has introduced, and so is likely to reach.
    var introduced: Set<NodeID> = []
    /// How the last tunnel through the peer has gone.
    var hasServed = false
    var failedAt: Instant?
}
