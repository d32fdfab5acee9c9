import EarshotLibC
import EarshotPlatform

/// A node's TCP connections, kept to the interfaces that it may use.
final class POSIXStreams: SecureStreams {
    /// A port that is free for TCP is seldom taken for UDP.
    private static let triesForAnyPort = 8

    private let loop: EventLoop
    private let deliverPacket: ([UInt8]) -> Void
    private var packets: PacketSocket?
    private let context: TLSContext
    private let monitor: InterfaceMonitor
    private let report: (Int, StreamEvent) -> Void
    private let scratch = ScratchBuffers()
    private var neighbours: Neighbours
    private var listener: Listener?
    private var streams: [Int: TLSStream] = [:]
    private var lastAccepted = 0

    init(
        context: TLSContext, monitor: InterfaceMonitor, on loop: EventLoop,
        report: @escaping (Int, StreamEvent) -> Void, deliverPacket: @escaping ([UInt8]) -> Void
    ) {
        self.deliverPacket = deliverPacket
        self.loop = loop
        self.context = context
        self.monitor = monitor
        neighbours = Neighbours(kernel: monitor.kernel)
        self.report = report
    }

    func listen(port: UInt16) throws(PlatformError) -> UInt16 {
        let loopbackNames = monitor.interfaces.filter(\.isLoopback).map(\.name)
        let isLoopbackOnly = monitor.chosen?.allSatisfy(loopbackNames.contains) ?? false
        var triesLeft = port == 0 ? Self.triesForAnyPort : 1
        while true {
            let listener = try Listener(port: port, isLoopbackOnly: isLoopbackOnly, on: loop) { [unowned self] in
                accepted($0, from: $1)
            }
            do {
                packets = try PacketSocket(at: listener.local, on: loop, deliver: deliverPacket)
                self.listener = listener
                return listener.local.port
            } catch {
                listener.close()
                triesLeft -= 1
                guard error.kind == .addressInUse, triesLeft > 0 else { throw error }
            }
        }
    }

    func stopListening() {
        listener.take()?.close()
        packets.take()?.close()
    }

    func send(packet: [UInt8], host: String, port: UInt16) {
        guard let remote = SocketAddress(host: host, port: port) else { return }
        // The socket is shared, so it cannot be bound to a chosen interface. Beyond their own links, the fallback serves.
        guard monitor.chosen == nil || chosenInterface(towards: remote)?.isOnLink(remote.address) == true else {
            return
        }
        packets?.send(packet, to: remote)
    }

    func dial(_ id: Int, _ target: DialTarget) -> StreamFault? {
        guard let remote = SocketAddress(host: target.host, port: target.port) else {
            return .unreachable("that is no IP address")
        }
        var device: Int?
        if monitor.chosen != nil {
            guard let interface = chosenInterface(towards: remote) else {
                return .unreachable("it is on none of the chosen interfaces")
            }
            // Our own addresses are reached through loopback, whichever interface has them.
            if !interface.isLoopback, !interface.addresses.contains(remote.address) { device = interface.index }
        }
        do {
            let socket = try WatchedDescriptor(makeSocket(remote.family, streamSocket), toDo: "open a socket", on: loop)
            let isBound = device.map {
                tie(socket.descriptor, isIPv6: remote.address.isIPv6, toInterface: UInt32($0))
            }
            if let size = target.segmentSize, !remote.address.isLoopback {
                setOption(socket.descriptor, IPPROTO_TCP, TCP_MAXSEG, Int32(size))
            }
            guard isBound ?? true,
                remote.withKernelForm({ connect(socket.descriptor, $0, $1) }) == 0 || errno == EINPROGRESS
            else {
                defer { socket.close() }
                return StreamFault(dialError: errno)
            }
            try add(id, socket: socket, to: remote, target: target)
            return nil
        } catch {
            return .unreachable(error.description)
        }
    }

    func hasRoom(_ id: Int) -> Bool { streams[id]?.hasRoom ?? false }
    func write(_ bytes: [UInt8], to id: Int) { streams[id]?.write(bytes) }
    func finish(_ id: Int) { streams[id]?.finish() }
    func close(_ id: Int) { streams.removeValue(forKey: id)?.close() }

    func closeAll() {
        stopListening()
        streams.keys.forEach(close)
    }

    /// The kernel keeps a connection whose address has gone, and it would only time out.
    func closeStreamsWithNoAddress() {
        let addresses = Set(monitor.interfaces.flatMap(\.addresses))
        for stream in streams.values {
            guard let local = stream.localAddress, !local.isLoopback, !addresses.contains(local) else { continue }
            stream.end(.broken("this device's address has changed"))
        }
    }

    private func chosenInterface(towards remote: SocketAddress) -> NetworkInterface? {
        let usable = monitor.interfaces.filter(\.carriesConnections)
        if remote.address.needsZone { return usable.first { $0.index == remote.zone && !$0.isLoopback } }
        if remote.address.isLoopback { return usable.first(where: \.isLoopback) }
        return usable.first { $0.isOnLink(remote.address) } ?? usable.first { !$0.isLoopback }
    }

    private func accepted(_ descriptor: Int32, from remote: SocketAddress) {
        guard let socket = try? WatchedDescriptor(descriptor, toDo: "accept", on: loop) else { return }
        if monitor.chosen != nil {
            guard let local = SocketAddress.local(of: descriptor),
                monitor.interfaces.carry(
                    from: remote.address, to: local.address, exit: monitor.kernel.interface(towards:))
            else { return socket.close() }
        }
        lastAccepted -= 1
        guard (try? add(lastAccepted, socket: socket, to: remote, target: nil)) != nil else { return }
        report(lastAccepted, .accepted(host: remote.host, port: remote.port))
    }

    private func add(_ id: Int, socket: WatchedDescriptor, to host: SocketAddress, target: DialTarget?)
        throws(PlatformError)
    {
        do {
            let tls = try TLSSession(context: context, role: .init(target))
            streams[id] = TLSStream(socket: socket, tls: tls, isDialler: target != nil, scratch: scratch) {
                [unowned self] event in
                if case .closed = event { streams[id] = nil }
                if case .secured = event { neighbours.remember(host) }
                if case .closed(.refused) = event, neighbours.isAnotherMachine(at: host) {
                    return report(id, .closed(.unreachable("another device answers at that address")))
                }
                report(id, event)
            }
        } catch {
            socket.close()
            throw error
        }
    }
}
