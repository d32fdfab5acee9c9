import EarshotMulticast
import EarshotPlatform
import EarshotSystem
import Glibc

package struct LinuxPlatform: Platform {
    package let cryptography: any Cryptography = OpenSSLCryptography()
    let context: TLSContext
    package let loop: EventLoop
    private let chosenInterfaces: [String]?

    /// Starts the loop's thread. It ends when the network is closed, or cannot be opened.
    package init(key: PrivateKey, chosenInterfaces: [String]?) throws(PlatformError) {
        self.chosenInterfaces = chosenInterfaces
        context = try TLSContext(key: key)
        loop = try EventLoop()
    }

    /// Call it before anything is opened: a node, and Dispatch on its behalf, need this many files to start.
    package static func checkRoom() throws(PlatformError) { try requireDescriptors(21, toDo: "start a node") }

    package var scheduler: any Scheduler { loop }
    package var keyDigest: [UInt8] { context.digest }

    package var hostTime: HostTime {
        var wall = timespec()
        clock_gettime(CLOCK_REALTIME, &wall)
        return HostTime(steady: loop.now, wall: Duration(wall))
    }

    package func openNetwork(delegate: any NetworkDelegate) throws(PlatformError) -> any Network {
        try LinuxNetwork(context: context, chosenInterfaces: chosenInterfaces, loop: loop, delegate: delegate)
    }

    package func makeSecureSession(dialling keyDigest: [UInt8]?) throws(PlatformError) -> any SecureSession {
        try TLSSession(context: context, role: keyDigest.map { .dialler(of: $0) } ?? .listener)
    }

    package func setHidden(_ isHidden: Bool) { context.isHidden.store(isHidden, ordering: .sequentiallyConsistent) }

    package func resolve(host: String) async throws(PlatformError) -> [String] {
        if let numeric = SocketAddress(host: host, port: 0) {
            guard numeric.zone != 0 || !host.contains("%") else { throw PlatformError("its zone names no interface") }
            return [numeric.host]
        }
        if host.lowercased() == "localhost" { return ["127.0.0.1"] }
        // A name server could be anywhere, and the choice of interfaces promises where packets go.
        guard chosenInterfaces == nil else {
            throw PlatformError("names are not looked up when interfaces are chosen; give a numeric address")
        }
        return try await offload { () throws(PlatformError) in try Self.lookUp(host) }
    }

    package func interface(towards address: IPAddress) -> Int? {
        guard let kernel = try? RouteSocket() else { return nil }
        defer { kernel.close() }
        return kernel.interface(towards: address)
    }

    private static func lookUp(_ host: String) throws(PlatformError) -> [String] {
        var hints = addrinfo()
        hints.ai_socktype = Int32(SOCK_STREAM.rawValue)
        var first: UnsafeMutablePointer<addrinfo>?
        let status = getaddrinfo(host, nil, &hints, &first)
        guard status == 0, let first else { throw PlatformError(String(cString: gai_strerror(status)).lowercased()) }
        defer { freeaddrinfo(first) }
        return sequence(first: first.pointee) { $0.ai_next?.pointee }.compactMap { SocketAddress($0.ai_addr)?.host }
    }
}

/// One node's sockets, its discovery and its alarm.
private final class LinuxNetwork: Network {
    private let linuxStreams: LinuxStreams
    private let multicastDiscovery: MulticastDiscovery
    private let listInterfaces: () -> [NetworkInterface]
    private let loop: EventLoop
    private let alarm: Alarm
    /// What `close()` does, last first.
    private var cleanUp: [() -> Void]

    init(context: TLSContext, chosenInterfaces: [String]?, loop: EventLoop, delegate: any NetworkDelegate)
        throws(PlatformError)
    {
        self.loop = loop
        var cleanUp: [() -> Void] = [loop.stop]
        weak var streams: LinuxStreams?
        weak var discovery: MulticastDiscovery?
        let interfacesChanged = {
            delegate.interfacesChanged()
            discovery?.interfacesChanged()
        }
        let (monitor, sockets, discoveryAlarm): (InterfaceMonitor, LinuxMulticast, Alarm)
        do {
            alarm = try Alarm(on: loop, ring: delegate.alarmRang)
            cleanUp.append(alarm.close)
            discoveryAlarm = try Alarm(on: loop) { discovery?.alarmRang() }
            cleanUp.append(discoveryAlarm.close)
            cleanUp.append(try WakeDetector(on: loop, wokeUp: delegate.systemWokeUp).close)
            monitor = try InterfaceMonitor(chosen: chosenInterfaces, on: loop) {
                interfacesChanged()
                streams?.closeStreamsWithNoAddress()
            }
            cleanUp.append(monitor.close)
            sockets = try LinuxMulticast(
                on: loop, deliver: { discovery?.receive($0) }, problemsChanged: interfacesChanged)
        } catch {
            for step in cleanUp.reversed() { step() }
            throw error
        }
        listInterfaces = {
            monitor.interfaces.map { interface in
                var marked = interface
                marked.discoveryProblem = sockets.problems[interface.index]
                return marked
            }
        }
        linuxStreams = LinuxStreams(
            context: context, monitor: monitor, on: loop, report: delegate.stream,
            deliverPacket: delegate.received(packet:))
        multicastDiscovery = MulticastDiscovery(
            sockets: sockets, scheduler: loop, seed: OpenSSLCryptography().random(count: 32),
            interfaces: listInterfaces,
            setAlarm: discoveryAlarm.set, report: delegate.discovered)
        (streams, discovery) = (linuxStreams, multicastDiscovery)
        self.cleanUp = cleanUp + [linuxStreams.closeAll, sockets.close]
    }

    var interfaces: [NetworkInterface] { listInterfaces() }
    var discovery: any ServiceDiscovery { multicastDiscovery }
    var streams: any SecureStreams { linuxStreams }

    func setAlarm(at time: Duration?) { alarm.set(to: time) }

    func makeAlarm(ring: @escaping () -> Void) throws(PlatformError) -> any NetworkAlarm {
        try Alarm(on: loop, ring: ring)
    }

    func close() {
        for step in exchange(&cleanUp, with: []).reversed() { step() }
    }
}
