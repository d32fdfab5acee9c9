import EarshotLibC
import EarshotMulticast
import EarshotPlatform
import EarshotSystem

/// The mDNS sockets. Each interface has its own: one socket can join only 20 groups, and needs no routes this way.
final class POSIXMulticast: MulticastSockets {
    private struct Place: Hashable {
        let interface: Int
        let isIPv6: Bool
    }

    /// Either may be missing. With the one-shot socket alone, others can still be found.
    private struct Pair {
        let source: IPAddress
        var group: Result<WatchedDescriptor, Obstacle>
        var oneShot: Result<WatchedDescriptor, Obstacle>

        var obstacles: [Obstacle] {
            [group, oneShot].compactMap { if case .failure(let obstacle) = $0 { obstacle } else { nil } }
        }

        func close() {
            for socket in [group, oneShot] { try? socket.get().close() }
        }
    }

    /// Why a socket could not be opened.
    private struct Obstacle: Error {
        let description: String
        /// The interface or its address has just gone, and the kernel's notice is on its way.
        var isPassing = false
    }

    private static let port: UInt16 = 5353
    /// RFC 6762, section 17.
    private static let largestPacket = 9000
    /// A flood on one socket leaves the others their turn.
    private static let packetsInOneTurn = 64
    /// Nothing tells when a port or a descriptor has become free.
    private static let retryGap = Duration.seconds(2)
    /// A host with many interfaces must keep some for its connections and files.
    private static let descriptorsSpared = 10
    /// Loopback and the likeliest network come first, and get their sockets whatever that leaves.
    private static let essentialInterfaces = 2

    /// By the interface's index, as last reported.
    private(set) var problems: [Int: String] = [:]
    private let loop: EventLoop
    private let deliver: (Datagram) -> Void
    private var retry: Alarm?
    private var interfaces: [NetworkInterface] = []
    private var pairs: [Place: Pair] = [:]
    /// With a byte to spare, which shows that a packet was cut.
    private var buffer = [UInt8](repeating: 0, count: largestPacket + 1)

    init(on loop: EventLoop, deliver: @escaping (Datagram) -> Void, problemsChanged: @escaping () -> Void)
        throws(PlatformError)
    {
        self.loop = loop
        self.deliver = deliver
        retry = try Alarm(on: loop) { [unowned self] in
            let before = problems
            openSockets()
            problems = currentProblems
            scheduleRetry()
            if problems != before { problemsChanged() }
        }
    }

    func use(_ interfaces: [NetworkInterface]) {
        self.interfaces = interfaces
        openSockets()
        scheduleRetry()
    }

    func close() {
        retry.take()?.close()
        use([])
    }

    func send(_ datagram: Datagram) -> String? {
        let place = Place(interface: datagram.interface, isIPv6: datagram.isIPv6)
        switch datagram.usesGroupPort ? pairs[place]?.group : pairs[place]?.oneShot {
        case nil:
            return "the interface has no socket"
        case .failure(let obstacle):
            return obstacle.description
        case .success(let socket):
            var destination = Self.group(at: place)
            if let peer = datagram.peer { (destination.address, destination.port) = peer }
            let sent = destination.withKernelForm {
                sendto(socket.descriptor, datagram.bytes, datagram.bytes.count, 0, $0, $1)
            }
            return sent < 0 ? describe(errno: errno) : nil
        }
    }

    private var currentProblems: [Int: String] {
        let lasting = pairs.flatMap { place, pair in
            pair.obstacles.filter { !$0.isPassing }.map { (place.interface, $0.description) }
        }
        return Dictionary(lasting, uniquingKeysWith: min)
    }

    /// A change is reported from the alarm too, since the delegate is never called from within a call of its own.
    private func scheduleRetry() {
        let isHindered = pairs.values.contains { !$0.obstacles.isEmpty }
        retry?.set(to: currentProblems != problems ? loop.now : isHindered ? loop.now + Self.retryGap : nil)
    }

    private func openSockets() {
        var old = exchange(&pairs, with: [:])
        for (position, interface) in interfaces.enumerated() {
            let spared = position < Self.essentialInterfaces ? 0 : Self.descriptorsSpared
            for isIPv6 in [false, true] {
                let addresses = interface.addresses.filter { $0.isIPv6 == isIPv6 }
                guard let source = addresses.first(where: \.needsZone) ?? addresses.first else { continue }
                let place = Place(interface: interface.index, isIPv6: isIPv6)
                let kept = old[place]?.source == source ? old.removeValue(forKey: place) : nil
                let socket = { (known: Result<WatchedDescriptor, Obstacle>?, usesGroupPort: Bool) in
                    Result { () throws(Obstacle) in
                        if let socket = try? known?.get() { return socket }
                        return try self.openSocket(place, source: source, usesGroupPort: usesGroupPort, sparing: spared)
                    }
                }
                pairs[place] = Pair(
                    source: source, group: socket(kept?.group, true), oneShot: socket(kept?.oneShot, false))
            }
        }
        for pair in old.values { pair.close() }
    }

