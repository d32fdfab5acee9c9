import EarshotLibC
import EarshotPlatform
import EarshotSystem

/// The kernel's links and addresses, read as interfaces.
enum InterfaceList {
    struct Link {
        let index: Int
        let name: String
        let flags: Int
        var subnets: [NetworkInterface.Subnet] = []
        /// Nil for real hardware, and where the system does not say.
        var kind: String?
        var master: Int?
    }

    /// How Docker, Podman, LXC, Kubernetes, libvirt, VirtualBox, VMware and macOS name what they add to a host.
    private static let guestNetworkNames = [
        "docker", "br-", "veth", "podman", "cni", "flannel", "cali", "lxcbr", "lxdbr", "incusbr", "virbr", "vboxnet",
        "vmnet", "vmenet", "bridge10",
    ]
    /// Reserved for documentation, so only a default route leads there. Nothing is sent to them.
    private static let farAway = ["203.0.113.1", "2001:db8::1"].compactMap(IPAddress.init(text:))

    /// Likeliest to lead to nearby devices first. Nil when the kernel could not be asked, which says nothing of them.
    static func read(from kernel: RoutingTable, chosen: [String]?) -> [NetworkInterface]? {
        guard let links = kernel.links() else { return nil }
        let gateways = farAway.compactMap(kernel.interface(towards:))
        let uplinked = Set(links.filter { [nil, "bond", "vlan"].contains($0.kind) }.compactMap(\.master))
        let interfaces = links.map { link in
            let isLoopback = link.flags & Int(IFF_LOOPBACK) != 0
            // IPv6 multicast does not work on loopback.
            let subnets = link.subnets.filter { !isLoopback || !$0.address.isIPv6 }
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

    private static func status(flags: Int) -> NetworkInterface.Status {
        if flags & Int(IFF_UP) == 0 { return .down }
        if flags & Int(IFF_RUNNING) == 0 { return .noCarrier }
        if flags & Int(IFF_LOOPBACK) != 0 { return .usable }
        return flags & Int(IFF_MULTICAST) == 0 || flags & Int(IFF_POINTOPOINT) != 0 ? .noMulticast : .usable
    }

    private static func reach(of link: Link, isGateway: Bool, hasUplink: Bool) -> NetworkInterface.Reach {
        if link.flags & Int(IFF_LOOPBACK) != 0 { return .thisHost }
        if link.kind == "tun" || status(flags: link.flags) == .noMulticast { return .tunnel }
        if isGateway { return .mainNetwork }
        if hasUplink { return .network }
        if guestNetworkNames.contains(where: link.name.hasPrefix) || link.kind == "dummy" { return .guests }
        return link.kind == "bridge" ? .bridge : .network
    }
}
