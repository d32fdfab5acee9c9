/// Runs a ``Pairing`` on a connection of its own, one at a time. Its stage is `pairing`, and only `closing` follows.
final class Pairings {
    private struct Running {
        let connection: Connection
        var pairing: Pairing
        /// Set on the dialler's side until the digits are known.
        var dial: Dial?
        /// The caller that waits for the end, once it has the digits.
        var rest: OperationID?
    }

    private let context: Context
    private let connections: Connections
    private let dialler: Dialler
    private var allowance = PairingAllowance()
    private var running: Running?
    /// The callers that wait for a dial's digits, and the one that waits for any peer's.
    private var callers: [Int: OperationID] = [:]
    private var listener: OperationID?

    init(_ context: Context, connections: Connections, dialler: Dialler) {
        self.context = context
        self.connections = connections
        self.dialler = dialler
    }

    // MARK: The app

    func pair(with target: Target, expecting peer: NamedNode?, service: String, timeout: Duration) -> OperationID {
        if let reason = obstacle() { return context.operations.failed(.local(reason)) }
        let operation = context.operations.begin()
        let dial = dialler.start(.pair, to: target, expecting: peer, service: service, timeout: timeout)
        callers[dial.id] = operation
        context.operations.whenCancelled(operation) { [dialler] in dialler.fail(dial, Failure(.cancelled)) }
        return operation
    }

    /// Opens pairing until one peer has got as far as the digits.
    func listen() -> OperationID {
        if let reason = obstacle() { return context.operations.failed(.local(reason)) }
        let operation = context.operations.begin()
        listener = operation
        context.operations.whenCancelled(operation) { [unowned self] in stopListening(.cancelled) }
        return operation
    }

    func stopListening(_ cause: Failure.Cause) { context.operations.complete(listener.take(), .failed(Failure(cause))) }

    /// Passes on what the user said of the digits.
    func answer(_ operation: OperationID, digitsMatch: Bool) {
        guard running?.rest == operation, let connection = running?.connection else { return }
        guard digitsMatch else { return connections.refuse(connection, .digitsRejected) }
        guard running?.pairing.confirm() == true else { return }
        connection.send(.pairConfirm(addresses: context.addresses))
        endIfConfirmed()
    }

    private func obstacle() -> Reason? {
        if allowance.isUsedUp(now: context.now) { return .tooManyAttempts }
        return running != nil || listener != nil ? .busy : nil
    }

    // MARK: The peer

    func handle(_ event: Dialler.Event, of dial: Dial) {
        switch event {
        case .answered(let connection, let greeting):
            if let reason = obstacle() { return connections.refuse(connection, reason) }
            run(on: connection, keys: (context.me.id.key, greeting.peer.id.key), commitment: nil, dial: dial)
        case .failed(let failure): context.operations.complete(callers.removeValue(forKey: dial.id), .failed(failure))
        case .portClosed: break
        }
    }

    func receiveCommitment(_ commitment: [UInt8], from peer: NamedNode, on connection: Connection) {
        if allowance.isUsedUp(now: context.now) { return connections.refuse(connection, .tooManyAttempts) }
        guard listener != nil else { return connections.refuse(connection, .notPairing) }
        guard running == nil else { return connections.refuse(connection, .busy) }
        // The listener's guess is spent with its nonce; the dialler's, when it reveals its own.
        allowance.began(now: context.now)
        run(on: connection, keys: (peer.id.key, context.me.id.key), commitment: commitment, dial: nil)
    }

    private func run(
        on connection: Connection, keys: (dialler: KeyID, listener: KeyID), commitment: [UInt8]?, dial: Dial?
    ) {
        let (pairing, first) = Pairing.start(
            commitment: commitment, dialler: keys.dialler, listener: keys.listener, exporter: connection.exporter,
            crypto: context.crypto)
        running = Running(connection: connection, pairing: pairing, dial: dial)
        connection.enter(.pairing)
        connection.send(first)
    }

    func receive(_ frame: Frame, from peer: NamedNode, on connection: Connection) throws(Violation) {
        if let reply = try running?.pairing.receive(frame, crypto: context.crypto) { connection.send(reply) }
        guard running?.rest == nil, let digits = running?.pairing.digits else { return endIfConfirmed() }
        let dial = running?.dial.take()
        guard let caller = dial.map({ callers.removeValue(forKey: $0.id) }) ?? listener.take() else {
            return connections.refuse(connection, .notPairing)
        }
        if let dial {
            allowance.began(now: context.now)
            dialler.finish(dial)
        }
        let rest = context.operations.begin()
        running?.rest = rest
        context.operations.whenCancelled(rest) { [connections] in
            connections.drop(connection, Failure(.cancelled), telling: .withdrawn)
        }
        context.operations.complete(caller, .digits(digits, peer, rest: rest))
        connection.limitTime(to: Timing.pairing)
    }

    private func endIfConfirmed() {
        guard let addresses = running?.pairing.result, let done = running.take(),
            let greeting = done.connection.greeting
        else { return }
        allowance.succeeded()
        context.log(.info, "paired", ["peer": greeting.peer])
        let device = Contact(
            key: greeting.peer.id.key, name: greeting.peer.name, addresses: [greeting.listener] + addresses)
        context.operations.complete(done.rest, .paired(device))
        connections.linger(done.connection)
    }

    func dropped(_ connection: Connection, _ failure: Failure) {
        guard running?.connection === connection else { return }
        context.operations.complete(running.take()?.rest, .failed(failure))
        // A user who is waiting should know that someone has been guessing.
        if allowance.isUsedUp(now: context.now) { stopListening(.local(.tooManyAttempts)) }
    }
}
