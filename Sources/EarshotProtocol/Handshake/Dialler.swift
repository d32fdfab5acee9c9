/// One try at reaching a peer and getting an answer, over as many connections as it has addresses.
final class Dial {
    /// What it is for, and so which part hears how it goes.
    enum Purpose {
        case invite, resume, rejoin, probe, pair, describe
    }

    let id: Int
    let purpose: Purpose
    let target: Target
    let startedAt: Instant
    let deadline: Instant
    /// Whom the caller meant, and then whom the handshake proved.
    fileprivate(set) var peer: NamedNode?
    /// Whether any host has taken a connection.
    fileprivate(set) var wasAnswered = false
    /// The connection that showed the right peer first.
    fileprivate(set) var winner: Connection?

    fileprivate let service: String
    fileprivate let alarm: Alarm
    fileprivate var race: AddressRace
    fileprivate var segmentSize: Int?
    /// When a handshake will have taken long enough to suspect the path.
    fileprivate var stall: (connection: Connection, at: Instant)?
    fileprivate(set) var isOver = false

    fileprivate init(_ purpose: Purpose, to target: Target, service: String, timeout: Duration, context: Context) {
        id = context.nextSerial()
        self.purpose = purpose
        self.target = target
        self.service = service
        startedAt = context.now
        alarm = Alarm(context.deadlines)
        deadline = alarm.after(timeout)
        race = AddressRace(target.addresses.flatMap { $0.scoped(to: context.zones) }, now: context.now)
    }
}

/// Races a peer's addresses until one shows the right peer. A dial lasts until its owner has the answer that it came for.
final class Dialler {
    enum Event {
        /// The owner now says what it wants on this connection. It may come again, with another of the device's listeners.
        case answered(Connection, Greeting)
        /// A host has said that nothing listens at this address. The dial may go on.
        case portClosed(Address)
        case failed(Failure)
    }

    private let context: Context
    private let connections: Connections
    private let emit: (Dial, Event) -> Void
    private var dials = OrderedTable<Int, Dial>()
    private var owners: [ConnectionID: Dial] = [:]

    init(_ context: Context, connections: Connections, emit: @escaping (Dial, Event) -> Void) {
        self.context = context
        self.connections = connections
        self.emit = emit
    }

    var isIdle: Bool { dials.isEmpty && owners.isEmpty }

    func start(
        _ purpose: Dial.Purpose, to target: Target, expecting peer: NamedNode? = nil, service: String,
        timeout: Duration, segmentSize: Int? = nil
    ) -> Dial {
        let dial = Dial(purpose, to: target, service: service, timeout: timeout, context: context)
        (dial.peer, dial.segmentSize) = (peer, segmentSize)
        dial.alarm.ring = { [unowned self] in tick(dial) }
        dials[dial.id] = dial
        context.log(
            .debug, "dialling",
            [
                "dial": dial.id, "to": "\(purpose)", "peer": peer?.description ?? target.key?.description,
                "addresses": target.addresses.uniqued().map(\.description).joined(separator: " "),
            ])
        if context.isSuspended { fail(dial, Failure(.suspended)) } else { race(dial) }
        return dial
    }

    /// The winner has what the dial came for, and lives on without it.
    func finish(_ dial: Dial) {
        if let winner = dial.winner { owners[winner.id] = nil }
        cancel(dial)
    }

    /// Ends a dial and its connections, with no event.
    func cancel(_ dial: Dial) {
        guard !exchange(&dial.isOver, with: true) else { return }
        dials[dial.id] = nil
        dial.alarm.retire()
        for id in dial.race.running.map(\.connection) + [dial.winner?.id].compactMap(\.self) {
            guard owners.removeValue(forKey: id) != nil, let connection = connections[id] else { continue }
            connections.drop(connection, Failure(.cancelled), telling: .withdrawn)
        }
    }

    func fail(_ dial: Dial, _ failure: Failure) {
        guard !dial.isOver else { return }
        cancel(dial)
        var failure = failure
        failure.peer = failure.cause == .reachedSelf ? nil : dial.peer ?? failure.peer
        context.log(
            .debug, "dial failed", ["dial": dial.id, "peer": failure.peer, "address": failure.address, "why": failure])
        emit(dial, .failed(failure))
    }

