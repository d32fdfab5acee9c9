// What the transport reports, and the routing of frames by a connection's phase.
extension NodeCore {
    package func accepted(_ id: ConnectionID, from address: Address) {
        guard !isSuspended, makeRoomForStranger() else { return commands.append(.close(id)) }
        let connection = Connection(id: id, address: address)
        connection.deadline = after(Timing.step)
        connections[id] = connection
    }

    /// The handshake has proved that the other end holds this key.
    package func secured(_ id: ConnectionID, key: KeyID, exporter: [UInt8]) {
        guard let connection = connections[id], case .securing = connection.phase else { return }
        connection.exporter = exporter
        connection.phase = .greeting(key: key)
        guard let attempt = connection.attempt else { return }
        guard attempt.target.key ?? key == key else { return drop(connection, Failure(.wrongIdentity(found: key))) }
        sendHello(on: connection, service: attempt.service)
    }

    package func received(_ bytes: [UInt8], on id: ConnectionID) {
        guard let connection = connections[id], !connection.isCut else { return }
        if case .closing = connection.phase { return }
        connection.reader.append(bytes)
        do {
            while true {
                try receiveMessageRun(on: connection)
                guard let raw = connection.reader.next() else { break }
                try receive(raw, on: connection)
            }
        } catch {
            breakOff(connection, error)
        }
        if case .linked(let link, _) = connection.phase { heard(link) }
    }

    /// With no fault, the peer ended the stream in good order.
    package func closed(_ id: ConnectionID, fault: TransportFault?) {
        guard let connection = connections[id], !connection.isCut else { return }
        if cutIfPeerMayHaveJoined(connection) { return }
        if fault == .refused, let link = connection.attempt?.link { foundClosed(connection.address, of: link) }
        let isSecured = !connection.exporter.isEmpty
        drop(connection, Failure(.transport(fault ?? (isSecured ? .broken("the connection was closed") : .hungUp))))
    }

    /// The handshake was broken off, since the listener showed another key than the one meant.
    package func wasAnswered(_ id: ConnectionID, byWrongKey key: KeyID) {
        if let connection = connections[id] { drop(connection, Failure(.wrongIdentity(found: key))) }
    }

    /// The next bytes to write. Ask only while the transport has room: that is what keeps its buffer bounded.
    package func output(for id: ConnectionID) -> [UInt8]? {
        guard let connection = connections[id] else { return nil }
        connection.isMarkedForWriting = false
        var bytes = exchange(&connection.control, with: [])
        if case .linked(let link, _) = connection.phase { appendOutput(of: link, to: &bytes) }
        if case .closing = connection.phase, bytes.isEmpty, !connection.isFinished {
            connection.isFinished = true
            commands.append(.finish(id))
        }
        return bytes.isEmpty ? nil : bytes
    }

    func send(_ frame: Frame, on connection: Connection) {
        frame.encode(into: &connection.control)
        markForWriting(connection)
    }

    func markForWriting(_ connection: Connection?) {
        guard let connection, !connection.isMarkedForWriting else { return }
        connection.isMarkedForWriting = true
        writable.append(connection.id)
    }

    // MARK: Frames

    private func receive(_ raw: FrameReader.RawFrame, on connection: Connection) throws(Violation) {
        if case .closing = connection.phase { return }
        if raw.isSequenced {
            guard case .linked(let link, isReplayKnown: true) = connection.phase else {
                throw Violation("a payload came before admission")
            }
            return try receiveSequenced(raw, on: link)
        }
        let frame = try Frame(type: raw.type, body: raw.body)
        if case .unknown = frame {
            if case .linked = connection.phase { return }
            connection.framesSkipped += 1
            guard connection.framesSkipped <= Limits.framesSkipped else { throw Violation("too many unknown frames") }
            return
        }
        if case .greeting(let key) = connection.phase, case .hello(let hello) = frame {
            return greeted(connection, key: key, hello)
        }
        guard let greeting = connection.greeting else { throw Violation("a frame came before the hello") }
        switch (connection.phase, frame) {
        case (.linked(let link, _), _): try receive(frame, on: link, over: connection)
        case (.resuming(let link), _): try receive(frame, whileResuming: link, over: connection)
        case (.rejoining(let link), _): try receive(frame, whileRejoining: link, with: greeting, on: connection)
        case (_, .refuse(let reason, let text)): refused(connection, reason, text: text)
        case (.awaitingRequest(nil), .keyProof(let proof)): checkDiallersProof(proof, on: connection)
        case (.awaitingRequest(let key), .invite(let invite)): received(invite, provenKey: key, on: connection)
        case (.awaitingRequest(nil), .resume(let link, let received)):
            try askedToResume(link, received: received, by: greeting, on: connection)
        case (.awaitingRequest(nil), .pairCommit(let commitment)):
            askedToPair(commitment: commitment, by: greeting, on: connection)
        case (.awaitingRequest(nil), .ping(let number)), (.answeringPings, .ping(let number)):
            try answerPing(number, on: connection)
        case (.awaitingRequest(nil), .describe): describe(to: greeting, on: connection)
        case (.awaitingDescription, .description(let strings)):
            succeed(connection, .described(greeting.peer, strings: strings))
            close(connection)
        case (.probing(let sent?), .pong(let number)) where number == sent.number:
            pingReturned(sentAt: sent.sentAt, on: connection)
        case (.proving(let offer, let key), .keyProof(let proof)):
            checkListenersProof(proof, key: key, for: offer, on: connection)
        case (.inviting(let offer, let link), .accept(let session, let isMesh)):
            agree(connection, session: offer.session, link: link, remoteSession: session, peerIsMesh: isMesh)
        case (.agreed(let candidate), _): try receive(frame, for: candidate, from: greeting, on: connection)
        case (.pairing(let pairing), _): try receive(frame, in: pairing, on: connection)
        default: throw Violation("a frame out of turn")
        }
    }

