import EarshotLibC
import EarshotPlatform
import EarshotSystem

/// The UDP socket for datagrams, on the listener's port.
final class PacketSocket {
    private static let packetsInOneTurn = 64
    /// Larger than any packet of ours, so a longer one arrives cut and fails its check.
    private static let bufferSize = 2048

    private let socket: WatchedDescriptor
    private let isDualStack: Bool

    init(at local: SocketAddress, on loop: EventLoop, deliver: @escaping ([UInt8]) -> Void) throws(PlatformError) {
        let socket = try WatchedDescriptor(
            makeSocket(local.family, datagramSocket), toDo: "open a UDP socket", on: loop)
        self.socket = socket
        isDualStack = local.address.isIPv6
        if isDualStack { setOption(socket.descriptor, IPPROTO_IPV6, IPV6_V6ONLY, Int32(0)) }
        guard local.withKernelForm({ bind(socket.descriptor, $0, $1) }) == 0 else {
            defer { socket.close() }
            throw PlatformError("listen on UDP port \(local.port)", code: errno)
        }
        socket.onReady = { [unowned socket] _, _ in
            var buffer = [UInt8](repeating: 0, count: Self.bufferSize)
            for _ in 0..<Self.packetsInOneTurn where !socket.isClosed {
                let count = recv(socket.descriptor, &buffer, Self.bufferSize, 0)
                guard count >= 0 else { return }
                deliver(Array(buffer[..<count]))
            }
        }
        socket.watch()
    }

    func send(_ packet: [UInt8], to remote: SocketAddress) {
        guard isDualStack || !remote.address.isIPv6 else { return }
        var remote = remote
        if isDualStack, !remote.address.isIPv6 {
            remote.address = IPAddress(bytes: Array(repeating: 0, count: 10) + [0xFF, 0xFF] + remote.address.bytes)
        }
        _ = remote.withKernelForm { sendto(socket.descriptor, packet, packet.count, 0, $0, $1) }
    }

    func close() { socket.close() }
}
