@testable import EarshotProtocol

/// The lowest parts of one node with no router, so that a test of one part hears its events and plays all above it.
final class Bench {
    let context: Context
    private(set) lazy var connections = Connections(context) { [unowned self] in connectionEvents.append($0) }
    private(set) lazy var dialler = Dialler(context, connections: connections) { [unowned self] in dialEvents.append($1)
    }
    private(set) lazy var channels = Channels(context, connections: connections, dialler: dialler) { [unowned self] in
        channelEvents.append($1)
    }
    private(set) lazy var members = Members(context, channels: channels) { [unowned self] in memberEvents.append($1) }
    private(set) lazy var admission = Admission(
        context, connections: connections, dialler: dialler, channels: channels, members: members
    ) { [unowned self] in admissionEvents.append($1) }

    var connectionEvents: [Connections.Event] = []
    var dialEvents: [Dialler.Event] = []
    var channelEvents: [ChannelEvent] = []
    var memberEvents: [Members.Event] = []
    var admissionEvents: [Admission.Event] = []

    /// It is the chooser with every other ``node(_:)``.
    init() { context = Context(me: Self.node(0), crypto: .seeded(1), now: .zero) }

    deinit { context.deadlines.retireAll() }

    static func node(_ number: UInt64) -> NamedNode {
        let id = RandomID(high: 1, low: number)
        return NamedNode(id: NodeID(key: KeyID(front: id, back: id), instance: id), name: "node\(number)")
    }

    static func membership(
        _ number: UInt64, in session: SessionID, isByHand: Bool = true, additions: Additions = .known
    ) -> Membership {
        Membership(
            session: session, peer: node(number), remoteSession: RandomID(high: 2, low: number), isMesh: true,
            isByHand: isByHand, additions: additions)
    }

    func pass(_ time: Duration) {
        let end = context.now + time
        while let next = context.deadlines.next, next <= end {
            context.deadlines.advance(to: next)
            context.deadlines.ringDueAlarms()
        }
        context.deadlines.advance(to: end)
    }

    /// The addresses that have been dialled since the last call.
    func dialled() -> [String] {
        context.outlet.takeCommands().compactMap { if case .dial(_, let address) = $0 { address.host } else { nil } }
    }

    /// Takes a connection through TLS and the hellos.
    @discardableResult
    func greet(_ connection: Connection, as peer: NamedNode) throws -> Greeting {
        connections.secured(connection, key: peer.id.key, exporter: Puppet.exporter)
        let hello = Frame.Hello(
            instance: peer.id.instance, uptimeMilliseconds: 0, port: 1, name: peer.name, service: "test",
            additions: .known)
        try connections.receiveHello(.hello(hello), on: connection)
        _ = connection.takeUnsent()
        return connection.greeting!
    }

    func accept(from number: UInt64) throws -> Connection {
        let id = ConnectionID(carrier: .ip, number: -context.nextSerial())
        connections.accepted(id, from: Address(host: "host\(number)", port: 9))
        try greet(connections[id]!, as: Self.node(number))
        return connections[id]!
    }

    func openChannel(to number: UInt64) throws -> Channel {
        let connection = try accept(from: number)
        connection.enter(.agreed)
        return channels.open(
            context.crypto.randomID(), with: connection.greeting!, at: [], over: connection, weDialled: true,
            patience: .init(gracePeriod: .seconds(20), closedPortGracePeriod: nil))
    }

    func receive(_ frame: Frame, on channel: Channel) throws -> Arrival? {
        let bytes = frame.encoded
        return try channels.receive(
            .init(type: bytes[0], body: bytes.dropFirst(3)), on: channel, over: channel.route.connection!)
    }

    func output(of channel: Channel) throws -> [Frame] {
        var bytes = channel.route.connection?.takeUnsent() ?? []
        channel.appendOutput(to: &bytes, hasMoreToOffer: false)
        return try Frame.all(in: bytes)
    }
}
