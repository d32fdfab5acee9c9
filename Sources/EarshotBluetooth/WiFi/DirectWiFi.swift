import Earshot

/// Moves the link with a member from Bluetooth up to a temporary Wi-Fi network, through NetworkManager.
///
/// Both sides make one for their session and keep it, and one of them calls ``connect(to:)``. That usually takes both
/// devices off their Wi-Fi. Each rejoins it when either side disconnects, when the member leaves, or when the temporary
/// network has not carried the link for a while. Messages, streams and transfers carry on throughout.
public actor DirectWiFi {
    /// For a person to answer, or for a network to come up.
    private static let stepTime = Duration.seconds(120)
    /// From joining the network until the link is on it.
    private static let arrivalTime = Duration.seconds(45)
    /// How long a link may be off the network before that is given up.
    private static let absenceTime = Duration.seconds(20)
    private static let lookInterval = Duration.milliseconds(250)
    /// Each look of a watch is a call to NetworkManager.
    private static let watchInterval = Duration.seconds(1)

    private let session: Session
    private let agrees: @Sendable (Peer) async -> Bool
    private let onProblem: @Sendable (EarshotError) -> Void
    private let checkDevice: @Sendable () async throws -> Void
    private var move: Move?
    private var isClosed = false

    /// Answers members' requests from now on, in place of any earlier one for this session. A member that is reached
    /// over a network already is declined, and `agrees` is not asked.
    /// - Parameters:
    ///   - session: Whose members may ask, and be asked.
    ///   - agrees: Says whether this device leaves its Wi-Fi for that member. It is cancelled if the member gives up.
    ///   - onProblem: Gets what no call can throw: why a member's request failed here, or that the earlier network
    ///     could not be rejoined.
    public init(
        session: Session, agreeing agrees: @escaping @Sendable (Peer) async -> Bool,
        onProblem: @escaping @Sendable (EarshotError) -> Void = { _ in }
    ) {
        self.init(session: session, agreeing: agrees, onProblem: onProblem) { try await Self.checkAvailability() }
    }

    /// - Parameter checkDevice: Lets a test stay away from the system's NetworkManager.
    init(
        session: Session, agreeing agrees: @escaping @Sendable (Peer) async -> Bool,
        onProblem: @escaping @Sendable (EarshotError) -> Void, checkDevice: @escaping @Sendable () async throws -> Void
    ) {
        self.checkDevice = checkDevice
        self.session = session
        self.agrees = agrees
        self.onProblem = onProblem
        session.handle(MoveRequest.self) { [weak self] request, sender in
            guard let self else { throw MoveRequest.Failure.declined }
            return try await answer(request.step, from: sender)
        }
    }

    /// Throws the reason if this device could not join a network. It changes nothing, so use it before asking a person.
    /// - Throws: `unavailable`, `notPermitted`, or `busy` while a temporary network is in use.
    public static func checkAvailability() async throws { _ = try await WiFiDevice.survey() }

    /// Asks a member, and returns once the link is on Wi-Fi; at once if it is on a network already.
    ///
    /// Calling it is this side's agreement. This device hosts or, if it cannot, the member does. After a failure, or
    /// cancelling, the earlier network is rejoined first, which can take two minutes, and the link stays on Bluetooth.
    /// - Throws: `declined`; `unavailable`, `notPermitted` or `busy` for this device; `unavailable` if the member cannot
    ///   take part, as when both ask at once; `unreachable`, `disconnected` or `timedOut`; `closed` after ``close()``;
    ///   `invalidData` for a reply that makes no sense; `system` if NetworkManager fails.
    public func connect(to member: Peer) async throws {
        guard !session.reachesOverNetwork(member) else { return }
        let move = try begin(with: member)
        do {
            let device = try await WiFiDevice.survey()
            do { _ = try await session.ask(.propose, of: member, timeout: Self.stepTime) } catch {
                guard session.reachesOverNetwork(member), !Task.isCancelled else { throw error }
            }
            // The link may have found a network meanwhile, and then nobody need leave theirs.
            guard !session.reachesOverNetwork(member) else { return await callOff(move) }
            try await meet(move, hostingObstacle: device.hostingObstacle)
            try await waitForArrival(move)
            watch(move, patience: Self.absenceTime)
        } catch {
            await callOff(move)
            throw error
        }
    }

    /// Ends the temporary network on both sides, if there is one, and returns once this device's earlier one is back.
    /// Cancelling does not cut that short.
    public func disconnect() async {
        if let move { await callOff(move) }
    }

    /// Disconnects, and declines all later requests. Cancelling does not cut that short.
    public func close() async {
        isClosed = true
        await disconnect()
    }

    // MARK: Asking

    private func meet(_ move: Move, hostingObstacle: EarshotError?) async throws {
        var obstacle = hostingObstacle
        let ours = WiFiNetwork.random()
        if obstacle == nil {
            do { try await move.start(ours, as: .host) } catch let error as EarshotError { obstacle = error }
        }
        guard let obstacle else {
            _ = try await session.ask(.join(network: ours), of: move.peer, timeout: Self.stepTime)
            return
        }
        guard await !move.isOver else { throw obstacle }
        let theirs: WiFiNetwork?
        do { theirs = try await session.ask(.host, of: move.peer, timeout: Self.stepTime).network } catch {
            guard let error = error as? EarshotError else { throw error }
            throw EarshotError(error.code, "\(obstacle.message) \(error.message)", peers: error.peers, cause: obstacle)
        }
        guard let theirs else { throw EarshotError(.invalidData, "\(move.peer) named no network.", peers: [move.peer]) }
        try await move.start(theirs, as: .guest)
    }

    private func waitForArrival(_ move: Move) async throws {
        let (peer, deadline) = (move.peer, ContinuousClock.now + Self.arrivalTime)
        while !session.reachesOverNetwork(peer) {
            guard await !move.isOver, session.members.current.contains(peer) else {
                throw EarshotError.moveHasEnded(with: peer)
            }
            guard .now < deadline else {
                throw EarshotError(
                    .timedOut,
                    "The Wi-Fi network is up, but \(peer) is not reached over it. A firewall may be in the way.",
                    peers: [peer])
            }
            try await Task.sleep(for: Self.lookInterval)
        }
    }

    private func callOff(_ move: Move) async {
        // In a task of its own, so that a cancelled caller still tells the member. It would notice anyway, but later.
        await Task { [session] in
            guard await !move.isOver, session.state(of: move.peer) == .connected else { return }
            _ = try? await session.ask(.end, of: move.peer, timeout: .seconds(2))
        }.value
        await finish(move)
    }

    // MARK: Answering

    private func answer(_ step: MoveRequest.Step, from member: Peer) async throws -> MoveRequest.Reply {
        do {
            switch step {
            case .propose:
                try await consider(member)
            case .host:
                let network = WiFiNetwork.random()
                try await agreedMove(with: member).start(network, as: .host)
                return MoveRequest.Reply(network: network)
            case .join(let network):
                try await agreedMove(with: member).start(network, as: .guest)
            case .end:
                guard let move, move.peer == member, await move.noteMembersEnd() else { break }
                // The reply gets a moment to leave over the network that is about to end.
                Task {
                    try? await Task.sleep(for: Self.lookInterval)
                    await finish(move)
                }
            }
            return MoveRequest.Reply()
        } catch let error as EarshotError {
            onProblem(error)
            throw MoveRequest.Failure(reason: error.message)
        }
    }

    private func consider(_ member: Peer) async throws {
        guard !isClosed, !session.reachesOverNetwork(member) else { throw MoveRequest.Failure.declined }
        let move = try begin(with: member)
        do {
            try await checkDevice()
            guard await agrees(member), !Task.isCancelled else { throw MoveRequest.Failure.declined }
        } catch {
            await finish(move)
            throw error
        }
        await move.agree()
        watch(move, patience: Self.stepTime + Self.arrivalTime)
    }

    private func agreedMove(with member: Peer) async throws -> Move {
        guard let move, move.peer == member, await move.isAgreed else { throw MoveRequest.Failure.declined }
        return move
    }

    // MARK: Both sides

    private func begin(with member: Peer) throws -> Move {
        guard !isClosed else { throw EarshotError(.closed, "This direct Wi-Fi has been closed.") }
        guard move == nil else { throw EarshotError(.busy, "Another move to direct Wi-Fi is under way.") }
        let begun = Move(peer: member, onProblem: onProblem)
        move = begun
        return begun
    }

    /// Ends the move when it no longer serves, since a member that has died or gone out of range cannot say so.
    /// - Parameter patience: For the link to reach the network in the first place.
    private func watch(_ move: Move, patience: Duration) {
        Task {
            var deadline = ContinuousClock.now + patience
            while await !move.isOver, session.members.current.contains(move.peer), .now < deadline {
                // Another network that carries the link keeps alive neither an unused agreement nor a lost network.
                if await move.hasLostNetwork { break }
                if await move.hasNetwork, session.reachesOverNetwork(move.peer) { deadline = .now + Self.absenceTime }
                try? await Task.sleep(for: Self.watchInterval)
            }
            await finish(move)
        }
    }

    private func finish(_ move: Move) async {
        await move.end()
        if self.move === move { self.move = nil }
    }
}
