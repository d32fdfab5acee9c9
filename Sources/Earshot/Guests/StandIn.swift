import EarshotProtocol

/// A member that this node runs for someone who cannot run Earshot, such as a browser. `EarshotGuests` is built on it.
///
/// ```swift
/// let guest = try await StandIn(named: "phone", identifiedBy: token, for: session)
/// try await guest.join()
/// try await guest.session.send("hello")
/// ```
///
/// To every member it is an ordinary ``Peer``, whose ``Peer/host`` is this node. It shares this node's thread, reaches
/// other devices through it, and is a member only while this node is. Suspend its node while the guest is away, and shut
/// that down at the end.
public final class StandIn: Sendable {
    /// The guest's own side of the session.
    public let session: Session
    private let host: Session

    /// Starts it, but does not join yet.
    /// - Parameters:
    ///   - name: What people see: 1 to 63 bytes of UTF-8.
    ///   - identity: Any bytes. The same ones at the same host give the same ``PeerID``. They are told to nobody.
    ///   - host: The session that it is to join.
    public init(named name: String, identifiedBy identity: [UInt8], for host: Session) async throws {
        try Validate.name(name)
        guard var settings = host.engine.update({ $0.core.isOpen(host.id) ? $0.core.settings(of: host.id) : nil })
        else { throw EarshotError.closed }
        // Its host has agreed to whomever it meets. They may want proof of the group key all the same.
        if case .groupKey = settings.policy {} else { settings.policy = .anyone }
        (settings.admitsPaired, settings.checksMembers, settings.closedPortGracePeriod) = (false, false, nil)
        let node = try await host.node.startGuest(named: name, tag: Self.tag(for: identity, on: host.engine))
        session = Session(
            node: node, id: node.engine.update { [settings] in $0.open(settings) }, service: settings.service)
        self.host = host
    }

    deinit { host.engine.update { [host, guest = peer.node.id] in $0.core.forget(guest: guest, in: host.id) } }

    /// The guest as others see it.
    public var peer: Peer { session.node.peer }

    /// The ID that a guest with this identity has at this host.
    public static func id(for identity: [UInt8], at host: Node) -> PeerID {
        PeerID(host.engine.crypto.key(ofGuest: tag(for: identity, on: host.engine), at: host.peer.id.key))
    }

    /// Asks the host's session to let it in, and returns when it has. Cancelling withdraws the request.
    /// - Parameters:
    ///   - isReturning: Whether the guest has been let in before, for the host's ``Invitation/origin``.
    ///   - timeout: For the host's answer.
    /// - Throws: `declined`, `timedOut`, `removed` or `sessionFull`.
    public func join(isReturning: Bool = false, timeout: Duration = .seconds(120)) async throws {
        host.engine.update { $0.core.expect(guest: peer.node.id, isReturning: isReturning, in: host.id) }
        let me = host.node.peer
        try await session.invite(
            Destination(target: Target(key: me.id.key, addresses: []), expected: me.node), timeout: timeout)
        // The host may be the last of the two to hear that they are linked.
        try await host.engine.wait(
            for: .core(.roster(host.id)), while: { $0.peerStates(in: host.id)[peer] == .connecting })
    }

    /// Waits until the host has it as a member no more, also while it is suspended. Cancelling ends only the wait.
    /// - Returns: Why, as the host sees it.
    /// - Throws: `closed` if the host has left its session.
    public func waitUntilLeft() async throws -> Departure {
        try await host.engine.wait(for: .core(.roster(host.id))) { state in
            guard state.core.isOpen(host.id) else { throw EarshotError.closed }
            return state.core.departure(ofGuest: peer.node.id, from: host.id).map(Departure.init)
        }
    }

    private static func tag(for identity: [UInt8], on engine: Engine) -> RandomID {
        RandomID(bytes: Array(engine.platform.cryptography.sha256(identity).prefix(16))) ?? .zero
    }
}
