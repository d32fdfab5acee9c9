import Dispatch
import Glibc

/// LocalSend's multicast group on one interface. It lives until it is released.
///
/// Unchecked because the source is only cancelled, which is safe from any thread.
final class MulticastSocket: @unchecked Sendable {
    private static let largestPacket = 4096

    private let descriptor: Int32
    private let group: sockaddr
    private let source: any DispatchSourceRead

    /// Nil if it cannot even send. If another program keeps the port to itself, it only sends, and devices answer over HTTPS.
    /// - Parameters:
    ///   - host: The interface's IPv4 address.
    ///   - heard: Gets each packet, and its sender's address.
    init?(at host: String, heard: @escaping @Sendable ([UInt8], String) -> Void) {
        let descriptor = socket(AF_INET, Int32(SOCK_DGRAM.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue), 0)
        var end = sockaddr_in()
        (end.sin_family, end.sin_port, end.sin_addr.s_addr) = (
            sa_family_t(AF_INET), Wire.port.bigEndian, inet_addr(Wire.group)
        )
        let own = in_addr(s_addr: inet_addr(host))
        guard Self.set(IP_MULTICAST_IF, to: own, on: descriptor) else {
            close(descriptor)
            return nil
        }
        for option in [SO_REUSEADDR, SO_REUSEPORT] { Self.set(option, at: SOL_SOCKET, to: Int32(1), on: descriptor) }
        // Or it would also hear the interfaces that other sockets have joined the group on.
        Self.set(IP_MULTICAST_ALL, to: Int32(0), on: descriptor)
        var group = unsafeBitCast(end, to: sockaddr.self)
        // Bound to the group's address, it takes no other packet from a LocalSend on this host.
        if bind(descriptor, &group, socklen_t(MemoryLayout<sockaddr>.size)) == 0 {
            Self.set(IP_ADD_MEMBERSHIP, to: ip_mreq(imr_multiaddr: end.sin_addr, imr_interface: own), on: descriptor)
        }
        (self.descriptor, self.group) = (descriptor, group)
        source = DispatchSource.makeReadSource(fileDescriptor: descriptor, queue: .global())
        source.setEventHandler {
            var (packet, sender) = ([UInt8](repeating: 0, count: Self.largestPacket), sockaddr())
            var size = socklen_t(MemoryLayout<sockaddr>.size)
            let count = recvfrom(descriptor, &packet, packet.count, 0, &sender, &size)
            let address = withUnsafeBytes(of: unsafeBitCast(sender, to: sockaddr_in.self).sin_addr) {
                $0.map(String.init)
            }
            if count > 0 { heard(Array(packet[..<count]), address.joined(separator: ".")) }
        }
        source.setCancelHandler { close(descriptor) }
        source.activate()
    }

    deinit { source.cancel() }

    func send(_ packet: [UInt8]) {
        var group = group
        _ = sendto(descriptor, packet, packet.count, 0, &group, socklen_t(MemoryLayout<sockaddr>.size))
    }

    @discardableResult
    private static func set(
        _ option: Int32, at level: Int32 = Int32(IPPROTO_IP), to value: some BitwiseCopyable, on socket: Int32
    ) -> Bool {
        withUnsafeBytes(of: value) { setsockopt(socket, level, option, $0.baseAddress, socklen_t($0.count)) == 0 }
    }
}
