/// Connections that only measure round trips. They need no consent, and so can carry nothing else.
///
/// Its stages are `probing` and `answeringPings`, and only `closing` follows them.
final class Probes {
    private let context: Context
    private let connections: Connections
    private let dialler: Dialler
    /// The callers that wait for a dial.
    private var callers: [Int: OperationID] = [:]
    /// The one ping that a probe may have under way. It is numbered by its operation.
    private var pings: [ConnectionID: (operation: OperationID, sentAt: Instant)] = [:]

    init(_ context: Context, connections: Connections, dialler: Dialler) {
        self.context = context
        self.connections = connections
        self.dialler = dialler
    }

    func open(to target: Target, expecting peer: NamedNode?, service: String, timeout: Duration) -> OperationID {
        let operation = context.operations.begin()
        let dial = dialler.start(.probe, to: target, expecting: peer, service: service, timeout: timeout)
        callers[dial.id] = operation
        context.operations.whenCancelled(operation) { [dialler] in dialler.fail(dial, Failure(.cancelled)) }
        return operation
    }

    func handle(_ event: Dialler.Event, of dial: Dial) {
        switch event {
        case .answered(let connection, let greeting):
            dialler.finish(dial)
            connection.enter(.probing, for: Timing.idleProbe)
            context.operations.complete(
                callers.removeValue(forKey: dial.id), .probing(connection.id, greeting.peer, connection.address))
        case .failed(let failure): context.operations.complete(callers.removeValue(forKey: dial.id), .failed(failure))
        case .portClosed: break
        }
    }

    func ping(over id: ConnectionID, timeout: Duration) -> OperationID {
        guard let connection = connections[id], connection.stage == .probing else {
            return context.operations.failed(.connectionClosed)
        }
        guard pings[id] == nil else { return context.operations.failed(.local(.busy)) }
        let operation = context.operations.begin()
        pings[id] = (operation, context.now)
        context.operations.whenCancelled(operation) { [connections] in
            connections.drop(connection, Failure(.cancelled), telling: .withdrawn)
        }
        connection.limitTime(to: timeout)
        connection.send(.ping(UInt64(operation.serial)))
        return operation
    }

    func close(_ id: ConnectionID) {
        if let connection = connections[id], connection.stage == .probing {
            connections.drop(connection, Failure(.closed))
        }
    }

    func receivePing(_ number: UInt64, on connection: Connection) throws(Violation) {
        guard connection.unsentBytes < Limits.controlBacklog else { throw Violation("it pings and does not read") }
        connection.enter(.answeringPings, for: Timing.idleProbe)
        connection.send(.pong(number))
    }

    func receivePong(_ number: UInt64, on connection: Connection) throws(Violation) {
        guard let ping = pings[connection.id], number == UInt64(ping.operation.serial) else { throw .outOfTurn }
        pings[connection.id] = nil
        connection.limitTime(to: Timing.idleProbe)
        context.operations.complete(ping.operation, .roundTrip(context.now - ping.sentAt))
    }

    func dropped(_ connection: Connection, _ failure: Failure) {
        context.operations.complete(pings.removeValue(forKey: connection.id)?.operation, .failed(failure))
    }
}

extension Violation {
    static let outOfTurn = Violation("a frame out of turn")
}
