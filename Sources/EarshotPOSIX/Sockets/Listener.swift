import EarshotLibC
import EarshotPlatform
import EarshotSystem

/// A listening TCP socket for both families.
final class Listener {
    private static let connectionsInOneTurn = 32

    let local: SocketAddress
    private let socket: WatchedDescriptor
    /// Given up when descriptors run out, to take a connection and close it. Else the socket stays ready and we spin.
    private var spare: Int32 = -1

    init(
        port: UInt16, isLoopbackOnly: Bool, on loop: EventLoop, accepted: @escaping (Int32, SocketAddress) -> Void
    ) throws(PlatformError) {
        var local = SocketAddress(address: IPAddress(bytes: Array(repeating: 0, count: 16)), port: port)
        var descriptor = isLoopbackOnly ? -1 : makeSocket(AF_INET6, streamSocket)
        if descriptor < 0 {
            local.address = IPAddress(bytes: isLoopbackOnly ? [127, 0, 0, 1] : [0, 0, 0, 0])
            descriptor = makeSocket(AF_INET, streamSocket)
        }
        let socket = try WatchedDescriptor(descriptor, toDo: "open a TCP socket", on: loop)
        if local.address.isIPv6 { setOption(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, Int32(0)) }
        allowReuse(of: port, by: descriptor)
        guard local.withKernelForm({ bind(descriptor, $0, $1) }) == 0, listen(descriptor, SOMAXCONN) == 0,
            let bound = SocketAddress.local(of: descriptor)
        else {
            defer { socket.close() }
            throw PlatformError("listen on port \(port)", code: errno)
        }
        self.socket = socket
        self.local = bound
        spare = Self.openSpare()
        socket.onReady = { [weak self] _, _ in self?.accept(accepted) }
        socket.watch()
    }

    func close() {
        socket.close()
        if spare >= 0 { EarshotLibC.close(exchange(&spare, with: -1)) }
    }

    private static func openSpare() -> Int32 { open("/", O_RDONLY | O_CLOEXEC) }

    private func accept(_ accepted: (Int32, SocketAddress) -> Void) {
        for _ in 0..<Self.connectionsInOneTurn where !socket.isClosed {
            var descriptor: Int32 = -1
            let remote = SocketAddress.filled {
                descriptor = acceptSocket(socket.descriptor, $0, &$1)
                return descriptor >= 0
            }
            if let remote {
                accepted(descriptor, remote)
            } else if descriptor >= 0 {
                // macOS gives no address for a connection that has been reset.
                EarshotLibC.close(descriptor)
            } else if errno == EMFILE || errno == ENFILE {
                if spare >= 0 { EarshotLibC.close(spare) }
                let shed = acceptSocket(socket.descriptor, nil, nil)
                if shed >= 0 { EarshotLibC.close(shed) }
                spare = Self.openSpare()
                return
            } else if errno != ECONNABORTED {
                return
            }
        }
    }
}
