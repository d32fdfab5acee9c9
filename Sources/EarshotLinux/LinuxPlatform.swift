import EarshotPlatform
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
    package static func checkRoom() throws(PlatformError) { try requireDescriptors(20, toDo: "start a node") }

    package var scheduler: any Scheduler { loop }
    package var keyDigest: [UInt8] { context.digest }

    package func openNetwork(delegate: any NetworkDelegate) throws(PlatformError) -> any Network {
        try LinuxNetwork(context: context, chosenInterfaces: chosenInterfaces, loop: loop, delegate: delegate)
    }

    package func setHidden(_ isHidden: Bool) { context.isHidden.store(isHidden, ordering: .sequentiallyConsistent) }

    package func warn(_ message: String) {
        let line = Array("Earshot: \(message)\n".utf8)
        _ = write(STDERR_FILENO, line, line.count)
    }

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

package func hostName() -> String {
    var name = [CChar](repeating: 0, count: 256)
    gethostname(&name, name.count - 1)
    return String(terminated: name)
}

private final class LinuxNetwork: Network {
    private let monitor: InterfaceMonitor
    private let linuxStreams: LinuxStreams
    private let linuxMulticast: LinuxMulticast
    private let alarm: Alarm
    /// What `close()` does, last first.
    private var cleanUp: [() -> Void]

    init(context: TLSContext, chosenInterfaces: [String]?, loop: EventLoop, delegate: any NetworkDelegate)
        throws(PlatformError)
    {
        var cleanUp: [() -> Void] = [loop.stop]
        weak var streams: LinuxStreams?
        do {
            alarm = try Alarm(on: loop, ring: delegate.alarmRang)
            cleanUp.append(alarm.close)
            cleanUp.append(try WakeDetector(on: loop, wokeUp: delegate.systemWokeUp).close)
            monitor = try InterfaceMonitor(chosen: chosenInterfaces, on: loop) {
                delegate.interfacesChanged()
                streams?.closeStreamsWithNoAddress()
            }
            cleanUp.append(monitor.close)
            linuxMulticast = try LinuxMulticast(
                on: loop, deliver: delegate.received(_:), problemsChanged: delegate.interfacesChanged)
        } catch {
            for step in cleanUp.reversed() { step() }
            throw error
        }
        linuxStreams = LinuxStreams(
            context: context, monitor: monitor, on: loop, report: delegate.stream,
            deliverPacket: delegate.received(packet:))
        streams = linuxStreams
        self.cleanUp = cleanUp + [linuxStreams.closeAll, linuxMulticast.close]
    }

    var interfaces: [NetworkInterface] {
        monitor.interfaces.map { interface in
            var marked = interface
            marked.discoveryProblem = linuxMulticast.problems[interface.index]
            return marked
        }
    }

    var multicast: any MulticastSockets { linuxMulticast }
    var streams: any SecureStreams { linuxStreams }

    func setAlarm(at time: Duration?) { alarm.set(to: time) }

    func close() {
        for step in exchange(&cleanUp, with: []).reversed() { step() }
    }
}
