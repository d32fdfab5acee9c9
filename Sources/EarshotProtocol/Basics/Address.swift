/// Where a listener may be. The host is numeric; only the transport interprets it.
package struct Address: Hashable, Sendable {
    package let host: String
    package let port: UInt16
    package let carrier: Carrier
    /// Set if the carrier is a relay. Such an address means something only here, and is never told to a peer.
    package private(set) var detour: Detour?

    package init(host: String, port: UInt16) {
        self.host = host
        self.port = port
        carrier = Carrier(host: host)
    }

    init(_ detour: Detour) {
        host = detour.relay.map { "relay-\($0.id.key.bytes.prefix(4).map(\.self).hex)" } ?? "relay"
        (port, carrier, self.detour) = (0, .relay, detour)
    }

    /// Of a host or a guest in this process. It too is never told to a peer.
    package init(inProcess node: NodeID) { (host, port, carrier) = (node.instance.bytes.hex, 0, .process) }

    var isLoopback: Bool { host.utf8.starts(with: "127.".utf8) || host == "::1" }

    /// A zone names one of this machine's interfaces, so it means nothing to a peer.
    /// By bytes: with a combining mark after it, a percent sign is another character.
    package var withoutZone: Address {
        Address(host: String(decoding: host.utf8.prefix { $0 != UInt8(ascii: "%") }, as: UTF8.self), port: port)
    }

    /// A link-local address with no zone could be on any link, so it becomes one address for each.
    func scoped(to zones: [String]) -> [Address] {
        guard host.utf8.starts(with: "fe80:".utf8), self == withoutZone else { return [self] }
        return zones.map { Address(host: "\(host)%\($0)", port: port) }
    }
}

/// The way to a peer through a member of one session.
package indirect enum Detour: Hashable, Sendable {
    /// Whichever turns out to reach it.
    case anyMember(of: SessionID)
    /// `hops` counts the direct links that it takes, since the relay's own may be relayed.
    case through(NamedNode, in: SessionID, hops: Int)

    package var relay: NamedNode? { if case .through(let relay, _, _) = self { relay } else { nil } }
    var hops: Int? { if case .through(_, _, let hops) = self { hops } else { nil } }

    var session: SessionID {
        switch self {
        case .anyMember(let session), .through(_, let session, _): session
        }
    }
}

/// Whom to dial. What is left out is accepted from whoever answers.
package struct Target: Sendable {
    package var key: KeyID?
    package var instance: RandomID?
    package var addresses: [Address]

    package init(key: KeyID?, instance: RandomID? = nil, addresses: [Address]) {
        self.key = key
        self.instance = instance
        self.addresses = addresses
    }
}

/// What discovery says about a node: a hint until a handshake proves the key.
package struct Sighting: Equatable, Sendable {
    package var node: NamedNode
    package var addresses: [Address]
    /// Whether it invites by itself, so that only one of the two needs to.
    package var invitesByItself: Bool

    package init(node: NamedNode, addresses: [Address], invitesByItself: Bool) {
        self.node = node
        self.addresses = addresses
        self.invitesByItself = invitesByItself
    }
}

/// A device and where it listens.
package struct Contact: Equatable, Sendable {
    package var key: KeyID
    package var name: String
    package var addresses: [Address]

    package init(key: KeyID, name: String, addresses: [Address]) {
        self.key = key
        self.name = name
        self.addresses = addresses
    }
}
