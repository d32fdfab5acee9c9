import EarshotPlatform
import Glibc

/// The mDNS sockets. Each interface has its own: one socket can join only 20 groups, and needs no routes this way.
final class LinuxMulticast: MulticastSockets {
    private struct Place: Hashable {
        let interface: Int
        let isIPv6: Bool
    }

    private struct Pair {
        let source: IPAddress
        let group: WatchedDescriptor
        let oneShot: WatchedDescriptor

        func close() {
            group.close()
            oneShot.close()
        }
    }

    private static let port: UInt16 = 5353
    /// RFC 6762, section 17.
    private static let largestPacket = 9000
    /// A flood on one socket leaves the others their turn.
    private static let packetsInOneTurn = 64

    private let loop: EventLoop
    private let deliver: (Datagram) -> Void
    private var pairs: [Place: Result<Pair, PlatformError>] = [:]
    private var buffer = [UInt8](repeating: 0, count: largestPacket)

    init(on loop: EventLoop, deliver: @escaping (Datagram) -> Void) {
        self.loop = loop
        self.deliver = deliver
    }

    func use(_ interfaces: [NetworkInterface]) {
        var old = exchange(&pairs, with: [:])
        for interface in interfaces {
            for isIPv6 in [false, true] {
                let addresses = interface.addresses.filter { $0.isIPv6 == isIPv6 }
                guard let source = addresses.first(where: \.needsZone) ?? addresses.first else { continue }
                let place = Place(interface: interface.index, isIPv6: isIPv6)
                if (try? old[place]?.get())?.source == source {
                    pairs[place] = old.removeValue(forKey: place)
                } else {
                    pairs[place] = Result { () throws(PlatformError) in try open(place, source: source) }
                }
            }
        }
        for pair in old.values { try? pair.get().close() }
    }

    func send(_ datagram: Datagram) -> String? {
        let place = Place(interface: datagram.interface, isIPv6: datagram.isIPv6)
        switch pairs[place] {
        case nil:
            return "the interface has no socket"
        case .failure(let error):
            return error.description
        case .success(let pair):
            var destination = Self.group(at: place)
            if let peer = datagram.peer { (destination.address, destination.port) = peer }
            let socket = (datagram.usesGroupPort ? pair.group : pair.oneShot).descriptor
            let sent = destination.withKernelForm { sendto(socket, datagram.bytes, datagram.bytes.count, 0, $0, $1) }
            return sent < 0 ? describe(errno: errno) : nil
        }
    }

    private static func group(at place: Place) -> SocketAddress {
        let bytes: [UInt8] = place.isIPv6 ? [0xFF, 2] + Array(repeating: 0, count: 13) + [0xFB] : [224, 0, 0, 251]
        return SocketAddress(address: IPAddress(bytes: bytes), port: port, zone: UInt32(place.interface))
    }

    private func open(_ place: Place, source: IPAddress) throws(PlatformError) -> Pair {
        let group = try openSocket(place, source: source, usesGroupPort: true)
        do {
            return Pair(
                source: source, group: group, oneShot: try openSocket(place, source: source, usesGroupPort: false))
        } catch {
            group.close()
            throw error
        }
    }

    private func openSocket(_ place: Place, source: IPAddress, usesGroupPort: Bool) throws(PlatformError)
        -> WatchedDescriptor
    {
        let group = Self.group(at: place)
        let watched = try WatchedDescriptor(makeSocket(group.family, SOCK_DGRAM), toDo: "open a UDP socket", on: loop)
        let socket = watched.descriptor
        // Bound to the group and not to all addresses, it cannot take unicast packets that are meant for Avahi.
        let local = usesGroupPort ? group : SocketAddress(address: source, port: 0, zone: group.zone)
        var isReady = !usesGroupPort || setOption(socket, SOL_SOCKET, SO_REUSEADDR, Int32(1))
        isReady = isReady && local.withKernelForm { bind(socket, $0, $1) } == 0
        if place.isIPv6 {
            let membership = ipv6_mreq(ipv6mr_multiaddr: group.address.kernelForm(), ipv6mr_interface: group.zone)
            isReady = isReady && setOption(socket, IPPROTO_IPV6, IPV6_MULTICAST_IF, group.zone)
            isReady = isReady && (!usesGroupPort || setOption(socket, IPPROTO_IPV6, IPV6_JOIN_GROUP, membership))
            for hops in [IPV6_MULTICAST_HOPS, IPV6_UNICAST_HOPS] where isReady {
                setOption(socket, IPPROTO_IPV6, hops, Int32(255))
            }
        } else {
            let membership = ip_mreqn(
                imr_multiaddr: group.address.kernelForm(), imr_address: source.kernelForm(),
                imr_ifindex: Int32(group.zone))
            isReady = isReady && setOption(socket, IPPROTO_IP, IP_MULTICAST_ALL, Int32(0))
            isReady = isReady && setOption(socket, IPPROTO_IP, IP_MULTICAST_IF, membership)
            isReady = isReady && setOption(socket, IPPROTO_IP, IP_UNICAST_IF, group.zone.bigEndian)
            isReady = isReady && (!usesGroupPort || setOption(socket, IPPROTO_IP, IP_ADD_MEMBERSHIP, membership))
            for hops in [IP_MULTICAST_TTL, IP_TTL] where isReady { setOption(socket, IPPROTO_IP, hops, Int32(255)) }
        }
        guard isReady else {
            defer { watched.close() }
            throw PlatformError("join the mDNS group on port \(Self.port)", code: errno)
        }
        watched.onReady = { [unowned self, unowned watched] _, _ in receive(from: watched, place, usesGroupPort) }
        watched.watch()
        return watched
    }

    private func receive(from socket: WatchedDescriptor, _ place: Place, _ usesGroupPort: Bool) {
        for _ in 0..<Self.packetsInOneTurn where !socket.isClosed {
            var count = 0
            let source = SocketAddress.filled {
                count = recvfrom(socket.descriptor, &buffer, Self.largestPacket, Int32(MSG_TRUNC), $0, &$1)
                return count >= 0
            }
            guard let source else { return }
            // With MSG_TRUNC the count is the packet's own, so a cut one is not taken for whole.
            guard count <= Self.largestPacket else { continue }
            deliver(
                Datagram(
                    bytes: Array(buffer[..<count]), interface: place.interface, isIPv6: place.isIPv6,
                    usesGroupPort: usesGroupPort, peer: (source.address, source.port)))
        }
    }
}
