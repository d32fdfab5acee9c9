/// The door to all protocol rules of one node. Behind it there is no IO, no clock and no task.
///
/// A driver calls `advance(to:)`, then passes in what the app or the transport did, then carries out the commands and
/// writes that result, and calls `tick()` at `nextDeadline`. Each call goes to the part that has the rule, where it is
/// documented, and ends with the ``Router`` handing on the events that it has caused.
package final class NodeCore {
    let context: Context
    let router: Router
    // Each message passes these, and every object on the way to one costs a count of references.
    private let outlet: Outlet
    package let log: Log

    package init(me: NamedNode, guestTag: RandomID? = nil, crypto: Crypto, now: Instant) {
        context = Context(me: me, crypto: crypto, now: now)
        context.guestTag = guestTag
        router = Router(context)
        (outlet, log) = (context.outlet, context.log)
    }

    deinit { context.deadlines.retireAll() }

    @inline(__always)
    func call<Result, Problem>(_ body: (Router) throws(Problem) -> Result) throws(Problem) -> Result {
        defer { router.deliverEvents() }
        return try body(router)
    }

    package var me: NamedNode { context.me }

    // MARK: Time

    package var now: Instant { context.now }
    package var nextDeadline: Instant? { context.deadlines.next }
    package func advance(to time: Instant) { context.deadlines.advance(to: time) }

    package func tick() {
        if let nextDeadline, now - nextDeadline > Timing.stall { wokeUp() }
        context.deadlines.ringDueAlarms(afterEach: router.deliverEvents)
    }

    /// Time has passed without us.
    package func wokeUp() {
        log(.info, "the process was frozen or asleep")
        context.deadlines.excuseSilence()
        router.channels.wokeUp()
        context.signal(.stall)
    }

    // MARK: The node

    package var isSuspended: Bool { context.isSuspended }
    package var isHidden: Bool { context.isHidden }
    package var hasLinks: Bool { !router.channels.all.isEmpty }
    package var hasConnections: Bool { !router.connections.all.isEmpty }

    /// Tells the members, and closes every connection. Links stay.
    package func suspend() {
        guard !exchange(&context.isSuspended, with: true) else { return }
        call {
            $0.dialler.failAll(.suspended)
            $0.admission.suspend()
            $0.channels.suspend()
            $0.connections.dropAll(.suspended, telling: .withdrawn)
        }
    }

    package func resume() {
        guard exchange(&context.isSuspended, with: false) else { return }
        router.channels.resume()
        router.descriptions.reconsider()
        router.mesh.reconsiderAll()
    }

    /// Ends everything now. Leave the sessions first to let them drain.
    package func shutDown() {
        router.members.sessions.forEach(leaveAtOnce)
        context.isSuspended = true
        call {
            $0.dialler.failAll(.closed)
            $0.pairings.stopListening(.closed)
            $0.connections.dropAll(.closed, telling: .notListening)
        }
    }

    package func setHidden(_ isOn: Bool) {
        context.isHidden = isOn
        if isOn { router.connections.closeUnsecuredStrangers() }
        call { $0.descriptions.reconsider() }
    }

    /// Where this node listens, and the interfaces on which a link-local address may lie.
    package func setListener(port: UInt16, hosts: [String], zones: [String], radio: Address? = nil) {
        // Only so many are told, and the radio must be among them.
        let addresses =
            hosts.prefix(Limits.addressesTold - 1).map { Address(host: $0, port: port) } + [radio].compactMap(\.self)
        (context.port, context.zones) = (port, zones)
        guard exchange(&context.addresses, with: addresses) != addresses else { return }
        log(.debug, "listening", ["addresses": addresses.map(\.description).joined(separator: " ")])
        router.channels.ownAddressesChanged()
    }

    /// Call it before there are connections. With nil, the node neither relays nor uses a relay.
    package func setRelayRate(_ bytesPerSecond: Int?) {
        if let bytesPerSecond { router.relay.setRate(bytesPerSecond) } else { context.additions.remove(.relays) }
    }

    package func setTrusted(_ devices: [Contact]) {
        call { $0.admission.setTrusted(devices) }
        call { $0.mesh.setPaired(devices) }
    }

    /// Paired devices that have just proved where they are.
    package func takeContacts() -> [Contact] { router.admission.trusted.takeNews() }

    // MARK: Discovery

    package var searchedServices: [String] { router.channels.searchedServices }
    package var descriptions: [Description] { router.descriptions.all }

    /// The TXT record of each service that we advertise. Only these take invitations that `joinNearby` sends.
    package func setAdvertised(_ records: [String: [[UInt8]]]) { context.advertised = records }

    /// Everything that discovery sees. An interrupted member may be among it, at a new address.
    package func setSightings(_ sightings: [Sighting]) {
        let old = exchange(&context.sightings, with: Dictionary(grouping: sightings, by: \.node.id.key))
        for sighting in sightings where old[sighting.node.id.key]?.contains(sighting) != true {
            log(
                .debug, "peer found",
                ["peer": sighting.node, "addresses": sighting.addresses.map(\.description).joined(separator: " ")])
            router.channels.sighted(sighting.node.id.key)
        }
    }

    /// Whom the session is to invite by itself. A nil service stops that.
    package func setNearby(_ sightings: [Sighting], service: String?, in id: SessionID) {
        router.admission.setNearbyService(service, in: id)
        call { $0.mesh.setNearby(service == nil ? nil : sightings, in: id) }
    }

    package func setRequiredInfo(_ info: [String: String], in id: SessionID) {
        router.admission.setRequiredInfo(info, in: id)
    }

    package func setBeacons(_ heard: [(address: Address, token: UInt32)], services: [String]) {
        router.descriptions.setBeacons(heard, services: services)
    }

    // MARK: From the transport

    package func accepted(_ id: ConnectionID, from address: Address) {
        call { $0.connections.accepted(id, from: address) }
    }
    package func reached(_ id: ConnectionID) { with(id) { $0.dialler.reached($1) } }
    package func received(_ bytes: [UInt8], on id: ConnectionID) { with(id) { $0.receive(bytes, on: $1) } }
    package func closed(_ id: ConnectionID, fault: TransportFault?) {
        with(id) { $0.connections.closed($1, fault: fault) }
    }

    package func secured(_ id: ConnectionID, key: KeyID, exporter: [UInt8]) {
        with(id) { $0.connections.secured($1, key: key, exporter: exporter) }
    }

    /// The handshake was broken off, since the listener showed another key than the one meant.
    package func wasAnswered(_ id: ConnectionID, byWrongKey key: KeyID) {
        with(id) { $0.connections.drop($1, Failure(.wrongIdentity(found: key))) }
    }

    package func receivedPacket(_ packet: [UInt8]) {
        guard let (channel, arrival) = router.channels.datagrams.receivePacket(packet) else { return }
        try? router.members.receive(arrival, on: channel)
    }

    private func with(_ id: ConnectionID, _ body: (Router, Connection) -> Void) {
        if let connection = router.connections[id] { call { body($0, connection) } }
    }

    // MARK: For the transport

    package var hasTopicsOrLog: Bool { outlet.hasTopics || !log.isEmpty }
    package var hasCommands: Bool { outlet.commandCount > 0 }
    package var hasWorkForTransport: Bool { outlet.hasWorkForTransport }
    package var isAnswerWaiting: Bool { outlet.isAnswerWaiting }
    /// Asks for the writes that wait for more of a flood.
    package func endHolds() { router.channels.endHolds() }
    package func takeCommands() -> [Command] { outlet.takeCommands() }
    package func takeTopics() -> [Topic] { outlet.takeTopics() }
    /// Connections that may have something for `output(for:)`.
    package func takeWritable() -> [ConnectionID] { outlet.takeWritable() }

    /// The carrier of relayed connections.
    package func withRelay<Result>(_ body: (Relay) -> Result) -> Result { call { body($0.relay) } }
    package var hasTunnelWork: Bool { outlet.hasTunnelWork }
    package func serveTunnels() -> [(ConnectionID, TunnelEvent)] { call { $0.relay.serve() } }

    /// Nil once the dial has been given up.
    package func details(ofDial id: ConnectionID) -> DialDetails? {
        router.connections[id]?.intent.map { DialDetails(key: $0.provingKey, segmentSize: $0.segmentSize) }
    }

    /// The next bytes to write. Ask only while the transport has room: that is what keeps its buffer bounded.
    package func output(for id: ConnectionID) -> [UInt8]? {
        guard let connection = router.connections[id], case let bytes = router.output(for: connection), !bytes.isEmpty
        else { return nil }
        log(.trace, "writing", ["connection": id, "bytes": bytes.count])
        return bytes
    }

    // MARK: Operations

    package func pause(for duration: Duration) -> OperationID { context.operations.pause(for: duration) }
    /// The caller must pass a failure on to the app: the losses that it tells of are not reported again.
    package func outcome(of operation: OperationID) -> Outcome? { context.operations.outcome(of: operation) }
    /// For a caller that will not pass a failure on.
    package func dropOutcome(of operation: OperationID) -> Outcome? { context.operations.dropOutcome(of: operation) }
    /// Lets an operation run on with nobody waiting for it.
    package func forget(_ operation: OperationID) { context.operations.forget(operation) }
    /// Ends an operation at once. Its outcome is then there to take, and may be the success that came first.
    package func cancel(_ operation: OperationID) { call { _ in context.operations.cancel(operation) } }

    /// As ``outcome(of:)``, for the last time.
    package func takeOutcome(of operation: OperationID) -> Outcome? {
        defer { _ = dropOutcome(of: operation) }
        return outcome(of: operation)
    }

    // MARK: Probes and pairing

    package func probe(_ target: Target, expecting peer: NamedNode?, service: String, timeout: Duration) -> OperationID
    {
        call { $0.probes.open(to: target, expecting: peer, service: service, timeout: timeout) }
    }

    package func ping(over id: ConnectionID, timeout: Duration) -> OperationID {
        router.probes.ping(over: id, timeout: timeout)
    }
    package func closeProbe(_ id: ConnectionID) { call { $0.probes.close(id) } }

    package func pair(with target: Target, expecting peer: NamedNode?, service: String, timeout: Duration)
        -> OperationID
    {
        call { $0.pairings.pair(with: target, expecting: peer, service: service, timeout: timeout) }
    }

    package func awaitPairing() -> OperationID { router.pairings.listen() }

    package func answerPairing(_ operation: OperationID, digitsMatch: Bool) {
        call { $0.pairings.answer(operation, digitsMatch: digitsMatch) }
    }
}
