package struct IPAddress: Hashable, Sendable {
    /// 4 or 16.
    package let bytes: [UInt8]

    package init(bytes: [UInt8]) { self.bytes = bytes }

    package var isIPv6: Bool { bytes.count == 16 }
    package var needsZone: Bool { isIPv6 && bytes.starts(with: [0xFE, 0x80]) }
    package var isLinkLocal: Bool { needsZone || (!isIPv6 && bytes.starts(with: [169, 254])) }
    package var isLoopback: Bool { isIPv6 ? bytes == Array(repeating: 0, count: 15) + [1] : bytes.first == 127 }

    package func shares(prefix length: Int, with other: IPAddress) -> Bool {
        guard bytes.count == other.bytes.count else { return false }
        return bytes.indices.allSatisfy { index in
            let ignoredBits = 8 - min(8, max(0, length - 8 * index))
            return (bytes[index] ^ other.bytes[index]) >> ignoredBits == 0
        }
    }
}

package struct NetworkInterface: Hashable, Sendable {
    package enum Status: Sendable {
        case usable
        /// Carries connections, as a VPN does, but no discovery.
        case noMulticast
        case notChosen
        case down
        case noCarrier
        case noAddress
    }

    /// Whom it probably leads to. Apart from this host, the likeliest way to a nearby device comes first.
    package enum Reach: Comparable, Sendable {
        case thisHost
        /// It has the default route.
        case mainNetwork
        case network
        case tunnel
        /// A bridge with no hardware in it.
        case bridge
        /// This host's containers and virtual machines.
        case guests
    }

    package struct Subnet: Hashable, Sendable {
        package var address: IPAddress
        package var prefixLength: Int

        package init(address: IPAddress, prefixLength: Int) {
            self.address = address
            self.prefixLength = prefixLength
        }
    }

    package var name: String
    package var index: Int
    package var status: Status
    package var isLoopback: Bool
    package var subnets: [Subnet]
    package var reach = Reach.network
    /// Why a socket for discovery cannot be opened on it just now.
    package var discoveryProblem: String?

    package init(name: String, index: Int, status: Status, isLoopback: Bool, subnets: [Subnet]) {
        self.name = name
        self.index = index
        self.status = status
        self.isLoopback = isLoopback
        self.subnets = subnets
    }

    package var addresses: [IPAddress] { subnets.map(\.address) }
    package var carriesConnections: Bool { status == .usable || status == .noMulticast }

    package func isOnLink(_ address: IPAddress) -> Bool {
        (address.isLinkLocal && !isLoopback)
            || subnets.contains { $0.address.shares(prefix: $0.prefixLength, with: address) }
    }
}

extension [NetworkInterface] {
    /// Whether a connection keeps to the chosen interfaces. Its local address alone does not show that, since a host
    /// takes packets for any of its addresses on any link.
    /// - Parameters:
    ///   - remote: Where it comes from.
    ///   - local: What it has dialled.
    ///   - exit: Gives the index of the interface by which answers would leave.
    package func carry(from remote: IPAddress, to local: IPAddress, exit: (IPAddress) -> Int?) -> Bool {
        let used = filter(\.carriesConnections)
        guard used.contains(where: { $0.addresses.contains(local) }) else { return false }
        if remote.isLoopback || contains(where: { $0.addresses.contains(remote) }) { return true }
        return used.contains { $0.isOnLink(remote) } || exit(remote).map(used.map(\.index).contains) == true
    }
}
