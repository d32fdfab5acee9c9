/// Finds a member that reaches a peer: asks a few over their links, and picks the shortest way.
final class RelaySearches {
    typealias Way = (relay: Channel, hops: Int)

    private final class Search {
        let connection: Connection
        let alarm: Alarm
        var unanswered: [Channel]
        var ways: [Way] = []
        /// Whether the member that has relayed to the peer says that it has it no more.
        var isGone = false

        init(for connection: Connection, asking members: [Channel], alarm: Alarm) {
            (self.connection, unanswered, self.alarm) = (connection, members, alarm)
        }
    }

    private let context: Context
    private let channels: Channels
    private let conclude: (Result<Way, TransportFault>, Connection) -> Void
    /// By the number of their connection, which is also the ID in their frames.
    private var searches = OrderedTable<UInt32, Search>()
    private var nextOther = 0

    init(_ context: Context, channels: Channels, conclude: @escaping (Result<Way, TransportFault>, Connection) -> Void)
    {
        self.context = context
        self.channels = channels
        self.conclude = conclude
    }

    func start(for connection: Connection) {
        guard let peer = connection.soughtNode, let session = connection.address.detour?.session else { return }
        let id = UInt32(truncatingIfNeeded: connection.id.number)
        // The only way to or from a guest leads through its host.
        let host = context.me.host?.key ?? connection.intent?.host?.key
        let members = candidates(for: peer, in: session, withKey: host)
        let search = Search(for: connection, asking: members, alarm: Alarm(context.deadlines))
        search.alarm.ring = { [unowned self] in end(id) }
        search.alarm.after(Timing.silence)
        searches[id] = search
        for member in members { member.post(.seek(id: id, peer)) }
        if members.isEmpty { end(id) }
    }

    func cancel(_ id: ConnectionID) { if id.isOutgoing { _ = remove(UInt32(truncatingIfNeeded: id.number)) } }

    func receive(_ reach: Frame.Reach, answering id: UInt32, from member: Channel) {
        guard let search = searches[id], let index = search.unanswered.firstIndex(where: { $0 === member }) else {
            return
        }
        search.unanswered.remove(at: index)
        if reach == .noSuchMember, let session = member.relayRole?.session {
            let link = channels.relays(in: session).first { $0.peer.id == search.connection.soughtNode }
            if link?.route.detour?.relay == member.peer { search.isGone = true }
        }
        if case .hops(let hops) = reach, hops <= Limits.hops {
            search.ways.append((member, hops))
            if hops == 2, member.relayRole?.failedAt == nil { return end(id) }
            search.alarm.after(Timing.betterRelay)
        }
        if search.unanswered.isEmpty { end(id) }
    }

    func giveUp(on member: Channel) { for id in searches.keys { receive(.notNow, answering: id, from: member) } }

    /// Asking all would cost a large group n² frames for each peer that has gone.
    private func candidates(for peer: NodeID, in session: SessionID, withKey key: KeyID?) -> [Channel] {
        func rank(_ member: Channel) -> (Int, Int, Int) {
            let isLikely = member.relayRole?.introduced.contains(peer) == true
            return (member.route.hops, member.relayRole?.hasServed == true ? 0 : 1, isLikely ? 0 : 1)
        }
        let usable = channels.relays(in: session).filter {
            $0.isUsableForRelaying && $0.peer.id != peer && $0.route.detour?.relay?.id != peer
                && $0.route.hops < Limits.hops && !$0.peer.isGuest && key ?? $0.peer.id.key == $0.peer.id.key
        }
        let ranked = usable.sorted { rank($0) < rank($1) }
        let rest = Array(ranked.dropFirst(Limits.likelyRelays))
        nextOther += Limits.otherRelays
        return ranked.prefix(Limits.likelyRelays)
            + (0..<min(Limits.otherRelays, rest.count)).map { rest[(nextOther + $0) % rest.count] }
    }

    /// One that has failed comes last, so that a member which promises and carries nothing cannot cut a peer off.
    private func end(_ id: UInt32) {
        guard let search = remove(id) else { return }
        let rank = { (way: Way) in (way.relay.relayRole?.failedAt ?? .zero, way.hops) }
        if let way = search.ways.filter(\.relay.isUsableForRelaying).min(by: { rank($0) < rank($1) }) {
            return conclude(.success(way), search.connection)
        }
        conclude(.failure(search.isGone ? .refused : .unreachable("no member reaches it")), search.connection)
    }

    private func remove(_ id: UInt32) -> Search? {
        defer { searches[id] = nil }
        searches[id]?.alarm.retire()
        return searches[id]
    }
}

extension Channel {
    var isUsableForRelaying: Bool { isOpen && !isInterrupted && isKeepingUp }
}

extension Connection {
    /// With an instance of zero if any run of the device will do.
    var soughtNode: NodeID? { intent?.key.map { NodeID(key: $0, instance: intent?.instance ?? .zero) } }
}
