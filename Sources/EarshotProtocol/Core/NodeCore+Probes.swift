// A connection that only measures round trips. It needs no consent, and so can carry nothing else.
extension NodeCore {
    package func probe(_ target: Target, expecting peer: NamedNode?, service: String, timeout: Duration) -> OperationID
    {
        let operation = newOperation()
        start(.probe, to: target, expecting: peer, service: service, timeout: timeout, operation: operation)
        return operation
    }

    package func ping(over id: ConnectionID, timeout: Duration) -> OperationID {
        guard let connection = connections[id], case .probing(let running) = connection.phase else {
            return operation(thatFailed: .transport(.broken("the connection was closed")))
        }
        guard running == nil else { return operation(thatFailed: .local(.busy)) }
        let operation = newOperation()
        let number = UInt64(operation.serial)
        connection.phase = .probing(ping: (number, now))
        connection.operation = operation
        connection.deadline = after(timeout)
        send(.ping(number), on: connection)
        return operation
    }

    package func closeProbe(_ id: ConnectionID) {
        guard let connection = connections[id], case .probing = connection.phase else { return }
        drop(connection, Failure(.closed))
    }

    func beginProbe(of peer: NamedNode, on connection: Connection) {
        connection.phase = .probing(ping: nil)
        connection.deadline = after(Timing.idleProbe)
        succeed(connection, .probing(connection.id, peer, connection.address))
    }

    func answerPing(_ number: UInt64, on connection: Connection) throws(Violation) {
        guard connection.control.count < Limits.controlBacklog else { throw Violation("it pings and does not read") }
        connection.phase = .answeringPings
        connection.deadline = after(Timing.idleProbe)
        send(.pong(number), on: connection)
    }

    func pingReturned(sentAt: Instant, on connection: Connection) {
        connection.phase = .probing(ping: nil)
        connection.deadline = after(Timing.idleProbe)
        succeed(connection, .roundTrip(now - sentAt))
    }
}
