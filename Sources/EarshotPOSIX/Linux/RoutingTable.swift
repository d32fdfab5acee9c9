internal import CEarshotLibC
import EarshotLibC
import EarshotPlatform

/// What the kernel knows of links, routes and neighbours, by netlink. Asking sends no packet.
final class RoutingTable {
    private let kernel: RouteSocket

    init() throws(PlatformError) { kernel = try RouteSocket() }

    func close() { kernel.close() }

    /// Nil when the kernel could not be asked.
    func links() -> [InterfaceList.Link]? {
        guard let links = kernel.list(RTM_GETLINK, ifinfomsg()), let addresses = kernel.list(RTM_GETADDR, ifaddrmsg())
        else { return nil }
        let byLink = Dictionary(grouping: addresses) { Int($0.header.ifa_index) }
        return links.compactMap { reply in
            let index = Int(reply.header.ifi_index)
            return reply.attributes.text(IFLA_IFNAME).map { name in
                InterfaceList.Link(
                    index: index, name: name, flags: Int(reply.header.ifi_flags),
                    subnets: byLink[index, default: []].compactMap(Self.subnet),
                    kind: reply.attributes[IFLA_LINKINFO].flatMap { RouteSocket.Attributes($0).text(IFLA_INFO_KIND) },
                    master: reply.attributes.number(IFLA_MASTER))
            }
        }
    }

    /// The index of the interface by which a packet would leave. Nil if there is no route, or one that refuses.
    func interface(towards address: IPAddress) -> Int? {
        var header = rtmsg()
        header.rtm_family = UInt8(address.isIPv6 ? AF_INET6 : AF_INET)
        header.rtm_dst_len = UInt8(address.bytes.count * 8)
        let target = rtattr(rta_len: UInt16(4 + address.bytes.count), rta_type: UInt16(RTA_DST.rawValue))
        let replies = kernel.ask(RTM_GETROUTE, header, flags: NLM_F_ACK, attributes: bytes(of: target) + address.bytes)
        return replies?.first?.attributes.number(Int(RTA_OIF.rawValue))
    }

    /// The hardware address that a host on this interface's link is known to have.
    func hardwareAddress(of address: IPAddress, on interface: Int) -> [UInt8]? {
        var header = ndmsg()
        header.ndm_family = UInt8(address.isIPv6 ? AF_INET6 : AF_INET)
        header.ndm_ifindex = Int32(interface)
        let target = rtattr(rta_len: UInt16(4 + address.bytes.count), rta_type: UInt16(NDA_DST))
        let replies = kernel.ask(RTM_GETNEIGH, header, flags: NLM_F_ACK, attributes: bytes(of: target) + address.bytes)
        return replies?.first?.attributes[NDA_LLADDR].map(Array.init)
    }

    private static func subnet(_ reply: RouteSocket.Reply<ifaddrmsg>) -> NetworkInterface.Subnet? {
        let (header, attributes) = (reply.header, reply.attributes)
        // An IPv6 address cannot be bound while the kernel checks that nobody else has it. A notice follows the check.
        let isTentative = Int32(header.ifa_flags) & (IFA_F_TENTATIVE | IFA_F_OPTIMISTIC) == IFA_F_TENTATIVE
        // On a point-to-point link, IFA_ADDRESS is the other end's.
        guard [AF_INET, AF_INET6].contains(Int32(header.ifa_family)), !isTentative,
            let bytes = attributes[IFA_LOCAL] ?? attributes[IFA_ADDRESS]
        else { return nil }
        return .init(address: IPAddress(bytes: Array(bytes)), prefixLength: Int(header.ifa_prefixlen))
    }
}

/// Calls back when links, addresses or routes may have changed.
final class RoutingNotices {
    private let socket: WatchedDescriptor

    init(on loop: EventLoop, changed: @escaping () -> Void) throws(PlatformError) {
        let descriptor = makeSocket(AF_NETLINK, Int32(SOCK_RAW.rawValue), protocol: NETLINK_ROUTE)
        socket = try WatchedDescriptor(descriptor, toDo: "watch the network interfaces", on: loop)
        var groups = sockaddr_nl()
        groups.nl_family = sa_family_t(AF_NETLINK)
        groups.nl_groups = UInt32(
            RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE)
        let status = withUnsafePointer(to: groups) {
            $0.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                bind(descriptor, $0, socklen_t(MemoryLayout<sockaddr_nl>.size))
            }
        }
        guard status == 0 else {
            defer { close() }
            throw PlatformError("watch the network interfaces", code: errno)
        }
        socket.onReady = { _, _ in
            // A notice only says when to look again, so none needs parsing and a lost one does no harm.
            var byte: UInt8 = 0
            while recv(descriptor, &byte, 1, 0) > 0 || errno == ENOBUFS {}
            changed()
        }
        socket.watch()
    }

    func close() { socket.close() }
}
