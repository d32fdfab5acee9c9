internal import Earshot
internal import EarshotLocking

/// The working part of an `MCSession`. It outlives the session for as long as leaving takes.
///
/// Each connection since the last `disconnect()` belongs to one Earshot session, the run. What the delegate is told, and
/// with it `members`, changes only on `queue`.
final class SessionDriver: Sendable {
    struct State {
        var owner = Weak<MCSession>()
        var run: Session?
        var reception: Reception?
        var members: [Member] = []
        /// Peers that the delegate has heard are `connecting`, and what it says of their certificates.
        var arriving: [Peer: Task<Bool, Never>] = [:]
        /// Counts arrivals, to tell whether the delegate has heard of a peer since some moment.
        var lastNews: [PeerLabel: Int] = [:]
        var directAttempts: [PeerLabel: Task<Void, Never>] = [:]
        /// Those that the app has invited since it last heard that they are `notConnected`.
        var invited: Set<PeerLabel> = []
        var resourcesArriving = 0
        /// After a disconnect, keeps the session until its delegate has heard how those resources ended.
        var departingOwner: Unchecked<MCSession>?
        /// For the picker, which must follow the session without being its delegate.
        var observer: (@Sendable (PeerLabel, MCSessionState) -> Void)?
    }

    /// With the five seconds of silence before it, a peer that is gone is reported within 15.
    private static let gracePeriod = Duration.seconds(9)
    /// For what the link has taken to cross it, however slow it is. A dead one ends with the grace period.
    private static let drainTime = Duration.seconds(600)
    private static let memberLimit = 256

    let hub: PeerHub
    let queue = DispatchQueue(label: "earshot.multipeer.session")
    let state = Lock(State())
    private let executor: QueueExecutor

    init(hub: PeerHub) {
        self.hub = hub
        executor = QueueExecutor(queue)
        Departures.register(self)
    }

    func attach(_ session: MCSession) { state.withLock { $0.owner = Weak(session) } }

    var members: [Member] { state.withLock { $0.members } }

    func member(_ label: PeerLabel) throws -> Member {
        guard let member = state.withLock({ $0.members.first { $0.label == label } }) else {
            throw MCError(.notConnected, "Peer \(label.name.escapedForDisplay) is not connected.")
        }
        return member
    }

    @discardableResult
    func onQueue<Value: Sendable>(_ work: @escaping @Sendable () async -> Value) -> Task<Value, Never> {
        Task.detached(executorPreference: executor) { await work() }
    }

    /// Call it on the queue. Says whether there is a delegate.
    @discardableResult
    func tell(_ body: (any MCSessionDelegate, MCSession) -> Void) -> Bool {
        guard let session = state.withLock({ $0.owner.value }), let delegate = session.delegate else { return false }
        body(delegate, session)
        return true
    }

    func tell(_ label: PeerLabel, is newState: MCSessionState) {
        if newState == .notConnected { state.withLock { $0.invited.remove(label) } }
        state.withLock(\.observer)?(label, newState)
        tell { $0.session($1, peer: MCPeerID(label), didChange: newState) }
    }

    // MARK: The run

    func isCurrent(_ run: Session) -> Bool { state.withLock { $0.run === run } }

    /// The run, which is begun if there is none.
    func run() throws -> Session {
        try state.withLock { state in
            if let run = state.run { return run }
            let itself = Lock(Weak<Session>())
            let options = Session.Options(
                memberLimit: Self.memberLimit, gracePeriod: Self.gracePeriod, drainTime: Self.drainTime
            ) { [weak self] peer in
                guard let self, let run = itself.withLock(\.value) else { return false }
                return await check(peer, for: run)
            }
            // Apple's API promises that whoever connects to one member is connected to all.
            let run = try hub.node.get().openSession(admitting: .invited.trustingIntroductions, options: options)
            itself.withLock { $0.value = run }
            state.run = run
            state.reception = Reception(of: run, for: self)
            return run
        }
    }

    func disconnect() {
        // The app may let go of the session as soon as this returns.
        let owner = state.withLock(\.owner).value.map(Unchecked.init)
        let (run, reception, members, arriving, attempts) = state.withLock { state in
            (state.lastNews, state.invited) = ([:], [])
            if state.resourcesArriving > 0, state.departingOwner == nil { state.departingOwner = owner }
            return (
                state.run.take(), state.reception.take(), exchange(&state.members, with: []),
                exchange(&state.arriving, with: [:]),
                exchange(&state.directAttempts, with: [:])
            )
        }
        guard let run else { return }
        reception?.stop()
        for task in attempts.values { task.cancel() }
        for task in arriving.values { task.cancel() }
        let labels = Set(members.map(\.label) + arriving.keys.map(PeerLabel.init))
        let drains = members.map { $0.drain() }
        hub.depart(from: labels) {
            for drain in drains { await drain.value }
            try? await run.leave()
        }
        queue.async {
            withExtendedLifetime(owner) { for label in labels { self.tell(label, is: .notConnected) } }
        }
    }

    /// Returns when the delegate has heard of all that has happened in the run so far, or the run is over.
    func catchUp(with run: Session) async { await state.withLock { $0.run === run ? $0.reception : nil }?.catchUp() }

    // MARK: Sending

    func send(_ data: Data, to labels: [PeerLabel], reliably: Bool) throws {
        guard data.count <= Session.largestMessage else {
            throw MCError(.invalidParameter, "A message may have at most 64 MiB. Send more as a resource or a stream.")
        }
        var firstError: (any Error)?
        for label in labels.count > 1 ? Array(Set(labels)) : labels {
            do {
                let member = try member(label)
                if !reliably {
                    // One that is too large for a datagram goes reliably, unless it would have to wait.
                    if (try? member.session.sendDatagram(data, to: member.peer)) == nil, member.isIdle {
                        _ = member.enqueue(data)
                    }
                } else if !member.enqueue(data) {
                    throw MCError(
                        .unavailable,
                        "128 MiB are waiting for \(label.name.escapedForDisplay) already. Send more slowly, or use a stream."
                    )
                }
            } catch {
                firstError = firstError ?? error
            }
        }
        if let firstError { throw firstError }
    }
}
