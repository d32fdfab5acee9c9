/// The node's connections: makes them, takes each through TLS and the hellos, holds it to its time, and closes it.
final class Connections {
    enum Event {
        /// Both hellos have crossed.
        case greeted(Connection, Greeting)
        /// It was dropped in this stage. One that its owner closes causes no event.
        case dropped(Connection, in: Stage, Failure)
    }

    private let context: Context
    private let emit: (Event) -> Void
    private var table = OrderedTable<ConnectionID, Connection>()
    /// Accepted connections, oldest first. Those that have become links are taken out when room runs short.
    private var strangers = OrderedTable<ConnectionID, Connection>()

    init(_ context: Context, emit: @escaping (Event) -> Void) {
        self.context = context
        self.emit = emit
    }

    subscript(id: ConnectionID) -> Connection? { table[id] }
    var all: [Connection] { table.values }

    // MARK: Beginning

    func dial(_ address: Address, _ intent: Connection.Intent, within time: Duration) -> Connection {
        let id = ConnectionID(carrier: address.carrier, number: context.nextSerial())
        context.outlet.add(.dial(id, address))
        context.log(.debug, "connecting", ["connection": id, "address": address, "segmentSize": intent.segmentSize])
        return add(id, address, intent, within: time)
    }

    func accepted(_ id: ConnectionID, from address: Address) {
        guard !context.isSuspended, makeRoomForStranger() else { return context.outlet.add(.close(id)) }
        context.log(.debug, "connection accepted", ["connection": id, "address": address])
        strangers[id] = add(id, address, nil, within: Timing.step)
    }

    private func add(_ id: ConnectionID, _ address: Address, _ intent: Connection.Intent?, within time: Duration)
        -> Connection
    {
        let connection = Connection(id: id, address: address, intent: intent, context: context)
        connection.alarm.ring = { [unowned self] in expireIfDue(connection) }
        connection.limitTime(to: time)
        table[id] = connection
        return connection
    }

    /// Closes the oldest of the host that holds most, so that its flood cannot push out another's handshake. Those that
    /// a person is looking at stay; they have a lower limit of their own.
    private func makeRoomForStranger() -> Bool {
        guard strangers.count >= Limits.strangers else { return true }
        for connection in strangers.values where connection.stage == .linked { strangers[connection.id] = nil }
        guard strangers.count >= Limits.strangers else { return true }
        let evictable = strangers.values.filter { $0.stage != .deciding && $0.stage != .pairing }
        let shares = Dictionary(evictable.map { ($0.address.host, 1) }, uniquingKeysWith: +)
        let most = shares.values.max()
        guard let oldest = evictable.first(where: { shares[$0.address.host] == most }) else { return false }
        if oldest.stage == .closing { close(oldest) } else { drop(oldest, Failure(.local(.busy))) }
        return true
    }

    // MARK: Greeting

    /// The handshake has proved that the other end holds this key.
    func secured(_ connection: Connection, key: KeyID, exporter: [UInt8]) {
        guard connection.stage == .securing else { return }
        connection.secured(key: key, exporter: exporter)
        guard let intent = connection.intent else { return }
        guard intent.provingKey ?? key == key else { return drop(connection, Failure(.wrongIdentity(found: key))) }
        sendHello(on: connection, service: intent.service)
    }

    func receiveHello(_ frame: Frame, on connection: Connection) throws(Violation) {
        guard case .hello(let hello) = frame, let key = connection.provenKey else {
            throw Violation("a frame came before the hello")
        }
        var peer = NamedNode(id: NodeID(key: key, instance: hello.instance), name: hello.name)
        if let guest = hello.guest {
            guard connection.id.carrier.carriesGuests else { throw Violation("a guest came by itself") }
            peer.id.key = context.crypto.key(ofGuest: guest.tag, at: key)
            peer.role = .guest(of: NodeID(key: key, instance: guest.hostInstance))
        }
        guard connection.intent?.key ?? peer.id.key == peer.id.key, connection.intent?.host ?? peer.host == peer.host
        else {
            return drop(connection, Failure(.wrongIdentity(found: peer.id.key)))
        }
        let greeting = Greeting(
            peer: peer, service: connection.intent?.service ?? hello.service,
            listener: connection.isOutgoing || connection.id.carrier.carriesGuests
                ? connection.address : Address(host: connection.address.host, port: hello.port),
            additions: hello.additions.intersection(context.additions),
            startedAt: context.now - .milliseconds(hello.uptimeMilliseconds))
        connection.greeted(greeting)
        context.log(.debug, "peer proved its key", ["connection": connection.id, "peer": peer])
        if !connection.isOutgoing {
            sendHello(on: connection, service: hello.service)
            connection.enter(.awaitingRequest)
        }
        guard peer.id != context.me.id else { return drop(connection, Failure(.reachedSelf), telling: .other) }
        emit(.greeted(connection, greeting))
    }