    func failAll(_ cause: Failure.Cause) { for dial in dials.values { fail(dial, Failure(cause)) } }

    // MARK: From its connections

    /// The host has answered, and the handshake begins.
    func reached(_ connection: Connection) {
        guard let dial = owners[connection.id] else { return }
        connection.limitTime(to: Timing.step)
        if connection.address.carrier.hasSegments, dial.stall?.connection.stage != .securing {
            dial.stall = (connection, dial.alarm.after(Timing.stalledHandshake))
        }
        dial.wasAnswered = true
        // Many handshakes at once are slow because of each other, and a second one with this peer would only add to that.
        let headStart = min(Timing.staggerAfterAnswer * dials.count, Timing.stalledHandshake)
        dial.race.wasAnswered(on: connection.id, holdingOthersUntil: context.now + headStart)
    }

    func greeted(_ connection: Connection, _ greeting: Greeting) {
        guard let dial = owners[connection.id], connection.stage == .greeting else { return }
        guard dial.target.instance ?? greeting.peer.id.instance == greeting.peer.id.instance else {
            return connections.drop(connection, Failure(.transport(.unreachable("another run of it answers there"))))
        }
        (dial.winner, dial.peer) = (connection, greeting.peer)
        for loser in dial.race.won(by: connection.id) { dismiss(loser) }
        emit(dial, .answered(connection, greeting))
    }

    func dropped(_ connection: Connection, _ failure: Failure) {
        guard let dial = owners.removeValue(forKey: connection.id) else { return }
        if failure.cause == .transport(.refused) { emit(dial, .portClosed(connection.address)) }
        if dial.winner === connection {
            // A device may run several listeners, and only one of them may take what we came for.
            guard [.peer(.notListening), .peer(.notPairing)].contains(failure.cause) else { return fail(dial, failure) }
            dial.winner = nil
            dial.race.reopen(avoiding: connection.address.port)
        }
        dial.race.lost(connection.id, to: failure, now: context.now)
        race(dial)
    }

    // MARK: Racing

    private func tick(_ dial: Dial) {
        guard !dial.alarm.isDue(dial.deadline) else { return timeOut(dial) }
        // Small packets have crossed and the handshake's have not, as on a path that drops the large ones with no word.
        if dial.alarm.isDue(dial.stall?.at), let stalled = dial.stall.take()?.connection, stalled.stage == .securing,
            dial.segmentSize != Limits.smallestSegment
        {
            dial.segmentSize = Limits.smallestSegment
            dial.race.repeatNow(stalled.address, now: context.now)
        }
        race(dial)
    }

    private func timeOut(_ dial: Dial) {
        if let winner = dial.winner {
            return fail(dial, Failure(winner.stage == .inviting ? .local(.noAnswer) : .timedOut))
        }
        for (id, address) in dial.race.running {
            dial.race.lost(id, to: Failure(.silence, address: address), now: context.now)
            dismiss(id)
        }
        fail(dial, dial.race.failure)
    }

    private func race(_ dial: Dial) {
        guard dial.winner == nil else { return }
        guard !dial.race.isLost else { return fail(dial, dial.race.failure) }
        guard dial.race.hasUntried, dial.alarm.isDue(dial.race.nextStart) else { return }
        let intent = Connection.Intent(
            key: dial.target.key, instance: dial.target.instance, service: dial.service, segmentSize: dial.segmentSize,
            host: dial.peer?.host)
        dial.race.start(now: context.now) { address in
            let time = address.carrier.timeToAnswer(isRedial: dial.purpose == .resume)
            let id = connections.dial(address, intent, within: time).id
            owners[id] = dial
            return id
        }
        if dial.race.hasUntried { dial.alarm.wake(at: dial.race.nextStart) }
    }

    private func dismiss(_ id: ConnectionID) {
        owners[id] = nil
        if let connection = connections[id] { connections.close(connection) }
    }
}
