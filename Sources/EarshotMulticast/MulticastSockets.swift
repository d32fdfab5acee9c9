import EarshotPlatform

/// For each interface and family, a socket in the mDNS group and one with an ephemeral port.
package protocol MulticastSockets: AnyObject {
    /// Opens and closes sockets until there are just those for these interfaces.
    func use(_ interfaces: [NetworkInterface])
    /// Gives the reason if it could not be sent.
    func send(_ datagram: Datagram) -> String?
}

/// One packet of multicast DNS.
package struct Datagram: Sendable {
    package var bytes: [UInt8]
    package var interface: Int
    package var isIPv6: Bool
    package var usesGroupPort: Bool
    /// The source, or the destination. Nil is the group.
    package var peer: (address: IPAddress, port: UInt16)?

    package init(
        bytes: [UInt8], interface: Int, isIPv6: Bool, usesGroupPort: Bool, peer: (address: IPAddress, port: UInt16)?
    ) {
        self.bytes = bytes
        self.interface = interface
        self.isIPv6 = isIPv6
        self.usesGroupPort = usesGroupPort
        self.peer = peer
    }
}
