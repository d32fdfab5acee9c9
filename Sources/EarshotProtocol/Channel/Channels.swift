/// The Channel part: gives each link ordered bytes, credit and streams, across connections. It knows no session.
///
/// It takes the frames of the stages `resuming` and `linked`.
final class Channels {
    let streams: Streams
    let datagrams: Datagrams

    private let context: Context
    private let connections: Connections
    private let table: ChannelTable
    private let redialler: Redialler
    private let resumption: Resumption
    private let emit: (Channel, ChannelEvent) -> Void
    /// All channels beat together, so a large group costs one wake-up and not one for each member.
    private let heartbeat: Alarm

    init(
        _ context: Context, connections: Connections, dialler: Dialler, emit: @escaping (Channel, ChannelEvent) -> Void
    ) {
        self.context = context
        self.connections = connections
        self.emit = emit
        (streams, datagrams) = (Streams(context), Datagrams(context))
        table = ChannelTable(
            context, connections: connections, dialler: dialler, streams: streams, datagrams: datagrams, emit: emit)
        redialler = Redialler(context, dialler: dialler, table: table, emit: emit)
        resumption = Resumption(
            context, connections: connections, dialler: dialler, table: table, redialler: redialler, emit: emit)
        heartbeat = Alarm(context.deadlines)
        heartbeat.ring = { [unowned self] in beat() }
    }

    var all: [Channel] { table.all }
    subscript(link: LinkID) -> Channel? { table[link] }
    subscript(connection: ConnectionID) -> Channel? { table[connection] }

    /// The links that may relay for each other.
    func relays(in session: SessionID) -> [Channel] { table.relays(in: session) }

    /// Not counting bulk links.
    func links(with peer: NodeID) -> [LinkID] {
        table.channels(with: peer.key).filter { $0.peer.id == peer && $0.parent == nil }.map(\.id)
    }

    /// The services under which interrupted peers may turn up at a new address.
    var searchedServices: [String] {
        all.filter { $0.isInterrupted && $0.parent == nil && !$0.peer.isGuest }.map(\.route.service).uniqued()
    }

    // MARK: Beginning and ending

    /// With no connection, the peer is about to resume it. Links that are opened with the same `mesh` relay for each other.
    func open(
        _ link: LinkID, with greeting: Greeting, at addresses: [Address], over connection: Connection?, weDialled: Bool,
        patience: Channel.Patience, mesh: SessionID? = nil
    ) -> Channel {
        let route = Route(
            service: greeting.service, listener: greeting.listener, weDialledFirst: weDialled, patience: patience,
            now: context.now)
        (route.toldAddresses, route.detour) = (addresses, greeting.listener.detour)
        let channel = Channel(
            id: link, peer: greeting.peer, additions: greeting.additions, route: route, parent: nil, context: context)
        let isBetweenOwnGuests = context.me.isGuest && context.me.host == greeting.peer.host
        if let mesh, greeting.additions.contains(.relays), !isBetweenOwnGuests {
            channel.relayRole = RelayRole(session: mesh)
        }
        add(channel)
        if let connection { table.attach(connection, to: channel) }
        redialler.considerMoving(channel)
        heartbeat.after(Timing.heartbeat)
        return channel
    }

    /// Files and tunnels travel on a channel of their own, so that messages never queue behind them. Each side makes its
    /// own, for what it opens.
    func bulkChannel(of parent: Channel) -> Channel {
        if let bulk = parent.bulk.ours { return bulk }
        let bulk = addBulkChannel(context.crypto.randomID(), to: parent)
        parent.bulk.ours = bulk
        parent.post(.bulk(link: bulk.id))
        return bulk
    }

    /// It begins as if interrupted. Dialling it, resuming it and noticing its silence are then as for any channel.
    private func addBulkChannel(_ link: LinkID, to parent: Channel) -> Channel {
        let way = parent.route
        let route = Route(
            service: way.service, listener: way.listener, weDialledFirst: way.weDialledFirst, patience: way.patience,
            now: context.now)
        route.segmentSize = way.segmentSize
        let bulk = add(
            Channel(id: link, peer: parent.peer, additions: [], route: route, parent: parent, context: context))
        redialler.interrupt(bulk, because: "it is new")
        // Even with no grace period, it needs time for its first connection.
        route.interruption?.graceEnds = bulk.alarm.after(max(way.patience.gracePeriod, Timing.step))
        return bulk
    }

    @discardableResult
    private func add(_ channel: Channel) -> Channel {
        channel.alarm.ring = { [unowned self] in tick(channel) }
        table.add(channel)
        return channel
    }

