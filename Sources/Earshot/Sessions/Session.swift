import EarshotProtocol
import Synchronization

/// A set of members to exchange messages with.
public final class Session: Sendable {
    /// The node that it belongs to.
    public let node: Node
    /// The service type whose invitations it takes.
    public let service: String
    let id: SessionID
    let engine: Engine
    private let hasLeft = Atomic(false)

    init(node: Node, id: SessionID, service: String) {
        engine = node.engine
        self.node = node
        self.id = id
        self.service = service
    }

    /// A safety net, which logs that the session has ended. Call ``leave(reason:)``.
    deinit {
        // The app's closures are released outside the lock, since releasing them may end other sessions.
        let (wasOpen, _) = engine.update { [id] state in
            let wasOpen = state.core.isOpen(id)
            state.core.discard(id)
            return (wasOpen, state.retire(id))
        }
        if wasOpen { engine.warnOfReleasedSession(id) }
    }

    /// Who is linked with whom.
    public var topology: Topology { engine.update { $0.core.settings(of: id)?.isMesh == false ? .star : .mesh } }

    // MARK: Members

    /// The members, interrupted ones too, in the order in which they joined.
    public var members: Latest<[Peer]> { latest { [id] in $0.core.members(of: id).map(Peer.init) } }

    /// The state of every peer that is not simply `notConnected`.
    public var states: Latest<[Peer: PeerState]> { latest { [id] in $0.peerStates(in: id) } }

    /// How the session stands with a peer, member or not.
    public func state(of peer: Peer) -> PeerState { states.current[peer] ?? .notConnected }

    /// Where a member was last reached. Nil if that was through a relay.
    public func address(of member: Peer) -> Address? { statistics(of: member)?.address }

    /// Waits until there is a member, and gives the one of longest standing.
    ///
    /// Cancelling ends only the wait.
    public func firstMember() async throws -> Peer {
        try await engine.wait(for: .core(.roster(id))) { state in
            guard state.core.isOpen(id) else { throw EarshotError.closed }
            return state.core.members(of: id).first.map(Peer.init)
        }
    }

    /// Waits until the members have introduced the rest of their group, and each of those has joined or has failed to.
    ///
    /// Call it after joining a mesh, before sending something that all should get. Cancelling ends only the wait.
    /// - Returns: The peers of the group that are no members: they are out of reach, or one side has said no.
    @discardableResult
    public func waitForGroup() async throws -> [Peer] {
        try await engine.wait(for: .group(id)) { state in
            guard state.core.isOpen(id) else { throw EarshotError.closed }
            return state.core.absentPeers(of: id)?.map(Peer.init)
        }
    }

    func latest<Value>(_ read: @escaping @Sendable (EngineState) -> Value) -> Latest<Value> {
        Latest(engine: engine, signal: .core(.roster(id)), read: read).ending { [id] in $0.core.hasEnded(id) }
    }

    // MARK: Joining

    /// Invites a peer and returns once it has joined. Cancelling withdraws the invitation.
    ///
    /// Two nodes may invite each other at once: both calls succeed, with one link.
    /// - Parameters:
    ///   - peer: Whom to dial.
    ///   - context: For the invitee to see before it answers; at most 60,000 bytes.
    ///   - timeout: For reaching the peer and for its answer together.
    /// - Throws: `declined`, `timedOut`, `unreachable` or `wrongIdentity`, or the code of the policy that refused.
    @discardableResult
    public func invite(_ peer: some Dialable, context: [UInt8] = [], timeout: Duration = .seconds(30)) async throws
        -> Peer
    {
        try Validate.size(context.count, of: "An invitation's context", limit: Limits.context)
        guard peer.destination.needsFinding else { return try await dial(peer, context: context, timeout: timeout) }
        let (browser, start) = (try node.browse(service: service), engine.scheduler.now)
        defer { browser.stop() }
        var pause = Duration.milliseconds(100)
        var timeLeft: Duration { timeout - (engine.scheduler.now - start) }
        while true {
            do { return try await dial(peer, context: context, timeout: timeLeft) } catch let error as EarshotError {
                guard [.unreachable, .wrongIdentity].contains(error.code), timeLeft > pause else { throw error }
            }
            try await engine.perform { $0.core.pause(for: pause) }
            pause = min(pause * 2, .seconds(1))
        }
    }

