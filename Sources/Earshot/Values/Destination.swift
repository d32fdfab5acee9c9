import EarshotProtocol

/// Anything that can be dialled: a ``NearbyPeer``, a ``Peer``, a ``PairedDevice``, a ``PeerLink`` or an ``Address``.
public protocol Dialable: Sendable {
    var destination: Destination { get }
}

/// Whom to dial, and where.
public struct Destination: Sendable {
    var target: Target
    /// For messages and states, until the handshake says who it is.
    var expected: NamedNode?
    var service: String?
    /// Whether the one address is as a person typed it, and may be a host name.
    var needsResolving = false
    /// Whether it has no addresses, but for those that the node knows or finds.
    var needsFinding = false
}

extension Destination: Dialable {
    public var destination: Destination { self }
}

extension Address: Dialable {
    public var destination: Destination {
        Destination(target: Target(key: nil, addresses: [raw]), needsResolving: raw.carrier == .ip)
    }
}

extension PeerLink: Dialable {
    public var destination: Destination {
        let addresses = hosts.map { EarshotProtocol.Address(host: $0, port: port) }
        return Destination(target: Target(key: id.key, addresses: addresses))
    }
}

extension Peer: Dialable {
    /// Any run of its device will do. It is looked for where it was last, by discovery, and through the members.
    public var destination: Destination {
        Destination(target: Target(key: id.key, addresses: []), expected: node, needsFinding: true)
    }
}

extension PairedDevice: Dialable {
    public var destination: Destination { Destination(target: Target(key: id.key, addresses: likelyAddresses)) }
}

extension NearbyPeer: Dialable {
    /// Any run of the identity will do: the one that discovery saw may have been restarted since.
    public var destination: Destination {
        Destination(
            target: Target(key: peer.id.key, addresses: addresses.map(\.raw)), expected: peer.node, service: service)
    }
}

extension NearbyPeer {
    /// This very run, for callers whose processes share an identity and are different peers all the same.
    package var exactDestination: Destination {
        var exact = destination
        exact.target.instance = peer.node.id.instance
        return exact
    }
}

extension PeerID {
    /// The ports that this identity tries first. They are the same at every start, so an address stays good.
    ///
    /// They lie above the range from which Linux picks ports for outgoing connections.
    var usualPorts: ClosedRange<UInt16> {
        let bytes = key.bytes
        let first = 61_000 + (UInt16(bytes[0]) << 8 | UInt16(bytes[1])) % 1_134 * 4
        return first...first + 3
    }
}
