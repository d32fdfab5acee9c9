internal import CEarshotMicroHTTPD
import Earshot
import EarshotLibC

/// One end of an IPv4 connection.
public struct SocketEnd: Equatable, Sendable {
    /// In network order.
    private let address: UInt32
    public let port: UInt16

    public var host: String { withUnsafeBytes(of: address) { $0.map(String.init).joined(separator: ".") } }

    init(of socket: Int32, isLocal: Bool) {
        var kernelForm = sockaddr()
        var length = socklen_t(MemoryLayout<sockaddr>.size)
        _ = isLocal ? getsockname(socket, &kernelForm, &length) : getpeername(socket, &kernelForm, &length)
        let end = unsafeBitCast(kernelForm, to: sockaddr_in.self)
        (address, port) = (end.sin_addr.s_addr, UInt16(bigEndian: end.sin_port))
    }

    /// The port that a socket is bound to.
    public static func port(of socket: Int32) -> UInt16 { SocketEnd(of: socket, isLocal: true).port }

    /// Gives a listening socket. Port 0 is any free one.
    public static func listen(isLoopbackOnly: Bool, port: UInt16) throws -> Int32 {
        let descriptor = makeSocket(AF_INET, streamSocket)
        var end = sockaddr_in()
        (end.sin_family, end.sin_port) = (sa_family_t(AF_INET), port.bigEndian)
        end.sin_addr.s_addr = (isLoopbackOnly ? UInt32(0x7F00_0001) : 0).bigEndian
        var kernelForm = unsafeBitCast(end, to: sockaddr.self)
        allowReuse(of: port, by: descriptor)
        guard descriptor >= 0, bind(descriptor, &kernelForm, socklen_t(MemoryLayout<sockaddr>.size)) == 0,
            EarshotLibC.listen(descriptor, SOMAXCONN) == 0
        else {
            let reason = String(cString: strerror(errno)).lowercased()
            close(descriptor)
            throw EarshotError(.system, "Cannot serve the page on port \(port): \(reason).")
        }
        return descriptor
    }

    /// Whether a program of this user has this end of a connection within this machine.
    public func isOurs(connectedTo other: SocketEnd) -> Bool {
        earshot_is_ours(address, Int32(port), other.address, Int32(other.port)) != 0
    }
}