    /// The goodbye follows all that is offered. The channel ends when it is answered, or after this time.
    func sayGoodbye(on channel: Channel, _ reason: Reason, text: String, waiting time: Duration) {
        let hasTunnels = channel.bulkChannels.contains { $0.streams.open.values.contains { $0.kind == .tunnel } }
        channel.beginGoodbye(Channel.Goodbye(reason: reason, text: text), waiting: time, isHeld: hasTunnels)
        guard hasTunnels else { return table.cutOffStreams(of: channel, reason, text: text, isOurDoing: true) }
        for each in [channel] + channel.bulkChannels {
            streams.cutOffAll(on: each, because: reason, text: text, sparing: .tunnel)
        }
        emit(channel, .goodbyeHeld)
    }

    func releaseGoodbye(on channel: Channel) {
        guard channel.ending == nil, let said = channel.goodbye?.said else { return }
        channel.releaseGoodbye()
        table.cutOffStreams(of: channel, said.reason, text: said.text, isOurDoing: true)
    }

    /// A goodbye that is under way, from either side, keeps its reason.
    func end(_ channel: Channel, _ reason: Reason, text: String = "", isOurDoing: Bool) {
        table.end(channel, reason, text: text, isOurDoing: isOurDoing)
    }

    // MARK: Time

    private func beat() {
        guard !all.isEmpty, !context.isSuspended else { return }
        heartbeat.after(Timing.heartbeat)
        for channel in all where channel.ending == nil {
            channel.dropSpareMemory()
            if channel.parent == nil { channel.meter.sampleRates(now: context.now) }
            // A peer that we do not hear must not hear us either: it may be the only one of the two that can redial.
            if let connection = channel.route.connection, connection.unsentBytes == 0, !channel.isInterrupted {
                channel.acknowledgeNow()
                if channel.additions.contains(.reports) {
                    connection.send(.report(channel.meter.report(now: context.now)))
                }
            }
            tick(channel)
        }
    }

    private func tick(_ channel: Channel) {
        guard !channel.isOverfull else {
            return end(channel, .protocolViolation, text: "it does not acknowledge what it asks for", isOurDoing: true)
        }
        guard !channel.alarm.isDue(channel.goodbye?.deadline) else { return end(channel, .left, isOurDoing: true) }
        channel.writeIfDue()
        guard !context.isSuspended else { return }
        streams.closeStalledRequests(on: channel)
        redialler.tick(channel)
    }

    // MARK: What the node learns

    func endHolds() { for channel in all { channel.endHold() } }

    /// Tells the peers, and closes every channel's connection.
    func suspend() {
        for channel in all where channel.ending == nil {
            guard channel.peersGoodbye == nil else {
                end(channel, .left, isOurDoing: false)
                continue
            }
            channel.acknowledgeNow()
            if let connection = table.detach(from: channel) { connections.close(connection, after: .pause) }
            redialler.interrupt(channel, because: "this node is suspended")
        }
    }

    func resume() {
        for channel in all {
            channel.route.interruption?.graceEnds = channel.alarm.after(channel.route.patience.gracePeriod)
            channel.route.standstill = nil
            redialler.redialSoon(channel)
        }
        heartbeat.after(Timing.heartbeat)
        context.signal(.searches)
    }

    /// Time has passed without us, which is no fault of the peers'.
    func wokeUp() {
        for route in all.map(\.route) {
            route.standstill = nil
            guard let graceEnds = route.interruption?.graceEnds else { continue }
            route.interruption?.graceEnds = max(graceEnds, context.now + Timing.step)
        }
        if !all.isEmpty { heartbeat.after(.zero) }
    }

    func ownAddressesChanged() {
        for channel in all {
            if channel.parent == nil { channel.post(.addresses(context.addresses)) }
            redialler.redialSoon(channel)
            redialler.considerMoving(channel)
        }
    }

    /// Discovery has news of this device.
    func sighted(_ key: KeyID) {
        for channel in table.channels(with: key) where channel.isInterrupted || channel.route.couldBeBetter {
            redialler.redialSoon(channel)
            redialler.considerMoving(channel)
        }
    }

    func greeted(by greeting: Greeting) { redialler.noticeSuccessor(greeting) }
    func handle(_ event: Dialler.Event, of dial: Dial) { resumption.handle(event, of: dial) }
    func heard(_ channel: Channel) { redialler.heard(channel) }

    func dropped(_ connection: Connection, _ failure: Failure) {
        guard let channel = table[connection.id] else { return }
        if channel.route.connection === connection {
            _ = table.detach(from: channel)
            guard channel.peersGoodbye == nil else { return end(channel, .left, isOurDoing: false) }
            // The peer closes the old connection as it switches, which is no interruption. If it is one, silence tells.
            if channel.route.resuming.isEmpty { redialler.interrupt(channel, because: failure.description) }
        } else {
            table.stopResuming(channel, on: connection)
        }
    }

    // MARK: Frames

