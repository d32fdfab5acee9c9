import EarshotPlatform

/// Which hardware address each peer on the link had when it last shook hands.
///
/// A refused connection is taken for a process that has died. When two machines share an IP address, it is the wrong one
/// that refuses, and this tells the two apart.
struct Neighbours {
    private static let limit = 1024

    private let kernel: RoutingTable
    private var known: [IPAddress: [UInt8]] = [:]

    init(kernel: RoutingTable) { self.kernel = kernel }

    mutating func remember(_ host: SocketAddress) {
        guard !host.address.isLoopback, let hardware = hardwareAddress(of: host) else { return }
        if known[host.address] == nil, known.count >= Self.limit { _ = known.popFirst() }
        known[host.address] = hardware
    }

    func isAnotherMachine(at host: SocketAddress) -> Bool {
        guard let before = known[host.address], let now = hardwareAddress(of: host) else { return false }
        return now != before
    }

    private func hardwareAddress(of host: SocketAddress) -> [UInt8]? {
        let interface = host.address.needsZone ? Int(host.zone) : kernel.interface(towards: host.address)
        return interface.flatMap { kernel.hardwareAddress(of: host.address, on: $0) }
    }
}
