import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// Starts a node, runs `body`, and shuts the node down, whether `body` returns or throws.
///
/// Cancelling reaches `body`, and then the node says goodbye and stops at once.
///
/// - Throws: What `body` throws, or else `unconfirmed` for messages that were lost by sessions that `body` did not leave.
public func withNode<Result>(
    service: String, name: String, options: Node.Options = Node.Options(), _ body: (Node) async throws -> Result
) async throws -> Result {
    let node = try await Node.start(service: service, name: name, options: options)
    node.engine.update { $0.lifetime.isScoped = true }
    return try await node.engine.reportingLosses(after: { try await body(node) }, foundBy: node.stop)
}

/// One running Earshot: an identity, a name and a listener. A process may hold many.
///
/// A node is silent until it advertises, browses or dials, and admits nobody until it has a session.
public final class Node: Sendable {
    /// This node as others see it.
    public let peer: Peer
    /// The service type used where none is given, in lower case.
    public let service: String
    /// The interfaces that it is kept to, by its options or by `EARSHOT_INTERFACES`. Nil if it uses all.
    public let chosenInterfaces: [String]?
    let engine: Engine
    private let logging: Logging

    private init(engine: Engine, service: String, chosenInterfaces: [String]?, logging: Logging) {
        self.logging = logging
        self.chosenInterfaces = chosenInterfaces
        self.engine = engine
        self.service = service
        peer = engine.me
    }

    /// A safety net, which drains nothing. Call ``shutdown()``.
    deinit {
        guard let driver = engine.update({ $0.lifetime.driver }) else { return }
        engine.scheduler.submit { driver.stop() }
    }

    /// Starts a node for an app that decides its lifetime itself. Otherwise use ``withNode(service:name:options:_:)``.
    ///
    /// Cancelling does not stop it, so shut the node down as usual.
    /// - Parameters:
    ///   - service: Names the app's protocol: 1 to 15 ASCII letters, digits and hyphens, with at least one letter and
    ///     no hyphen first, last or doubled. Case does not matter.
    ///   - name: What people see: 1 to 63 bytes of UTF-8.
    ///   - options: Where the identity is kept, and which network is used.
    public static func start(service: String, name: String, options: Options = Options()) async throws -> Node {
        let service = try Validate.service(service)
        try Validate.name(name)
        guard options.relayRate >= 1024 else {
            throw EarshotError.invalid(
                "The relay rate must be at least 1024, but is \(options.relayRate). To relay nothing, clear usesRelays."
            )
        }
        let (platform, ownStore) = try await Surroundings.current.make(service, options)
        let engine = Engine(
            platform: platform, name: name, options: options, homeFolder: options.home.path(service: service),
            trustStore: options.trustStore ?? ownStore)
        platform.setHidden(options.isHidden)
        engine.update { $0.discovery.setHidden(options.isHidden) }
        try await Driver.start(engine, options: options, trustChanges: engine.trustStore.changes())
        let node = Node(
            engine: engine, service: service, chosenInterfaces: options.interfaces, logging: options.logging)
        do {
            try await engine.reloadTrust()
        } catch {
            await node.shutdown()
            throw error
        }
        return node
    }

    /// Starts a node that has this one's loop and key, and no sockets.
    func startGuest(named name: String, tag: RandomID) async throws -> Node {
        var options = Options(home: .ephemeral)
        options.logging = logging
        let guest = Engine(
            platform: engine.platform, name: name, options: options, homeFolder: nil, trustStore: MemoryTrustStore(),
            guestOf: (peer.node.id, tag))
        try await engine.withDriver { try $0.start(guest: guest) }
        return Node(engine: guest, service: service, chosenInterfaces: [], logging: logging)
    }

    /// Leaves every session, letting each drain for its `drainTime`, and frees the sockets and the thread.
    ///
    /// Request handlers are cancelled, and get five seconds to end. In a cancelled task it says goodbye and stops at
    /// once. Since it cannot throw, it logs lost messages: leave each session first to get an error.
    public func shutdown() async { await engine.log(losses: stop()) }

    /// Gives the losses that no error has told of.
    fileprivate func stop() async -> [Failure] {
        await engine.runLastTasks(of: \.openSessions)
        let (sessions, _) = engine.update { state in
            state.lifetime.isShuttingDown = true
            state.discovery.endAll()
            let sessions = state.core.openSessions
            for id in sessions { state.core.forget(state.core.leave(id, text: "")) }
            return (sessions, state.handlers.removeAllClosures())
        }
        // Other tasks may be draining sessions that they have left.
        try? await engine.wait(for: .core(.connections), while: { $0.core.hasLinks && $0.core.openSessions.isEmpty })
        try? await engine.withDriver { $0.windDown() }
        await connectionsHaveClosed()
        await handlersHaveEnded()
        try? await engine.withDriver { $0.stop() }
        await engine.log(losses: [])
        return engine.update { sessions.flatMap($0.core.losses) + $0.core.takeOrphanedLosses() }
    }

    private func handlersHaveEnded() async {
        guard !Session.isInHandler, engine.update({ $0.handlers.runningRequests > 0 }) else { return }
        try? await engine.race { [engine] in
            try await engine.wait(for: .handlersEnded, while: { $0.handlers.runningRequests > 0 })
        } against: { [engine] in
            try await engine.perform { $0.core.pause(for: .seconds(5)) }
        }
    }

    /// For an app that goes to the background: stops advertising and browsing, tells the members, and frees the sockets.
    ///
    /// Members see this node as interrupted, and wait for their grace period. Invitations under way fail.
    /// Cancelling ends only the wait for the connections to close.
    public func suspend() async {
        try? await engine.withDriver { $0.suspend() }
        await connectionsHaveClosed()
    }

    /// Undoes ``suspend()``. Members resume with no new invitation, and with nothing lost.
    ///
    /// It is quick, and cancelling does not stop it.
    public func resume() async throws { try await engine.withDriver { try $0.resume() } }

    private func connectionsHaveClosed() async {
        try? await engine.wait(for: .core(.connections), while: { $0.core.hasConnections && $0.core.isSuspended })
    }

    /// The TCP port that the node listens on.
    public var port: UInt16 { engine.update { $0.listener.port } }

    /// A link that another node can dial with no discovery. It holds this node's addresses as they are now.
    public var link: PeerLink {
        engine.update {
            PeerLink(id: peer.id, port: $0.listener.port, hosts: Array($0.listener.hosts.prefix(Self.hostsInLink)))
        }
    }

    /// Keeps a link short enough to paste.
    private static let hostsInLink = 8

    /// Whether an address is one of this machine's.
    public func isOnThisDevice(_ address: Address) -> Bool {
        guard let host = IPAddress(text: address.raw.withoutZone.host) else { return false }
        return host.isLoopback || engine.update { $0.listener.interfaces.contains { $0.addresses.contains(host) } }
    }

    /// The node's event loop. A task that prefers it answers with the least delay, and must never block.
    public var executor: any TaskExecutor { engine.scheduler.executor }
}
