internal import CEarshotUV
import EarshotPlatform
import EarshotSystem
import Glibc

/// The kernel's links and addresses, read as interfaces. `getifaddrs` names an address by its label, which may be any.
enum InterfaceList {
    private struct Link {
        let index: Int
        let name: String
        let flags: Int
        /// Nil for real hardware.
        let kind: String?
        let master: Int?
    }

    /// How Docker, Podman, LXC, Kubernetes, libvirt, VirtualBox and VMware name what they add to a host.
    private static let guestNetworkNames = [
        "docker", "br-", "veth", "podman", "cni", "flannel", "cali", "lxcbr", "lxdbr", "incusbr", "virbr", "vboxnet",
        "vmnet",
    ]
    /// Reserved for documentation, so only a default route leads there. Nothing is sent to them.
    private static let farAway = ["203.0.113.1", "2001:db8::1"].compactMap(IPAddress.init(text:))

    /// Likeliest to lead to nearby devices first. Nil when the kernel could not be asked, which says nothing of them.
    static func read(from kernel: RouteSocket, chosen: [String]?) -> [NetworkInterface]? {
        guard let links = kernel.list(RTM_GETLINK, ifinfomsg())?.compactMap(link),
            let addresses = kernel.list(RTM_GETADDR, ifaddrmsg())
        else { return nil }
        let byLink = Dictionary(grouping: addresses) { Int($0.header.ifa_index) }
        let gateways = farAway.compactMap(kernel.interface(towards:))
        let uplinked = Set(links.filter { [nil, "bond", "vlan"].contains($0.kind) }.compactMap(\.master))
        let interfaces = links.map { link in
            let isLoopback = link.flags & IFF_LOOPBACK != 0
            // IPv6 multicast does not work on loopback.
            let subnets = byLink[link.index, default: []].compactMap(subnet).filter {
                !isLoopback || !$0.address.isIPv6
            }
            var interface = NetworkInterface(
                name: link.name, index: link.index,
                status: chosen?.contains(link.name) == false ? .notChosen : status(flags: link.flags),
                isLoopback: isLoopback, subnets: subnets)
            if interface.carriesConnections, subnets.isEmpty { interface.status = .noAddress }
            interface.reach = reach(
                of: link, isGateway: gateways.contains(link.index), hasUplink: uplinked.contains(link.index))
            return interface
        }
        return interfaces.sorted { ($0.reach, $0.index) < ($1.reach, $1.index) }
    }

    private static func link(_ reply: RouteSocket.Reply<ifinfomsg>) -> Link? {
        reply.attributes.text(IFLA_IFNAME).map { name in
            Link(
                index: Int(reply.header.ifi_index), name: name, flags: Int(reply.header.ifi_flags),
                kind: reply.attributes[IFLA_LINKINFO].flatMap { RouteSocket.Attributes($0).text(IFLA_INFO_KIND) },
                master: reply.attributes.number(IFLA_MASTER))
        }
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

    private static func status(flags: Int) -> NetworkInterface.Status {
        if flags & IFF_UP == 0 { return .down }
        if flags & IFF_RUNNING == 0 { return .noCarrier }
        if flags & IFF_LOOPBACK != 0 { return .usable }
        return flags & IFF_MULTICAST == 0 || flags & IFF_POINTOPOINT != 0 ? .noMulticast : .usable
    }

    private static func reach(of link: Link, isGateway: Bool, hasUplink: Bool) -> NetworkInterface.Reach {
        if link.flags & IFF_LOOPBACK != 0 { return .thisHost }
        if link.kind == "tun" || status(flags: link.flags) == .noMulticast { return .tunnel }
        if isGateway { return .mainNetwork }
        if hasUplink { return .network }
        if guestNetworkNames.contains(where: link.name.hasPrefix) || link.kind == "dummy" { return .guests }
        return link.kind == "bridge" ? .bridge : .network
    }
}