    private static func group(at place: Place) -> SocketAddress {
        let bytes: [UInt8] = place.isIPv6 ? [0xFF, 2] + Array(repeating: 0, count: 13) + [0xFB] : [224, 0, 0, 251]
        return SocketAddress(address: IPAddress(bytes: bytes), port: port, zone: UInt32(place.interface))
    }

    private func openSocket(_ place: Place, source: IPAddress, usesGroupPort: Bool, sparing spared: Int)
        throws(Obstacle)
        -> WatchedDescriptor
    {
        let group = Self.group(at: place)
        let watched: WatchedDescriptor
        do {
            try requireDescriptors(spared + 1, toDo: "open a UDP socket")
            watched = try WatchedDescriptor(
                makeSocket(group.family, datagramSocket), toDo: "open a UDP socket", on: loop)
        } catch { throw Obstacle(description: error.description) }
        let socket = watched.descriptor
        // Bound to the group and not to all addresses, it cannot take unicast packets that are meant for Avahi.
        var local = usesGroupPort ? group : SocketAddress(address: source, port: 0, zone: group.zone)
        if usesGroupPort, !canSendFromGroup { local.address = IPAddress(bytes: group.address.bytes.map { _ in 0 }) }
        var isReady = !usesGroupPort || setOption(socket, SOL_SOCKET, SO_REUSEADDR, Int32(1))
        // A port is shared only with those that set the same option, and some programs set only this one.
        // With it, the kernel would hand one interface's packets to another's socket, unless each is tied to its own.
        let isTied = usesGroupPort && tie(socket, isIPv6: place.isIPv6, toInterface: group.zone)
        if isTied { setOption(socket, SOL_SOCKET, SO_REUSEPORT, Int32(1)) }
        isReady = isReady && local.withKernelForm { bind(socket, $0, $1) } == 0
        if place.isIPv6 {
            let membership = ipv6_mreq(ipv6mr_multiaddr: group.address.kernelForm(), ipv6mr_interface: group.zone)
            // The zone of the group's address chooses the interface too.
            if isReady { setOption(socket, IPPROTO_IPV6, IPV6_MULTICAST_IF, group.zone) }
            isReady = isReady && (!usesGroupPort || setOption(socket, IPPROTO_IPV6, IPV6_JOIN_GROUP, membership))
            for hops in [IPV6_MULTICAST_HOPS, IPV6_UNICAST_HOPS] where isReady {
                setOption(socket, IPPROTO_IPV6, hops, Int32(255))
            }
        } else {
            let join =
                isReady
                ? aimMulticast(
                    socket, at: group.address.kernelForm(), from: source.kernelForm(), interface: group.zone,
                    isTied: isTied)
                : nil
            isReady = join.map { !usesGroupPort || $0() } ?? false
            for hops in [IP_MULTICAST_TTL, IP_TTL] where isReady { setOption(socket, IPPROTO_IP, hops, Int32(255)) }
        }
        guard isReady else {
            defer { watched.close() }
            let code = errno
            throw Obstacle(
                description: code == EADDRINUSE
                    ? "another program holds UDP port \(Self.port) for itself"
                    : "cannot join the mDNS group on port \(Self.port): \(describe(errno: code))",
                isPassing: code == ENODEV || code == EADDRNOTAVAIL)
        }
        watched.onReady = { [unowned self, unowned watched] _, _ in receive(from: watched, place, usesGroupPort) }
        watched.watch()
        return watched
    }

    private func receive(from socket: WatchedDescriptor, _ place: Place, _ usesGroupPort: Bool) {
        for _ in 0..<Self.packetsInOneTurn where !socket.isClosed {
            var count = 0
            let source = SocketAddress.filled {
                count = recvfrom(socket.descriptor, &buffer, Self.largestPacket + 1, 0, $0, &$1)
                return count >= 0
            }
            guard let source else { return }
            guard count <= Self.largestPacket else { continue }
            deliver(
                Datagram(
                    bytes: Array(buffer[..<count]), interface: place.interface, isIPv6: place.isIPv6,
                    usesGroupPort: usesGroupPort, peer: (source.address, source.port)))
        }
    }
}
