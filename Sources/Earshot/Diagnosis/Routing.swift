import EarshotPlatform
import EarshotSystem

/// What this device's subnets and routes say of an address that does not connect, so that no firewall is blamed for it.
struct Routing {
    /// Packets for a network that this device is on leave by another interface, or by none.
    struct Detour {
        let network: String
        let taken: String?
    }

    let interfaces: [NetworkInterface]
    let survey: Survey
    /// The index of the interface by which a packet would leave.
    let exit: (IPAddress) -> Int?

    private var networks: [NetworkInterface] { interfaces.filter { $0.status == .usable && !$0.isLoopback } }

    func detour(to device: Diagnosis.Device) -> Detour? { Self.hosts(of: device).lazy.compactMap(detour).first }

    /// Tries a neighbour's address in each subnet, for when no device is known.
    var detourToNeighbours: Detour? {
        let subnets = networks.filter { $0.reach <= .network }.flatMap(\.subnets)
        return subnets.filter { !$0.address.isIPv6 && $0.prefixLength < 31 }.lazy.compactMap { subnet in
            // Flipping both bits gives neither the network's own address nor its broadcast.
            let (start, last) = (subnet.address.bytes.dropLast(), subnet.address.bytes[3])
            let neighbour = IPAddress(bytes: start + [last & 3 == 1 ? last + 1 : last & ~3 | 1])
            return interfaces.contains { $0.addresses.contains(neighbour) } ? nil : detour(to: neighbour)
        }.first
    }

    /// The interface on which the device is heard directly, if it has no address in any subnet of this device's.
    func foreignSubnet(of device: Diagnosis.Device) -> (host: IPAddress, interface: NetworkInterface)? {
        let hosts = Self.hosts(of: device)
        for interface in networks where !hosts.contains(where: { $0.needsZone || Self.holds(interface, $0) }) {
            if let host = hosts.first(where: { isHeard($0, on: interface) }) { return (host, interface) }
        }
        return nil
    }

    private func detour(to host: IPAddress) -> Detour? {
        // An address with a zone names its interface itself.
        let homes = host.needsZone ? [] : networks.filter { Self.holds($0, host) }
        guard let home = homes.first else { return nil }
        let taken = exit(host).flatMap { index in interfaces.first { $0.index == index } }
        // A second interface on the same network is as good, unlike a tunnel or a bridge with the same subnet.
        if let taken, homes.contains(taken), taken == home || taken.reach <= .network || isHeard(host, on: taken) {
            return nil
        }
        return taken?.isLoopback == true ? nil : Detour(network: home.name, taken: taken?.name)
    }

    private func isHeard(_ host: IPAddress, on interface: NetworkInterface) -> Bool {
        survey.traffic[interface.index]?.responders.contains(host) == true
    }

    private static func holds(_ interface: NetworkInterface, _ host: IPAddress) -> Bool {
        interface.subnets.contains { $0.address.shares(prefix: $0.prefixLength, with: host) }
    }

    private static func hosts(of device: Diagnosis.Device) -> [IPAddress] {
        device.routes.compactMap { IPAddress(text: $0.address.raw.withoutZone.host) }
    }
}
