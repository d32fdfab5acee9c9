internal import CEarshotUV
import EarshotPlatform
import Glibc

/// The machine's interfaces, kept current by the kernel's notices.
final class InterfaceMonitor {
    private(set) var interfaces: [NetworkInterface] = []
    let chosen: [String]?
    private let notices: WatchedDescriptor

    init(chosen: [String]?, on loop: EventLoop, changed: @escaping () -> Void) throws(PlatformError) {
        self.chosen = chosen
        notices = try WatchedDescriptor(
            makeSocket(AF_NETLINK, SOCK_RAW, protocol: NETLINK_ROUTE), toDo: "watch the network interfaces", on: loop)
        var groups = sockaddr_nl()
        groups.nl_family = sa_family_t(AF_NETLINK)
        groups.nl_groups = UInt32(RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR)
        let status = withUnsafePointer(to: groups) {
            $0.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                bind(notices.descriptor, $0, socklen_t(MemoryLayout<sockaddr_nl>.size))
            }
        }
        guard status == 0 else {
            defer { notices.close() }
            throw PlatformError("watch the network interfaces", code: errno)
        }
        interfaces = listInterfaces(chosen: chosen) ?? []
        notices.onReady = { [unowned self] _, _ in
            // A notice only says when to look again, so none needs parsing and a lost one does no harm.
            var byte: UInt8 = 0
            while recv(notices.descriptor, &byte, 1, 0) > 0 || errno == ENOBUFS {}
            guard let current = listInterfaces(chosen: chosen), current != interfaces else { return }
            interfaces = current
            changed()
        }
        notices.watch()
    }

    func close() { notices.close() }
}

/// Nil when the kernel could not be asked, which says nothing of the interfaces.
package func listInterfaces(chosen: [String]?) -> [NetworkInterface]? {
    var first: UnsafeMutablePointer<ifaddrs>?
    guard getifaddrs(&first) == 0, let first else { return nil }
    defer { freeifaddrs(first) }
    var interfaces: [NetworkInterface] = []
    for entry in sequence(first: first.pointee, next: { $0.ifa_next?.pointee }) {
        // An alias such as eth0:1 belongs to eth0.
        let name = String(String(cString: entry.ifa_name).prefix { $0 != ":" })
        if !interfaces.contains(where: { $0.name == name }) {
            let flags = Int(entry.ifa_flags)
            interfaces.append(
                NetworkInterface(
                    name: name, index: Int(if_nametoindex(name)),
                    status: chosen?.contains(name) == false ? .notChosen : status(flags: flags),
                    isLoopback: flags & IFF_LOOPBACK != 0, subnets: []))
        }
        guard let position = interfaces.firstIndex(where: { $0.name == name }),
            let address = SocketAddress(entry.ifa_addr), !isTentative(address)
        else { continue }
        let prefixLength = SocketAddress(entry.ifa_netmask)?.address.bytes.map(\.nonzeroBitCount).reduce(0, +)
        interfaces[position].subnets.append(.init(address: address.address, prefixLength: prefixLength ?? 128))
    }
    for position in interfaces.indices {
        // IPv6 multicast does not work on loopback.
        if interfaces[position].isLoopback { interfaces[position].subnets.removeAll(where: \.address.isIPv6) }
        if interfaces[position].carriesConnections, interfaces[position].subnets.isEmpty {
            interfaces[position].status = .noAddress
        }
    }
    return interfaces.filter { $0.index != 0 }
}

private func status(flags: Int) -> NetworkInterface.Status {
    if flags & IFF_UP == 0 { return .down }
    if flags & IFF_RUNNING == 0 { return .noCarrier }
    if flags & IFF_LOOPBACK != 0 { return .usable }
    return flags & IFF_MULTICAST == 0 || flags & IFF_POINTOPOINT != 0 ? .noMulticast : .usable
}

/// An IPv6 address cannot be bound while the kernel checks that nobody else has it. A notice follows the check.
private func isTentative(_ address: SocketAddress) -> Bool {
    guard address.address.isIPv6 else { return false }
    let probe = makeSocket(AF_INET6, SOCK_DGRAM)
    guard probe >= 0 else { return false }
    defer { close(probe) }
    return address.withKernelForm { bind(probe, $0, $1) } != 0 && errno == EADDRNOTAVAIL
}
