@testable import EarshotProtocol

/// A core, and a peer of it that sends whatever a test says.
final class Puppet {
    let core: NodeCore
    let session: SessionID
    let key: KeyID
    /// The one that it speaks on.
    var connection = ConnectionID(carrier: .ip, number: 0)
    /// What its hello announces. With none, it is a peer of the base protocol.
    var additions: Additions = []
    var lastPing: OperationID?
    private var lastAccepted: Int
    private let link: LinkID

    static let exporter = [UInt8](repeating: 5, count: 32)
    static let hello = Frame.Hello(
        instance: RandomID(high: 9, low: 9), uptimeMilliseconds: 0, port: 1, name: "puppet", service: "test")
    static let invite = Frame.Invite(
        session: RandomID(high: 3, low: 3), link: RandomID(high: 4, low: 4), isMesh: true, isAutomatic: false,
        timeoutMilliseconds: 30_000, introducedTo: nil, purpose: "", context: [])

    init(
        _ policy: Policy, coreChooses: Bool = true, crypto: Crypto = .seeded(1),
        adjusting adjust: (inout SessionSettings) -> Void = { _ in }
    ) {
        let me = NamedNode(id: NodeID(key: KeyID(bytes: crypto.random(32))!, instance: crypto.randomID()), name: "core")
        var settings = SessionSettings(policy: policy, service: "test")
        adjust(&settings)
        core = NodeCore(me: me, crypto: crypto, now: .zero)
        session = core.openSession(settings)
        key = KeyID(bytes: [UInt8](repeating: coreChooses ? 0xFF : 0, count: 32))!
        (lastAccepted, link) = (0, Self.invite.link)
    }

    /// Another peer of the same core. Each needs a number of its own, from 1.
    init(beside first: Puppet, number: UInt8) {
        (core, session) = (first.core, first.session)
        key = KeyID(bytes: [UInt8](repeating: 0xFF, count: 31) + [number])!
        (lastAccepted, link) = (-10_000 * Int(number), RandomID(high: 5, low: UInt64(number)))
    }

    var stage: Stage? { core.router.connections[connection]?.stage }
    var isConnected: Bool { stage != nil && stage != .closing }

    /// Connects, and stops before the end of the handshake.
    @discardableResult
    func knock(from host: String = "puppet") -> Puppet {
        lastAccepted -= 1
        connection = ConnectionID(carrier: .ip, number: lastAccepted)
        core.accepted(connection, from: Address(host: host, port: 9))
        return self
    }

    @discardableResult
    func connect(from host: String = "puppet", greeting: Bool = true) -> Puppet {
        knock(from: host).secure(greeting: greeting)
    }

    /// Takes the core's latest call, if it is making one.
    @discardableResult
    func answer(greeting: Bool = true) -> Puppet {
        let call = core.connections.last { $0.stage == .securing && $0.isOutgoing }
        guard let call else { return self }
        connection = call.id
        core.reached(connection)
        return secure(greeting: greeting)
    }

    private func secure(greeting: Bool) -> Puppet {
        core.secured(connection, key: key, exporter: Self.exporter)
        var hello = Self.hello
        hello.additions = additions
        if greeting { send(.hello(hello)) }
        return self
    }

    /// Connects and becomes a member.
    func join() -> Puppet {
        var invite = Self.invite
        invite.link = link
        let coreChooses = core.me.id.key < key
        connect().send(
            .invite(invite), coreChooses ? .ready(.init(existing: nil, held: [], addresses: [])) : .join(addresses: []))
        return self
    }

    /// Gives what the core says in return.
    @discardableResult
    func send(_ frames: Frame...) -> [Frame] { send(bytes: frames.flatMap(\.encoded)) }

    @discardableResult
    func send(bytes: [UInt8]) -> [Frame] {
        core.received(bytes, on: connection)
        return (try? Frame.all(in: AnyIterator { self.core.output(for: self.connection) }.flatMap(\.self))) ?? []
    }

    func pass(_ time: Duration) {
        let end = core.now + time
        while let deadline = core.nextDeadline, deadline <= end {
            core.advance(to: deadline)
            core.tick()
            for id in core.takeWritable() { while core.output(for: id) != nil {} }
        }
        core.advance(to: end)
    }

    func events() -> [CoreEvent] { Array(AnyIterator { self.core.nextEvent(in: self.session) }) }

    func departure() -> Departure? {
        for case .left(_, let departure) in events() { return departure }
        return nil
    }
}

extension NodeCore {
    var connections: [Connection] { router.connections.all }
    var channels: [Channel] { router.channels.all }
    var crypto: Crypto { context.crypto }
}