    private func sendHello(on connection: Connection, service: String) {
        let carrier = connection.address.carrier
        let port = carrier == .ip ? context.port : context.addresses.first { $0.carrier == carrier }?.port ?? 0
        var hello = Frame.Hello(
            instance: context.me.id.instance, uptimeMilliseconds: (context.now - context.startedAt).wholeMilliseconds,
            port: port, name: context.me.name, service: service, additions: context.additions)
        if let tag = context.guestTag, let host = context.me.host {
            hello.guest = Frame.Hello.Guest(tag: tag, hostInstance: host.instance)
        }
        connection.send(.hello(hello))
    }

    // MARK: Ending

    /// The carrier has lost it. With no fault, the peer ended the stream in good order.
    func closed(_ connection: Connection, fault: TransportFault?) {
        guard connection.stage != .closing else { return close(connection) }
        let orderly: Failure.Cause = connection.provenKey == nil ? .transport(.hungUp) : .connectionClosed
        drop(connection, Failure(fault.map(Failure.Cause.transport) ?? orderly))
    }

    func refuse(_ connection: Connection, _ reason: Reason, text: String = "") {
        drop(connection, Failure(.local(reason), text: text), telling: reason)
    }

    /// Ends a connection, and lets whatever depended on it know. A link only loses its connection.
    func drop(_ connection: Connection, _ failure: Failure, telling reason: Reason? = nil) {
        let stage = connection.stage
        guard stage != .closing else { return }
        close(connection, after: reason.flatMap { connection.greeting == nil ? nil : .refuse($0, text: failure.text) })
        let failure = Failure(
            failure.cause, peer: connection.greeting?.peer, address: connection.address, text: failure.text)
        context.log(
            .debug, "connection ended",
            [
                "connection": connection.id, "address": connection.address, "peer": failure.peer, "stage": "\(stage)",
                "why": failure,
            ])
        emit(.dropped(connection, in: stage, failure))
    }

    func dropAll(_ cause: Failure.Cause, telling reason: Reason) {
        for connection in table.values { drop(connection, Failure(cause), telling: reason) }
    }

    /// A stranger could open a connection before the node hides, and shake hands afterwards.
    func closeUnsecuredStrangers() {
        for connection in strangers.values where connection.stage == .securing { close(connection) }
    }

    /// Closes at once, or after a last frame.
    func close(_ connection: Connection, after lastFrame: Frame? = nil) {
        guard table[connection.id] === connection else { return }
        if let lastFrame {
            guard connection.stage != .closing else { return }
            connection.send(lastFrame)
            return linger(connection)
        }
        connection.enter(.closing)
        connection.alarm.retire()
        (table[connection.id], strangers[connection.id]) = (nil, nil)
        context.outlet.add(.close(connection.id))
        if table.isEmpty { context.signal(.connections) }
    }

    /// Closes once what is pending has had its chance to arrive.
    func linger(_ connection: Connection) {
        connection.enter(.closing, for: Timing.linger)
        connection.markForWriting()
    }

    private func expireIfDue(_ connection: Connection) {
        guard connection.alarm.isDue(connection.deadline) else { return }
        guard connection.stage != .closing else { return close(connection) }
        drop(connection, Failure(connection.stage.expiry.cause), telling: connection.stage.expiry.told)
    }
}
