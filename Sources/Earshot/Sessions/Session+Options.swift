import EarshotProtocol

extension Session {
    /// Who is linked with whom.
    @nonexhaustive
    public enum Topology: Hashable, Sendable {
        /// Members introduce their members, so everyone is linked with everyone and the group outlives its founder.
        case mesh
        /// This session introduces nobody and takes no introductions. As a host, only it sees everyone.
        case star
    }

    /// A session's shape, limits and patience.
    public struct Options: Sendable {
        /// The service type whose invitations the session takes; by default the node's.
        public var service: String?
        /// What the session is for. Only sessions with equal purposes are linked, so consent to one covers no other.
        public var purpose: String
        /// Whether members introduce each other.
        public var topology: Topology
        /// How many peers the session may hold, not counting this node.
        public var memberLimit: Int
        /// How long an interrupted member is redialled before it has left.
        public var gracePeriod: Duration
        /// A shorter one for a member whose port has closed with no goodbye. Its process has most likely died, though a
        /// firewall can look the same.
        public var closedPortGracePeriod: Duration?
        /// How long leaving waits for what was sent to arrive.
        public var drainTime: Duration
        /// How many bytes are kept for a member that falls behind, so that a send to several does not wait for it.
        ///
        /// One whose backlog is full, and that takes nothing for ten seconds while others wait, loses its link. With 0,
        /// such a send waits for the slowest, until its timeout.
        public var backlog = 0
        /// Whether the latest run of a device takes the place of its earlier ones, which leave as `replaced`. A device that
        /// has lost power is then never listed twice.
        public var hasOneMemberPerDevice = false
        /// A last check of each peer, after both sides have accepted and before it joins. It has 30 seconds.
        public var lastCheck: (@Sendable (Peer) async -> Bool)?

        public init(
            service: String? = nil, purpose: String = "", topology: Topology = .mesh, memberLimit: Int = 64,
            gracePeriod: Duration = .seconds(180), closedPortGracePeriod: Duration? = nil,
            drainTime: Duration = .seconds(5),
            lastCheck: (@Sendable (Peer) async -> Bool)? = nil
        ) {
            self.service = service
            self.purpose = purpose
            self.topology = topology
            self.memberLimit = memberLimit
            self.gracePeriod = gracePeriod
            self.closedPortGracePeriod = closedPortGracePeriod
            self.drainTime = drainTime
            self.lastCheck = lastCheck
        }
    }
}

extension Node {
    /// Opens a session, runs `body`, and leaves the session, whether `body` returns or throws.
    ///
    /// Cancelling reaches `body`, and then the session says goodbye at once.
    ///
    /// - Throws: What `body` throws, or else what ``Session/leave(reason:)`` does. If `body` is cancelled and messages are
    ///   lost, it throws `unconfirmed` too.
    public func withSession<Result>(
        admitting admission: Admission, options: Session.Options = Session.Options(),
        _ body: (Session) async throws -> Result
    ) async throws -> Result {
        let session = try openSession(admitting: admission, options: options)
        var cancellation: (any Error)?
        let result = try await engine.reportingLosses {
            try await body(session)
        } foundBy: {
            let ending = await session.end(reason: "")
            cancellation = ending.cancellation
            return ending.losses
        }
        if let cancellation { throw cancellation }
        return result
    }

    /// Opens a session for an app that decides its lifetime itself. It takes invitations from now on.
    public func openSession(admitting admission: Admission, options: Session.Options = Session.Options()) throws
        -> Session
    {
        guard options.memberLimit >= 1 else {
            throw EarshotError.invalid("The member limit must be at least 1, but is \(options.memberLimit).")
        }
        guard options.backlog >= 0 else {
            throw EarshotError.invalid("The backlog cannot be negative, but is \(options.backlog).")
        }
        try Validate.shortText(options.purpose, as: "A purpose")
        var settings = SessionSettings(policy: admission.policy, service: try checked(options.service))
        settings.admitsPaired = admission.admitsPaired
        settings.guests = admission.guests
        settings.purpose = options.purpose
        settings.isMesh = options.topology == .mesh
        settings.memberLimit = options.memberLimit
        settings.gracePeriod = options.gracePeriod
        settings.closedPortGracePeriod = options.closedPortGracePeriod
        settings.drainTime = options.drainTime
        settings.backlog = options.backlog
        settings.hasOneMemberPerDevice = options.hasOneMemberPerDevice
        settings.checksMembers = options.lastCheck != nil
        var closures = AppHandlers.Closures()
        if let decide = admission.decide {
            closures.admit = { [engine] in await decide(Invitation(engine: engine, decision: $0)) }
        }
        if let decide = admission.guests == nil ? admission.decide : admission.decideOnGuests {
            closures.admitGuests = { [engine] in await decide(Invitation(engine: engine, decision: $0)) }
        }
        if let check = options.lastCheck { closures.lastCheck = { await check(Peer($0.peer)) } }
        let id = try engine.updateUnlessStopped { [settings, closures] in $0.open(settings, with: closures) }
        return Session(node: self, id: id, service: settings.service)
    }
}

extension EngineState {
    func open(_ settings: SessionSettings, with closures: AppHandlers.Closures = .init()) -> SessionID {
        let id = core.openSession(settings)
        handlers.add(closures, to: id)
        return id
    }
}