    func receiveResume(of link: LinkID, received: UInt64, from peer: NodeID, on connection: Connection)
        throws(Violation)
    {
        try resumption.receiveResume(of: link, received: received, from: peer, on: connection)
    }

    func receive(_ frame: Frame, whileResuming channel: Channel, on connection: Connection) throws(Violation)
        -> Arrival?
    {
        if case .goodbye(let reason, let text, let taken) = frame {
            return receiveGoodbye(Channel.Goodbye(reason: reason, text: text), taken: taken, on: channel)
        }
        try resumption.receive(frame, for: channel, on: connection)
        return nil
    }

    func receive(_ raw: FrameReader.RawFrame, on channel: Channel, over connection: Connection) throws(Violation)
        -> Arrival?
    {
        context.log(.trace, "frame came", ["connection": connection.id, "type": raw.name, "bytes": raw.size])
        guard !raw.isSequenced else { return try receiveSequenced(raw, on: channel) }
        guard !raw.isSkipped(having: channel.additions) else { return nil }
        let route = channel.route
        switch try Frame(type: raw.type, body: raw.body) {
        case .acknowledge(let acknowledgement):
            try channel.receive(acknowledgement)
            guard channel.parent != nil else { return .acknowledged(taken: acknowledgement.taken) }
            channel.flush()
        case .attach(route.connectionNumber, let position):
            guard !exchange(&route.isReplayKnown, with: true) else { throw Violation("a second attach") }
            try channel.peerReplays(from: position)
        case .goodbye(let reason, let text, let taken):
            return receiveGoodbye(Channel.Goodbye(reason: reason, text: text), taken: taken, on: channel)
        case .datagram(let format, let bytes):
            return datagrams.receive(Payload(format: format, bytes: Array(bytes)), on: channel)
        case .packetsArrive: route.lane?.lastConfirmed = context.now
        case .report(let report): channel.meter.receive(report, now: context.now)
        case .pause:
            connections.drop(connection, Failure(.suspended))
            redialler.interrupt(channel, because: "it has suspended itself")
            route.interruption?.isPaused = true
        case .refuse:
            // It gave up on this connection while our answer was on its way. A redial shows what is left of the link.
            connections.drop(connection, Failure(.cancelled))
        default: throw Violation("a frame out of turn on a link")
        }
        return nil
    }

    private func receiveSequenced(_ raw: FrameReader.RawFrame, on channel: Channel) throws(Violation) -> Arrival? {
        guard channel.route.isReplayKnown else { throw Violation("a payload came before admission") }
        guard try channel.advance(by: raw.size), !raw.isSkipped(having: channel.additions) else { return nil }
        // What comes after a goodbye is dropped, and so stays unconfirmed, unless it is about our own messages.
        guard channel.isOpen || [.grant, .verdict, .filter].contains(FrameType(rawValue: raw.type)) else { return nil }
        let frame = try Frame(type: raw.type, body: raw.body)
        switch frame {
        case .open(let number, _, _, _), .data(let number, _), .end(let number), .credit(let number, _, _),
            .close(let number, _, _):
            return try streams.receive(frame, number: number, on: channel).map {
                $0.kind == .tunnel ? .tunnel($0) : .stream($0)
            }
        case _ where channel.parent != nil: throw Violation("a bulk link carries only streams")
        case .bulk(let link):
            guard table[link] == nil else { throw Violation("a bulk link has an ID that is in use") }
            if let old = channel.bulk.theirs { end(old, .lost, isOurDoing: false) }
            channel.bulk.theirs = addBulkChannel(link, to: channel)
            return nil
        case .addresses(let addresses):
            channel.route.toldAddresses = addresses
            redialler.considerMoving(channel)
            emit(channel, .moved)
            return nil
        case .verdict(let verdict): return .verdict(verdict)
        case .filter(let filter): return .filter(filter)
        case .introduce(let introduction):
            if channel.relayRole?.introduced.count ?? .max < Limits.introductions {
                channel.relayRole?.introduced.insert(introduction.node.id)
            }
            return .groupNews(frame)
        case .withdraw(let node):
            channel.relayRole?.introduced.remove(node)
            return .groupNews(frame)
        case .roster, .known: return .groupNews(frame)
        case .seek, .reach: return .routing(frame)
        default: return try channel.receive(messageFrame: frame)
        }
    }

    private func receiveGoodbye(_ goodbye: Channel.Goodbye, taken: UInt64, on channel: Channel) -> Arrival? {
        channel.receive(goodbye)
        guard channel.parent == nil else {
            end(channel, goodbye.reason, isOurDoing: false)
            return nil
        }
        if channel.goodbye == nil {
            table.cutOffStreams(of: channel, goodbye.reason, text: goodbye.text, isOurDoing: false)
        }
        return .goodbye(taken: taken)
    }
}
