import Testing

@testable import EarshotProtocol

/// A core, and a peer of it that sends whatever a test says.
final class Puppet {
    let core: NodeCore
    let session: SessionID
    /// Higher than the core's key, so the core chooses.
    let key: KeyID
    private(set) var connection: Int
    private let link: LinkID

    static let invite = Frame.Invite(
        session: RandomID(high: 3, low: 3), link: RandomID(high: 4, low: 4), isMesh: true, isAutomatic: false,
        timeoutMilliseconds: 30_000, introducedTo: nil, purpose: "", context: [])

    init(_ policy: Policy) {
        let crypto = Crypto.seeded(1)
        let me = NamedNode(id: NodeID(key: KeyID(bytes: crypto.random(32))!, instance: crypto.randomID()), name: "core")
        core = NodeCore(me: me, crypto: crypto, now: .zero)
        session = core.openSession(SessionSettings(policy: policy, service: "test"))
        (key, connection, link) = (KeyID(bytes: [UInt8](repeating: 0xFF, count: 32))!, 0, Self.invite.link)
    }

    /// Another peer of the same core. Each needs a number of its own, from 1.
    init(beside first: Puppet, number: UInt8) {
        (core, session) = (first.core, first.session)
        key = KeyID(bytes: [UInt8](repeating: 0xFF, count: 31) + [number])!
        (connection, link) = (-10_000 * Int(number), RandomID(high: 5, low: UInt64(number)))
    }

    var isConnected: Bool {
        guard let phase = core.connections[connection]?.phase else { return false }
        if case .closing = phase { return false } else { return true }
    }

    @discardableResult
    func connect(from host: String = "puppet", greeting: Bool = true) -> Puppet {
        connection -= 1
        core.accepted(connection, from: Address(host: host, port: 9))
        core.secured(connection, key: key, exporter: [UInt8](repeating: 5, count: 32))
        if greeting {
            send(
                .hello(
                    .init(
                        instance: RandomID(high: 9, low: 9), uptimeMilliseconds: 0, port: 1, name: "puppet",
                        service: "test")))
        }
        return self
    }

    /// Connects and becomes a member.
    func join() -> Puppet {
        var invite = Self.invite
        invite.link = link
        connect().send(.invite(invite), .ready(.init(existing: nil, held: [], addresses: [])))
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