    private func sendHello(on connection: Connection, service: String) {
        let uptime = (now - startedAt).wholeMilliseconds
        let port = connection.address.isRadio ? ownAddresses.first(where: \.isRadio)?.port ?? 0 : port
        let hello = Frame.Hello(
            instance: me.id.instance, uptimeMilliseconds: uptime, port: port, name: me.name, service: service,
            additions: .known)
        send(.hello(hello), on: connection)
    }

    private func greeted(_ connection: Connection, key: KeyID, _ hello: Frame.Hello) {
        let peer = NamedNode(id: NodeID(key: key, instance: hello.instance), name: hello.name)
        let listener =
            connection.isOutgoing ? connection.address : Address(host: connection.address.host, port: hello.port)
        let greeting = Greeting(
            peer: peer, service: connection.attempt?.service ?? hello.service, listener: listener,
            additions: hello.additions.intersection(.known))
        connection.greeting = greeting
        connection.deadline = after(Timing.step)
        if !connection.isOutgoing {
            sendHello(on: connection, service: hello.service)
            connection.phase = .awaitingRequest(provenKey: nil)
        }
        guard peer.id != me.id else { return drop(connection, Failure(.reachedSelf), telling: .other) }
        noticeSuccessor(greeting, uptimeMilliseconds: hello.uptimeMilliseconds)
        if let attempt = connection.attempt { greeted(attempt, by: greeting, on: connection) }
    }

    private func refused(_ connection: Connection, _ reason: Reason, text: String) {
        if reason == .duplicate, case .agreed(let candidate) = connection.phase {
            return settleDuplicate(candidate, on: connection, cause: .peer(.duplicate))
        }
        drop(connection, Failure(.peer(reason), text: text))
    }

    // MARK: Ending

    func refuse(_ connection: Connection, _ reason: Reason, text: String = "") {
        drop(connection, Failure(.local(reason), text: text), telling: reason)
    }

    private func breakOff(_ connection: Connection, _ violation: Violation) {
        if case .linked(let link, _) = connection.phase {
            end(link, .protocolViolation, text: violation.what, isOurDoing: true)
        } else {
            refuse(connection, .protocolViolation, text: violation.what)
        }
    }

    /// Ends a connection, and whatever depended on it. A link only loses its connection.
    func drop(_ connection: Connection, _ failure: Failure, telling reason: Reason? = nil) {
        var failure = failure
        failure.peer = connection.greeting?.peer
        failure.address = connection.address
        let phase = connection.phase
        var lastFrame: Frame?
        if let reason, connection.greeting != nil { lastFrame = .refuse(reason, text: failure.text) }
        let attempt = connection.attempt.take()
        close(connection, after: lastFrame)

        switch phase {
        case .deciding(_, let question): inviterWentAway(from: question)
        case .agreed(let candidate): abandon(candidate, with: connection.greeting?.peer.id)
        case .linked(let link, _): lostConnection(of: link)
        case .pairing: pairingEnded()
        default: break
        }
        complete(connection.operation.take(), .failed(failure))
        if let attempt { lost(connection.id, of: attempt, to: failure) }
    }

    /// Closes the socket only: at once, or after a last frame.
    func close(_ connection: Connection, after lastFrame: Frame? = nil) {
        guard connections[connection.id] != nil else { return }
        if let lastFrame, !connection.isCut {
            if case .closing = connection.phase { return }
            send(lastFrame, on: connection)
            return linger(connection)
        }
        connection.phase = .closing
        connection.deadline = nil
        connections[connection.id] = nil
        if let label = connection.datagrams?.label { datagramLabels[label] = nil }
        commands.append(.close(connection.id))
        if connections.isEmpty { signal(.connections) }
    }

    /// Closes once what is pending has had its chance to arrive.
    func linger(_ connection: Connection) {
        connection.phase = .closing
        connection.deadline = after(Timing.linger)
        markForWriting(connection)
    }

    func tick(_ connection: Connection) {
        if case .securing = connection.phase, isDue(connection.stallsAt) { dialAgainWithSmallestSegments(connection) }
        if case .agreed(let candidate) = connection.phase, isDue(candidate.nextTry) {
            askAfter(candidate, of: connection)
        }
        guard isDue(connection.deadline), !cutIfPeerMayHaveJoined(connection) else { return }
        switch connection.phase {
        case .closing: close(connection)
        case .securing, .greeting: drop(connection, Failure(.transport(.unreachable("it does not answer"))))
        case .awaitingIntroduction: refuse(connection, .notIntroduced)
        case .deciding, .pairing: refuse(connection, .noAnswer)
        default: drop(connection, Failure(.timedOut), telling: .withdrawn)
        }
    }

    /// Closes the oldest of the host that holds most, so that its flood cannot push out another's handshake. Those that
    /// a person is looking at stay; they have a lower limit of their own.
    private func makeRoomForStranger() -> Bool {
        guard connections.count >= Limits.strangers else { return true }
        var strangers = 0
        var evictable: [Connection] = []
        for connection in connections.values where !connection.isOutgoing {
            switch connection.phase {
            case .linked: continue
            case .deciding, .pairing: break
            default: evictable.append(connection)
            }
            strangers += 1
        }
        guard strangers >= Limits.strangers else { return true }
        let shares = Dictionary(evictable.map { ($0.address.host, 1) }, uniquingKeysWith: +)
        let most = shares.values.max()
        guard let oldest = evictable.first(where: { shares[$0.address.host] == most }) else { return false }
        drop(oldest, Failure(.local(.busy)))
        return true
    }
}
