import EarshotProtocol

/// How the link with one member is doing. Counts run from its joining, and include its streams and files.
public struct MemberStatistics: Hashable, Sendable {
    private let raw: LinkStatistics

    init(_ raw: LinkStatistics) { self.raw = raw }

    /// What carries the link, or did before it was interrupted.
    public var path: LinkPath { Address(raw.address).path }
    /// Where the member was last reached. Nil if that was through a relay.
    public var address: Address? { relay == nil ? Address(raw.address) : nil }
    /// The member that relays the link, if one does.
    public var relay: Peer? { raw.address.detour?.relay.map(Peer.init) }
    /// The latest measurement, which waits behind our data as a message would. There is one with each heartbeat, or only
    /// for each new connection if the member runs Earshot 0.1.
    public var roundTrip: Duration? { raw.roundTrip }
    /// How often a new connection has taken the link over.
    public var reconnections: Int { raw.reconnections }

    /// Bytes that are known to have arrived there, and those of datagrams.
    public var bytesSent: Int { raw.bytesSent }
    /// Bytes that have arrived here.
    public var bytesReceived: Int { raw.bytesReceived }
    /// Bytes a second, between the last two heartbeats, which are 1.5 s apart.
    public var sendRate: Int { raw.sendRate }
    /// As ``sendRate``, in the other direction.
    public var receiveRate: Int { raw.receiveRate }

    /// Bytes that wait here, for the member's app to make room or for the network.
    public var bytesQueued: Int { raw.bytesQueued }
    /// Bytes that have gone to the network, and that the member's node has not yet confirmed.
    public var bytesInFlight: Int { raw.bytesInFlight }
    /// Messages that its app has neither confirmed nor refused, wherever they are.
    public var messagesUnconfirmed: Int { raw.messagesUnconfirmed }

    /// Datagrams that have left for it.
    public var datagramsSent: Int { raw.datagramsSent }
    /// Those of them that it has found missing. It tells within two heartbeats, unless it runs Earshot 0.1.
    public var datagramsLost: Int { raw.datagramsLost }
    /// Datagrams that never left, since the link was interrupted or backed up.
    public var datagramsDropped: Int { raw.datagramsDropped }
    /// Datagrams that have come from it.
    public var datagramsReceived: Int { raw.datagramsReceived }
    /// Those of them that newer ones pushed out before this app read them.
    public var datagramsUnread: Int { raw.datagramsUnread }
}

extension Session {
    /// A snapshot, which is cheap enough to take for every frame of a display. Nil for a peer that is no member.
    public func statistics(of member: Peer) -> MemberStatistics? {
        engine.update { $0.core.statistics(of: member.node.id, in: id) }.map(MemberStatistics.init)
    }
}
