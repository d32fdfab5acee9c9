import EarshotProtocol

/// A connection that measures round trips. The peer's app is not asked, and does not hear of it.
public final class Probe: Sendable {
    /// Who answered, as the handshake proved.
    public let peer: Peer
    /// The address that answered first.
    public let address: Address
    private let node: Node
    private let connection: ConnectionID

    fileprivate init(node: Node, connection: ConnectionID, peer: Peer, address: Address) {
        self.node = node
        self.connection = connection
        self.peer = peer
        self.address = address
    }

    deinit { close() }

    /// Times one round trip. A timeout or a cancellation closes the probe, as does a minute without use.
    public func roundTrip(timeout: Duration = .seconds(10)) async throws -> Duration {
        let outcome = try await node.engine.perform { $0.core.ping(over: connection, timeout: timeout) }
        guard case .roundTrip(let time) = outcome else { throw EarshotError.closed }
        return time
    }

    /// Ends the connection, as releasing the probe does.
    public func close() { node.engine.update { $0.core.closeProbe(connection) } }
}

extension Node {
    /// Connects to a peer only to see that it is there, and how far. Cancelling leaves nothing behind.
    public func probe(_ peer: some Dialable, timeout: Duration = .seconds(10)) async throws -> Probe {
        let (destination, timeout) = try await engine.resolve(peer, within: timeout)
        let outcome = try await engine.perform { state in
            state.core.probe(
                destination.target, expecting: destination.expected, service: destination.service ?? service,
                timeout: timeout)
        }
        guard case .probing(let connection, let peer, let address) = outcome else { throw EarshotError.closed }
        return Probe(node: self, connection: connection, peer: Peer(peer), address: Address(address))
    }
}
