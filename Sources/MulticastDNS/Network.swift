/// Time since an arbitrary start.
package typealias Moment = Duration

/// An IP address in network byte order: 4 or 16 bytes.
package struct HostAddress: Sendable, Hashable {
    package var bytes: [UInt8]

    package init(bytes: [UInt8]) {
        self.bytes = bytes
    }

    var family: Family? {
        switch bytes.count {
        case 4: .v4
        case 16: .v6
        default: nil
        }
    }
}

package enum Family: Sendable, Hashable, CaseIterable {
    case v4, v6
}

/// One interface. A family is used on it when it has an address of that family.
package struct NetworkLink: Sendable, Hashable {
    package var index: Int
    package var addresses: [HostAddress]

    package init(index: Int, addresses: [HostAddress]) {
        self.index = index
        self.addresses = addresses
    }

    var channels: [Channel] {
        Family.allCases.filter { family in addresses.contains { $0.family == family } }
            .map { Channel(link: index, family: $0) }
    }
}

package struct Endpoint: Sendable, Hashable {
    package var address: HostAddress
    package var port: UInt16

    package init(address: HostAddress, port: UInt16) {
        self.address = address
        self.port = port
    }
}

/// Which of a link's sockets a packet uses.
package enum Port: Sendable, Hashable {
    /// The socket on port 5353.
    case shared
    /// The socket on an ephemeral port, whose queries draw immediate unicast answers.
    case oneShot
}

package struct Packet: Sendable, Hashable {
    package var bytes: [UInt8]
    package var link: Int
    package var family: Family
    package var port: Port
    /// Incoming: the source. Outgoing: the unicast destination, or nil for the multicast group.
    package var peer: Endpoint?
    /// Incoming: the source is in none of the link's subnets, so it would ignore a unicast answer (RFC 6762, 11).
    package var isFromOtherSubnet = false

    package init(bytes: [UInt8], link: Int, family: Family, port: Port, peer: Endpoint? = nil) {
        self.bytes = bytes
        self.link = link
        self.family = family
        self.port = port
        self.peer = peer
    }
}

/// What a packet's header claims, for diagnostics.
package enum PacketKind: Sendable, Hashable {
    case query, response

    package init?(_ bytes: [UInt8]) {
        guard bytes.count >= Header.size else { return nil }
        self = (UInt16(bytes[2]) << 8) & Header.response == 0 ? .query : .response
    }
}

/// One family on one link: the audience of a multicast packet.
struct Channel: Hashable {
    var link: Int
    var family: Family

    func packet(_ bytes: [UInt8], from port: Port = .shared, to peer: Endpoint? = nil) -> Packet {
        Packet(bytes: bytes, link: link, family: family, port: port, peer: peer)
    }
}

func earlier(_ first: Moment?, _ second: Moment?) -> Moment? {
    guard let first, let second else { return first ?? second }
    return min(first, second)
}
