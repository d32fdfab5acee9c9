import EarshotLibC
import EarshotPlatform
import EarshotSystem

/// What `getifaddrs` and a connected UDP socket tell of links and routes. Asking sends no packet.
final class RoutingTable {
    init() throws(PlatformError) {}

    /// It keeps nothing open.
    func close() {}

    /// Nil when the kernel could not be asked.
    func links() -> [InterfaceList.Link]? {
        var first: UnsafeMutablePointer<ifaddrs>?
        guard getifaddrs(&first) == 0, let first else { return nil }
        defer { freeifaddrs(first) }
        var links: [String: InterfaceList.Link] = [:]
        for entry in sequence(first: first.pointee, next: { $0.ifa_next?.pointee }) {
            // An alias, such as eth0:1, is one more address of its link.
            let name = String(String(cString: entry.ifa_name).prefix { $0 != ":" })
            if links[name] == nil {
                let (index, flags) = (Int(if_nametoindex(name)), Int(entry.ifa_flags))
                guard index != 0 || errno == ENODEV || errno == ENXIO else { return nil }
                // Loopback has one name on every system, so that EARSHOT_INTERFACES=lo means the same.
                let isLoopback = flags & Int(IFF_LOOPBACK) != 0
                if index != 0 { links[name] = .init(index: index, name: isLoopback ? "lo" : name, flags: flags) }
            }
            guard let address = SocketAddress(entry.ifa_addr)?.address, let mask = entry.ifa_netmask else { continue }
            links[name]?.subnets.append(.init(address: address, prefixLength: Self.length(of: mask, for: address)))
        }
        return Array(links.values)
    }

    /// The index of the interface whose address a packet would carry. Nil if there is no route, or one that refuses.
    func interface(towards address: IPAddress) -> Int? {
        let target = SocketAddress(address: address, port: 9)
        let socket = makeSocket(target.family, datagramSocket)
        guard socket >= 0 else { return nil }
        defer { EarshotLibC.close(socket) }
        guard target.withKernelForm({ connect(socket, $0, $1) }) == 0, let source = SocketAddress.local(of: socket)
        else { return nil }
        return links()?.first { $0.subnets.contains { $0.address == source.address } }?.index
    }

    /// POSIX has no way to read the table of neighbours.
    func hardwareAddress(of address: IPAddress, on interface: Int) -> [UInt8]? { nil }

    private static func length(of mask: UnsafePointer<sockaddr>, for address: IPAddress) -> Int {
        let start =
            address.isIPv6
            ? MemoryLayout.offset(of: \sockaddr_in6.sin6_addr) : MemoryLayout.offset(of: \sockaddr_in.sin_addr)
        let bytes = UnsafeRawBufferPointer(
            start: mask, count: size(of: mask, expecting: (start ?? 0) + address.bytes.count))
        return bytes.dropFirst(start ?? 0).reduce(0) { $0 + $1.nonzeroBitCount }
    }
}

/// Calls back when links, addresses or routes may have changed.
final class RoutingNotices {
    private let poll: Poll

    init(on loop: EventLoop, changed: @escaping () -> Void) throws(PlatformError) {
        poll = try Poll(on: loop, look: changed)
    }

    func close() { poll.close() }
}
