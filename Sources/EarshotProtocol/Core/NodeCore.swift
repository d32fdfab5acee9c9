/// All protocol rules of one node, with no IO, no clock and no tasks.
///
/// A driver calls `advance(to:)`, then passes in what the app or the transport did, then carries out the commands and
/// writes that result, and calls `tick()` at `nextDeadline`. Each phase of the protocol is an extension of its own.
package final class NodeCore {
    package let me: NamedNode
    let crypto: Crypto
    let startedAt: Instant
    package private(set) var now: Instant
    /// May be early, never late.
    package private(set) var nextDeadline: Instant?

    var connections = OrderedTable<ConnectionID, Connection>()
    var attempts = OrderedTable<Int, Attempt>()
    var links = OrderedTable<LinkID, Link>()
    var endedLinks = OrderedTable<LinkID, EndedLink>()
    var sessions = OrderedTable<SessionID, Session>()
    var questions = OrderedTable<QuestionID, (question: Question, connection: ConnectionID?)>()
    var streams: [StreamHandle: Stream] = [:]
    var datagramLabels: [UInt64: ConnectionID] = [:]
    private var pauses = OrderedTable<OperationID, Instant>()
    var pairingListener: OperationID?
    var pairingAllowance = PairingAllowance()

    var port: UInt16 = 0
    var ownAddresses: [Address] = []
    var zones: [String] = []
    var sightings: [Sighting] = []
    var trusted: [Contact] = []
    var trustedKeys: Set<KeyID> = []
    var beacons = OrderedTable<Beacon.Key, Beacon>()
    /// The TXT record of each service that we advertise. Only these take invitations that `joinNearby` sends.
    package var advertised: [String: [[UInt8]]] = [:]
    /// Invitations to these reach the app even when no session takes them.
    package var handledServices: Set<String> = []
    package internal(set) var isSuspended = false
    /// A hidden node shows its key to nobody of its own accord.
    package internal(set) var isHidden = false
    /// What sessions that the app had let go of never got through.
    var orphanedLosses: [Failure] = []
    /// After a stall of our own, silence proves nothing until this time.
    var judgeFrom: Instant
    var nextHeartbeat: Instant?

    var commands: [Command] = []
    var writable: [ConnectionID] = []
    /// Whether `writable` has what looks like the answer to a message, which no other is likely to follow at once.
    package internal(set) var isAnswerWaiting = false
    var contacts: [Contact] = []
    private var topics: [Topic] = []
    private var outcomes: [OperationID: (outcome: Outcome, losses: [Loss.Part])] = [:]
    private var forgotten: Set<OperationID> = []
    private var lastSerial = 0

    package init(me: NamedNode, crypto: Crypto, now: Instant) {
        self.me = me
        self.crypto = crypto
        self.now = now
        startedAt = now
        judgeFrom = now
    }

    // MARK: Time

    package func advance(to time: Instant) { now = max(now, time) }

    package func tick() {
        if let nextDeadline, now - nextDeadline > Timing.stall { wokeUp() }
        nextDeadline = nil
        for attempt in attempts.values where attempts[attempt.serial] != nil { tick(attempt) }
        for connection in connections.values { tick(connection) }
        for pause in pauses.keys where isDue(pauses[pause]) { endPause(pause, .done) }
        tickHeartbeat()
        for link in links.values where links[link.id] != nil { tick(link) }
        for session in sessions.values where session.isOpen { tickGroup(session) }
        tickBeacons()
    }

    /// An operation that only lets time pass, on whichever clock drives the core.
    package func pause(for duration: Duration) -> OperationID {
        let operation = newOperation()
        pauses[operation] = after(duration)
        return operation
    }

    private func endPause(_ pause: OperationID, _ outcome: Outcome) {
        guard pauses[pause] != nil else { return }
        pauses[pause] = nil
        complete(pause, outcome)
    }

    /// Every deadline is made here or passed through `isDue`, so none can be missed.
    func after(_ delay: Duration) -> Instant {
        let time = now + max(.zero, min(delay, Timing.forever))
        wake(at: time)
        return time
    }

    func isDue(_ deadline: Instant?) -> Bool {
        guard let deadline else { return false }
        if deadline <= now { return true }
        wake(at: deadline)
        return false
    }

    func wake(at time: Instant) { nextDeadline = min(nextDeadline ?? time, max(time, now)) }

    // MARK: Results

    package var hasTopics: Bool { !topics.isEmpty }
    package var hasCommands: Bool { !commands.isEmpty }
    package var hasWorkForTransport: Bool { !commands.isEmpty || !writable.isEmpty }
    package var hasLinks: Bool { !links.isEmpty }
    package var hasConnections: Bool { !connections.isEmpty }

    package func takeCommands() -> [Command] { exchange(&commands, with: []) }
    /// Connections that may have something for `output(for:)`.
    package func takeWritable() -> [ConnectionID] {
        isAnswerWaiting = false
        return exchange(&writable, with: [])
    }
    package func takeTopics() -> [Topic] { exchange(&topics, with: []) }
    /// Paired devices that have just proved where they are.
    package func takeContacts() -> [Contact] { exchange(&contacts, with: []) }
    package func takeOrphanedLosses() -> [Failure] { exchange(&orphanedLosses, with: []) }

    /// The caller must pass a failure on to the app: the losses that it tells of are not reported again.
    package func outcome(of operation: OperationID) -> Outcome? {
        for part in outcomes[operation]?.losses ?? [] { part.markReported() }
        return outcomes[operation]?.outcome
    }

    /// As ``outcome(of:)``, for the last time.
    package func takeOutcome(of operation: OperationID) -> Outcome? {
        defer { outcomes[operation] = nil }
        return outcome(of: operation)
    }

    /// For a caller that will not pass a failure on.
    package func dropOutcome(of operation: OperationID) -> Outcome? { outcomes.removeValue(forKey: operation)?.outcome }

    func signal(_ topic: Topic) {
        if topics.last != topic { topics.append(topic) }
    }

    // MARK: Operations

    func nextSerial() -> Int {
        lastSerial += 1
        return lastSerial
    }

    func newOperation() -> OperationID { OperationID(serial: nextSerial()) }

    func operation(thatEndedWith outcome: Outcome) -> OperationID {
        let operation = newOperation()
        outcomes[operation] = (outcome, [])
        return operation
    }

    func operation(thatFailed cause: Failure.Cause, peer: NamedNode? = nil) -> OperationID {
        operation(thatEndedWith: .failed(Failure(cause, peer: peer)))
    }

    func complete(_ operation: OperationID?, _ outcome: Outcome, reporting losses: [Loss.Part] = []) {
        guard let operation, forgotten.remove(operation) == nil else { return }
        outcomes[operation] = (outcome, losses)
        signal(.operation(operation))
    }

    /// Lets an operation run on with nobody waiting for it.
    package func forget(_ operation: OperationID) {
        if dropOutcome(of: operation) == nil { forgotten.insert(operation) }
    }

    /// One link of a fan-out is through, or was missed.
    func settle(_ fanout: Fanout, missed failure: Failure? = nil) {
        if let failure { fanout.missed.append(failure) }
        fanout.outstanding -= 1
        if fanout.outstanding == 0 {
            complete(
                fanout.operation, fanout.missed.isEmpty ? .done : .missed(fanout.missed), reporting: fanout.reported)
        }
    }

    /// Ends an operation at once. Its outcome is then there to take, and may be the success that came first.
    package func cancel(_ operation: OperationID) {
        let failure = Failure(.cancelled)
        endPause(operation, .failed(failure))
        for attempt in attempts.values where attempt.operation == operation { finish(attempt, .failure(failure)) }
        for connection in connections.values where connection.operation == operation {
            drop(connection, failure, telling: .withdrawn)
        }
        for link in links.values {
            abandonWaiters(on: link, cause: .cancelled) { $0.operation == operation }
            if link.farewell?.waiter.operation == operation { endAtOnce(link) }
        }
        if pairingListener == operation { complete(pairingListener.take(), .failed(failure)) }
    }
}

extension Duration {
    var wholeMilliseconds: UInt64 {
        UInt64(clamping: components.seconds * 1000 + components.attoseconds / 1_000_000_000_000_000)
    }
}
