internal import CEarshotUV
import EarshotPlatform
import EarshotSystem
import Glibc

/// The machine's interfaces, kept current by the kernel's notices.
final class InterfaceMonitor {
    private(set) var interfaces: [NetworkInterface] = []
    let chosen: [String]?
    private let notices: WatchedDescriptor
    /// Kept open, so that changes are still seen when descriptors have run out.
    let kernel: RouteSocket

    init(chosen: [String]?, on loop: EventLoop, changed: @escaping () -> Void) throws(PlatformError) {
        self.chosen = chosen
        kernel = try RouteSocket()
        do {
            notices = try WatchedDescriptor(
                makeSocket(AF_NETLINK, SOCK_RAW, protocol: NETLINK_ROUTE), toDo: "watch the network interfaces",
                on: loop)
        } catch {
            kernel.close()
            throw error
        }
        var groups = sockaddr_nl()
        groups.nl_family = sa_family_t(AF_NETLINK)
        groups.nl_groups = UInt32(
            RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE)
        let status = withUnsafePointer(to: groups) {
            $0.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                bind(notices.descriptor, $0, socklen_t(MemoryLayout<sockaddr_nl>.size))
            }
        }
        guard status == 0 else {
            defer { close() }
            throw PlatformError("watch the network interfaces", code: errno)
        }
        interfaces = InterfaceList.read(from: kernel, chosen: chosen) ?? []
        notices.onReady = { [unowned self] _, _ in
            // A notice only says when to look again, so none needs parsing and a lost one does no harm.
            var byte: UInt8 = 0
            while recv(notices.descriptor, &byte, 1, 0) > 0 || errno == ENOBUFS {}
            guard let current = InterfaceList.read(from: kernel, chosen: chosen), current != interfaces else { return }
            interfaces = current
            changed()
        }
        notices.watch()
    }

    func close() {
        notices.close()
        kernel.close()
    }
}