    private func dial(_ peer: some Dialable, context: [UInt8], timeout: Duration) async throws -> Peer {
        let (destination, timeout) = try await engine.resolve(peer, within: timeout)
        let outcome = try await engine.perform { state in
            state.core.invite(
                destination.target, expecting: destination.expected, to: id, service: destination.service,
                context: context, timeout: timeout)
        }
        guard case .joined(let member) = outcome else { throw EarshotError.closed }
        return Peer(member)
    }

    /// Advertises, browses, and invites everyone whom the policy admits, from now until the session ends.
    ///
    /// It returns at once; ``firstMember()`` waits. A peer that says no is not asked again.
    /// Cancelling does not undo it: ``stopJoiningNearby()`` does.
    /// - Parameters:
    ///   - requiredInfo: Only peers whose discovery info has all of these are invited. A member's introduction does not
    ///     link this session with one that is in another such room.
    ///   - advertising: Whether to be visible as well. Set discovery info with ``Node/advertise(service:info:)``.
    public func joinNearby(matching requiredInfo: [String: String] = [:], advertising: Bool = true) async throws {
        try await engine.perform { state in
            guard state.core.isOpen(id) else { throw EarshotError.closed }
            state.discovery.begin(
                .init(session: id, service: service, requiredInfo: requiredInfo), advertising: advertising)
            return nil
        }
    }

    /// Undoes ``joinNearby(matching:advertising:)``. Members stay.
    public func stopJoiningNearby() {
        engine.update { state in
            state.discovery.endJoin(of: id)
            state.core.setNearby([], service: nil, in: id)
        }
    }

    // MARK: Parting

    /// Ends this session's link with a device, and keeps it out until this session invites or accepts it.
    ///
    /// In a mesh the other members keep their own links with it. The host of a star removes it for everyone.
    /// Cancelling skips the wait for what was sent to it.
    /// - Parameters:
    ///   - peer: Every member with this peer's ID is removed.
    ///   - reason: Shown to it; cut to 255 bytes.
    public func remove(_ peer: Peer, reason: String = "") async throws {
        try await engine.perform { $0.core.remove(peer.id.key, from: id, text: reason) }
    }

    /// Says goodbye to one member, after what was sent to it, and returns at once. Unlike ``remove(_:reason:)`` it bars
    /// nobody: the member can come back, and does if either side joins by itself.
    public func disconnect(_ member: Peer) {
        engine.update { $0.core.endLink(with: member.node.id, in: id, .left, text: "") }
    }

    /// Says goodbye to every member, after what was sent to it. Leaving twice does nothing.
    ///
    /// Cancelling says goodbye at once, and drops what has not been sent.
    /// - Parameter reason: Shown to the members; cut to 255 bytes.
    /// - Throws: `unconfirmed`, for every message of this session that was refused or may not have arrived, and that no
    ///   error has told of yet. That includes those for members that left earlier, and those that cancelling drops.
    public func leave(reason: String = "") async throws {
        let (losses, cancellation) = await end(reason: reason)
        guard losses.isEmpty else { throw EarshotError(losses, cause: cancellation) }
        if let cancellation { throw cancellation }
    }

    /// Adds a task that leaving, or shutting the node down, runs before any goodbye, and cancels after a second.
    ///
    /// It is for a library that holds back data of its own. It may run more than once.
    public func beforeLeaving(_ task: @escaping @Sendable () async -> Void) {
        engine.update { $0.handlers.add(lastTask: task, to: id) }
    }

    /// Only the first caller gets the losses, or can cut the leaving short.
    func end(reason: String) async -> (losses: [Failure], cancellation: (any Error)?) {
        let isFirst = !hasLeft.exchange(true, ordering: .relaxed)
        await engine.runLastTasks { _ in [id] }
        _ = engine.update { state in
            state.core.forget(state.core.leave(id, text: reason))
            return state.retire(id)
        }
        var cancellation: (any Error)?
        do { try await engine.wait(for: .core(.roster(id)), while: { !$0.core.hasEnded(id) }) } catch {
            cancellation = error
        }
        guard isFirst else { return ([], nil) }
        let losses = engine.update { state in
            state.core.leaveAtOnce(id)
            return state.core.takeLosses(in: id)
        }
        return (losses, cancellation)
    }
}

extension EngineState {
    func peerStates(in session: SessionID) -> [Peer: PeerState] {
        Dictionary(core.states(in: session).map { (Peer($0.peer), PeerState($0.state)) }) { _, later in later }
    }

    fileprivate func retire(_ session: SessionID) -> AppHandlers.Closures? {
        discovery.endJoin(of: session)
        return handlers.removeClosures(of: session)
    }
}
