// Racing a peer's addresses until one shows the right peer, and reporting how the attempt ended.
extension NodeCore {
    /// Where this node listens, and the interfaces on which a link-local address may lie.
    package func setListener(port: UInt16, hosts: [String], zones: [String], radio: Address? = nil) {
        // Only so many are told, and the radio must be among them.
        let addresses =
            hosts.prefix(Limits.addressesTold - 1).map { Address(host: $0, port: port) } + [radio].compactMap(\.self)
        let hasChanged = addresses != ownAddresses
        self.port = port
        self.zones = zones
        ownAddresses = addresses
        guard hasChanged else { return }
        for link in links.values {
            if link.parent == nil { post(.addresses(addresses), on: link) }
            link.interruption?.nextRedial = after(.zero)
            considerMoving(link)
        }
    }

    /// The host has answered, and the handshake begins.
    package func reached(_ id: ConnectionID) {
        guard let connection = connections[id], let attempt = connection.attempt else { return }
        connection.deadline = after(Timing.step)
        if !connection.address.isRadio { connection.stallsAt = after(Timing.stalledHandshake) }
        attempt.wasAnswered = true
        attempt.race.wasAnswered(now: now)
    }

    /// Nil once the dial has been given up.
    package func details(ofDial id: ConnectionID) -> DialDetails? {
        connections[id].map { DialDetails(key: $0.attempt?.target.key, segmentSize: $0.segmentSize) }
    }

    /// Small packets have crossed and the handshake's have not, as on a path that drops the large ones with no word.
    func dialAgainWithSmallestSegments(_ stalled: Connection) {
        stalled.stallsAt = nil
        guard let attempt = stalled.attempt, attempt.segmentSize != Limits.smallestSegment else { return }
        attempt.segmentSize = Limits.smallestSegment
        attempt.race.repeatNow(stalled.address, now: now)
        race(attempt)
    }

    func start(
        _ goal: Attempt.Goal, to target: Target, expecting peer: NamedNode? = nil, service: String, timeout: Duration,
        operation: OperationID? = nil
    ) {
        let attempt = Attempt(
            serial: nextSerial(), goal: goal, target: target, service: service, operation: operation, now: now,
            zones: zones)
        attempt.peer = peer
        // An invitation may wait minutes for a person, so nothing would show that it is stuck in a path.
        let isLarge = attempt.offer?.context.count ?? 0 > Limits.smallestSegment
        attempt.segmentSize = isLarge ? Limits.smallestSegment : attempt.link?.segmentSize
        attempt.deadline = after(timeout)
        attempts[attempt.serial] = attempt
        if let session = attempt.offer?.session { signal(.roster(session.id)) }
        if isSuspended { finish(attempt, .failure(Failure(.suspended))) } else { race(attempt) }
    }

    func tick(_ attempt: Attempt) {
        guard isDue(attempt.deadline) else { return race(attempt) }
        var failure = Failure(.timedOut)
        if case .inviting = attempt.winner.flatMap({ connections[$0] })?.phase { failure.cause = .local(.noAnswer) }
        if attempt.winner == nil {
            for (connection, address) in attempt.race.running {
                let silence = Failure(.transport(.unreachable("it does not answer")), address: address)
                attempt.race.lost(connection, to: silence, now: now)
                if let racer = connections[connection] { dismiss(racer) }
            }
            failure = attempt.race.failure
        }
        finish(attempt, .failure(failure))
    }

    private func race(_ attempt: Attempt) {
        guard attempt.winner == nil else { return }
        guard !attempt.race.isLost else { return finish(attempt, .failure(attempt.race.failure)) }
        guard attempt.race.hasUntried, isDue(attempt.race.nextStart) else { return }
        let id = nextSerial()
        guard let address = attempt.race.start(id, now: now) else { return }
        let connection = Connection(id: id, address: address)
        (connection.attempt, connection.segmentSize) = (attempt, attempt.segmentSize)
        let patienceOverIP = attempt.link == nil ? Timing.reach : Timing.reachAgain
        // A radio connects only at the peer's next advertisement, which may be seconds away.
        connection.deadline = after(address.isRadio ? Timing.step : patienceOverIP)
        connections[id] = connection
        commands.append(.dial(id, address))
        if attempt.race.hasUntried { wake(at: attempt.race.nextStart) }
    }

    private func dismiss(_ racer: Connection) {
        racer.attempt = nil
        close(racer)
    }

    func greeted(_ attempt: Attempt, by greeting: Greeting, on connection: Connection) {
        guard attempt.target.instance ?? greeting.peer.id.instance == greeting.peer.id.instance else {
            return drop(connection, Failure(.transport(.unreachable("another run of it answers there"))))
        }
        attempt.winner = connection.id
        attempt.peer = greeting.peer
        for loser in attempt.race.won(by: connection.id).compactMap({ connections[$0] }) { dismiss(loser) }
        switch attempt.goal {
        case .invite(let offer): present(offer, on: connection)
        case .resume(let link): askToResume(link, on: connection)
        case .rejoin(let link):
            connection.phase = .rejoining(link)
            send(.resume(link: link, received: 0), on: connection)
        case .probe: beginProbe(of: greeting.peer, on: connection)
        case .pair: beginPairing(with: greeting, on: connection)
        case .describe:
            connection.phase = .awaitingDescription
            send(.describe, on: connection)
        }
    }

    func lost(_ connection: ConnectionID, of attempt: Attempt, to failure: Failure) {
        guard attempts[attempt.serial] != nil else { return }
        if attempt.winner == connection {
            // A device may run several listeners, and only one of them may take what we came for.
            guard [.peer(.notListening), .peer(.notPairing)].contains(failure.cause), let address = failure.address
            else { return finish(attempt, .failure(failure)) }
            attempt.winner = nil
            attempt.race.reopen(avoiding: address.port)
        }
        attempt.race.lost(connection, to: failure, now: now)
        race(attempt)
    }

    /// Ends an attempt, with the connections that still belong to it. Detach the winner first to keep it.
    func finish(_ attempt: Attempt, _ result: Result<Outcome, Failure>) {
        guard attempts[attempt.serial] != nil else { return }
        attempts[attempt.serial] = nil
        let ids = attempt.race.running.map(\.connection) + [attempt.winner].compactMap(\.self)
        for connection in ids.compactMap({ connections[$0] }) where connection.attempt === attempt {
            drop(connection, Failure(.cancelled), telling: .withdrawn)
        }
        let result = result.mapError { failure in
            var failure = failure
            failure.peer = failure.cause == .reachedSelf ? nil : attempt.peer ?? failure.peer
            return failure
        }
        switch result {
        case .success(let outcome): complete(attempt.operation, outcome)
        case .failure(let failure): complete(attempt.operation, .failed(failure))
        }
        if case .describe(let key, let token) = attempt.goal { asked(key, token: token, result) }
        if let link = attempt.cutJoining, case .failure(let failure) = result { couldNotAsk(after: link, failure) }
        guard let offer = attempt.offer else { return }
        signal(.roster(offer.session.id))
        if let prospect = offer.prospect { triedByItself(prospect, with: offer, result) }
    }

    /// The connection has what its attempt came for, and lives on without it.
    func succeed(_ connection: Connection, _ outcome: Outcome) {
        if let attempt = connection.attempt.take() { finish(attempt, .success(outcome)) }
        complete(connection.operation.take(), outcome)
    }
}
