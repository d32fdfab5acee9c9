import EarshotLibC
import EarshotPlatform
import EarshotSystem

/// The real platform, on POSIX, libuv and OpenSSL.
package struct POSIXPlatform: Platform {
    package let cryptography: any Cryptography = OpenSSLCryptography()
    let context: TLSContext
    package let loop: EventLoop
    private let chosenInterfaces: [String]?
    /// Set if discovery is left to the system's responder.
    private let responder: DNSSD?

    /// Starts the loop's thread. It ends when the network is closed, or cannot be opened.
    package init(key: PrivateKey, chosenInterfaces: [String]?, usesSystemResponder: Bool) throws(PlatformError) {
        responder = usesSystemResponder ? try DNSSD() : nil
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
        try POSIXNetwork(
            context: context, chosenInterfaces: chosenInterfaces, responder: responder, loop: loop, delegate: delegate)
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
        guard let kernel = try? RoutingTable() else { return nil }
        defer { kernel.close() }
        return kernel.interface(towards: address)
    }

    private static func lookUp(_ host: String) throws(PlatformError) -> [String] {
        var hints = addrinfo()
        hints.ai_socktype = streamSocket
        var first: UnsafeMutablePointer<addrinfo>?
        let status = getaddrinfo(host, nil, &hints, &first)
        guard status == 0, let first else { throw PlatformError(String(cString: gai_strerror(status)).lowercased()) }
        defer { freeaddrinfo(first) }
        return sequence(first: first.pointee) { $0.ai_next?.pointee }.compactMap { SocketAddress($0.ai_addr)?.host }
    }
}
