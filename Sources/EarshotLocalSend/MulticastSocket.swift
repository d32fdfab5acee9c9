import Dispatch
import EarshotLibC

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
    init?(at host: String, on interface: String, heard: @escaping @Sendable ([UInt8], String) -> Void) {
        let descriptor = makeSocket(AF_INET, datagramSocket)
        var end = sockaddr_in()
        (end.sin_family, end.sin_port, end.sin_addr.s_addr) = (
            sa_family_t(AF_INET), Wire.port.bigEndian, inet_addr(Wire.group)
        )
        let own = in_addr(s_addr: inet_addr(host))
        guard
            let join = aimMulticast(descriptor, at: end.sin_addr, from: own, interface: if_nametoindex(interface))
        else {
            close(descriptor)
            return nil
        }
        for option in [SO_REUSEADDR, SO_REUSEPORT] { setOption(descriptor, SOL_SOCKET, option, Int32(1)) }
        let group = unsafeBitCast(end, to: sockaddr.self)
        if !canSendFromGroup { end.sin_addr = in_addr() }
        var local = unsafeBitCast(end, to: sockaddr.self)
        // Bound to the group's address, it takes no other packet from a LocalSend on this host.
        if bind(descriptor, &local, socklen_t(MemoryLayout<sockaddr>.size)) == 0 { _ = join() }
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
}
