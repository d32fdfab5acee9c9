// Runs the pairing machine on a connection of its own, one pairing at a time.
extension NodeCore {
    package func pair(with target: Target, expecting peer: NamedNode?, service: String, timeout: Duration)
        -> OperationID
    {
        if let reason = obstacleToPairing() { return operation(thatFailed: .local(reason)) }
        let operation = newOperation()
        start(.pair, to: target, expecting: peer, service: service, timeout: timeout, operation: operation)
        return operation
    }

    /// Opens pairing until one peer has got as far as the digits.
    package func awaitPairing() -> OperationID {
        if let reason = obstacleToPairing() { return operation(thatFailed: .local(reason)) }
        let operation = newOperation()
        pairingListener = operation
        return operation
    }

    /// Passes on what the user said of the digits.
    package func answerPairing(_ operation: OperationID, digitsMatch: Bool) {
        guard let connection = connections.values.first(where: { $0.operation == operation }),
            case .pairing(var pairing) = connection.phase
        else { return }
        guard digitsMatch else { return refuse(connection, .digitsRejected) }
        guard pairing.confirm() else { return }
        send(.pairConfirm(addresses: ownAddresses), on: connection)
        proceed(pairing, on: connection)
    }

    private var isPairing: Bool {
        connections.values.contains { if case .pairing = $0.phase { true } else { false } }
    }

    private func obstacleToPairing() -> Reason? {
        if pairingAllowance.isUsedUp(now: now) { return .tooManyAttempts }
        return isPairing || pairingListener != nil ? .busy : nil
    }

    func beginPairing(with greeting: Greeting, on connection: Connection) {
        if let reason = obstacleToPairing() { return refuse(connection, reason) }
        run(commitment: nil, dialler: me.id.key, listener: greeting.peer.id.key, on: connection)
    }

    func askedToPair(commitment: [UInt8], by greeting: Greeting, on connection: Connection) {
        if pairingAllowance.isUsedUp(now: now) { return refuse(connection, .tooManyAttempts) }
        guard pairingListener != nil else { return refuse(connection, .notPairing) }
        guard !isPairing else { return refuse(connection, .busy) }
        run(commitment: commitment, dialler: greeting.peer.id.key, listener: me.id.key, on: connection)
    }

    private func run(commitment: [UInt8]?, dialler: KeyID, listener: KeyID, on connection: Connection) {
        // The listener's guess is spent with its nonce; the dialler's, when it reveals its own.
        if commitment != nil { pairingAllowance.began(now: now) }
        let (pairing, first) = Pairing.start(
            commitment: commitment, dialler: dialler, listener: listener, exporter: connection.exporter, crypto: crypto)
        connection.phase = .pairing(pairing)
        send(first, on: connection)
    }

    func receive(_ frame: Frame, in before: Pairing, on connection: Connection) throws(Violation) {
        var pairing = before
        if let reply = try pairing.receive(frame, crypto: crypto) { send(reply, on: connection) }
        if before.digits == nil, let digits = pairing.digits, let peer = connection.greeting?.peer {
            let rest = newOperation()
            if connection.isOutgoing {
                pairingAllowance.began(now: now)
            } else {
                guard let listener = pairingListener.take() else { return refuse(connection, .notPairing) }
                connection.operation = listener
            }
            succeed(connection, .digits(digits, peer, rest: rest))
            connection.operation = rest
            connection.deadline = after(Timing.pairing)
        }
        proceed(pairing, on: connection)
    }

    private func proceed(_ pairing: Pairing, on connection: Connection) {
        connection.phase = .pairing(pairing)
        guard let addresses = pairing.result, let greeting = connection.greeting else { return }
        pairingAllowance.succeeded()
        let device = Contact(
            key: greeting.peer.id.key, name: greeting.peer.name, addresses: [greeting.listener] + addresses)
        succeed(connection, .paired(device))
        linger(connection)
    }

    /// Tells a user who is waiting that someone has been guessing.
    func pairingEnded() {
        guard pairingAllowance.isUsedUp(now: now) else { return }
        complete(pairingListener.take(), .failed(Failure(.local(.tooManyAttempts))))
    }
}
