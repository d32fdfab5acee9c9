/// The node's channels, by link, by peer and by connection. It is the one place where a channel ends.
final class ChannelTable {
    /// An ended link, kept for a peer that may have missed the goodbye.
    private struct Ended {
        let peer: NodeID
        let goodbye: Frame
        let until: Instant
    }

    private let context: Context
    private let connections: Connections
    private let dialler: Dialler
    private let streams: Streams
    private let datagrams: Datagrams
    private let emit: (Channel, ChannelEvent) -> Void
    private var byLink = OrderedTable<LinkID, Channel>()
    private var byKey: [KeyID: [Channel]] = [:]
    private var relays: [SessionID: [Channel]] = [:]
    /// For connections that are `linked` or `resuming`.
    private var byConnection = OrderedTable<ConnectionID, Channel>()
    private var ended = OrderedTable<LinkID, Ended>()

    init(
        _ context: Context, connections: Connections, dialler: Dialler, streams: Streams, datagrams: Datagrams,
        emit: @escaping (Channel, ChannelEvent) -> Void
    ) {
        self.context = context
        self.connections = connections
        self.dialler = dialler
        self.streams = streams
        self.datagrams = datagrams
        self.emit = emit
    }

    var all: [Channel] { byLink.values }
    subscript(link: LinkID) -> Channel? { byLink[link] }
    subscript(connection: ConnectionID) -> Channel? { byConnection[connection] }
    func channels(with key: KeyID) -> [Channel] { byKey[key] ?? [] }

    /// The links that may relay for each other.
    func relays(in session: SessionID) -> [Channel] { relays[session] ?? [] }

    func add(_ channel: Channel) {
        if let session = channel.relayRole?.session { relays[session, default: []].append(channel) }
        byLink[channel.id] = channel
        byKey[channel.peer.id.key, default: []].append(channel)
    }

    /// The goodbye of a link that has ended within its grace period.
    func goodbye(of link: LinkID, for peer: NodeID) -> Frame? {
        ended[link].flatMap { $0.peer == peer && $0.until > context.now ? $0.goodbye : nil }
    }

    // MARK: Connections

    func beginResuming(_ channel: Channel, on connection: Connection) {
        connection.enter(.resuming)
        channel.route.resuming.append(connection)
        byConnection[connection.id] = channel
    }

    /// Makes this the connection that carries the channel, and closes the one that did.
    func attach(_ connection: Connection, to channel: Channel) {
        let route = channel.route
        if let old = detach(from: channel) { connections.close(old) }
        route.resuming.removeAll { $0 === connection }
        (route.connection, route.attachedAt, route.detour) = (connection, context.now, connection.address.detour)
        route.segmentSize = connection.intent?.segmentSize ?? route.segmentSize
        connection.enter(.linked, for: nil)
        byConnection[connection.id] = channel
        guard channel.parent == nil else { return }
        datagrams.openLane(of: channel, beside: connection)
        channel.meter.restartRoundTrip(at: connection.firstRoundTrip)
    }

    /// Gives the connection that carried the channel, which the caller closes.
    func detach(from channel: Channel) -> Connection? {
        guard let connection = channel.route.connection.take() else { return nil }
        byConnection[connection.id] = nil
        datagrams.closeLane(of: channel)
        return connection
    }

    func stopResuming(_ channel: Channel, on connection: Connection) {
        channel.route.resuming.removeAll { $0 === connection }
        byConnection[connection.id] = nil
    }

    // MARK: Ending

    func end(_ channel: Channel, _ reason: Reason, text: String = "", isOurDoing: Bool) {
        guard channel.ending == nil else { return }
        let (route, key) = (channel.route, channel.peer.id.key)
        let (goodbye, isNeeded) = channel.end(Channel.Goodbye(reason: reason, text: text), isOurDoing: isOurDoing)
        byLink[channel.id] = nil
        byKey[key]?.removeAll { $0 === channel }
        if byKey[key]?.isEmpty == true { byKey[key] = nil }
        if let session = channel.relayRole?.session {
            let rest = relays(in: session).filter { $0 !== channel }
            relays[session] = rest.isEmpty ? nil : rest
        }
        remember(channel, endedWith: goodbye)

        if let connection = detach(from: channel) {
            channel.sendLastVerdicts(on: connection)
            connections.close(connection, after: isNeeded ? goodbye : nil)
        }
        for connection in route.resuming {
            stopResuming(channel, on: connection)
            connections.close(connection, after: goodbye)
        }
        for dial in exchange(&route.dials, with: []) {
            // A winner has just been given the goodbye.
            dialler.finish(dial)
        }
        if let ending = channel.ending {
            cutOffStreams(of: channel, ending.reason, text: ending.text, isOurDoing: ending.isOurDoing)
        }
        if route.interruption.take() != nil { context.signal(.searches) }
        if byLink.isEmpty { context.signal(.connections) }

        guard let parent = channel.parent else { return emit(channel, .ended) }
        channel.dropUnsent()
        if parent.bulk.ours === channel { parent.bulk.ours = nil } else { parent.bulk.theirs = nil }
    }

    /// With those on its bulk channels.
    func cutOffStreams(of channel: Channel, _ reason: Reason, text: String, isOurDoing: Bool) {
        streams.cutOffAll(on: channel, because: reason, text: text)
        for bulk in channel.bulkChannels { end(bulk, reason, text: text, isOurDoing: isOurDoing) }
    }

    /// A device that ends link after link pushes out only its own.
    private func remember(_ channel: Channel, endedWith goodbye: Frame) {
        let own = zip(ended.keys, ended.values).filter { $1.peer.key == channel.peer.id.key }
        if own.count >= Limits.endedLinksOfOneDevice, let (oldest, _) = own.first { ended[oldest] = nil }
        let until = context.now + min(channel.route.patience.gracePeriod, Timing.forever)
        ended[channel.id] = Ended(peer: channel.peer.id, goodbye: goodbye, until: until)
        ended.dropOldest(keeping: Limits.endedLinks)
    }
}
