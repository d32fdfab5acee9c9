import Earshot
import FoundationEssentials
import Glibc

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
        let flags = SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue
        let descriptor = socket(AF_INET, Int32(flags), 0)
        var end = sockaddr_in()
        (end.sin_family, end.sin_port) = (sa_family_t(AF_INET), port.bigEndian)
        end.sin_addr.s_addr = (isLoopbackOnly ? UInt32(0x7F00_0001) : 0).bigEndian
        var (kernelForm, isOn) = (unsafeBitCast(end, to: sockaddr.self), Int32(1))
        guard descriptor >= 0, setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &isOn, 4) == 0,
            bind(descriptor, &kernelForm, socklen_t(MemoryLayout<sockaddr>.size)) == 0,
            Glibc.listen(descriptor, SOMAXCONN) == 0
        else {
            let reason = String(cString: strerror(errno)).lowercased()
            close(descriptor)
            throw EarshotError(.system, "Cannot serve the page on port \(port): \(reason).")
        }
        return descriptor
    }

    /// The user whose program has this end of a connection within this machine.
    public func user(connectedTo other: SocketEnd) -> uid_t? {
        let table = String(decoding: FileManager.default.contents(atPath: "/proc/net/tcp") ?? Data(), as: UTF8.self)
        for line in table.split(separator: "\n") {
            let fields = line.split(separator: " ")
            if fields.count > 7, isNamed(fields[1]), other.isNamed(fields[2]) { return uid_t(fields[7]) }
        }
        return nil
    }

    private func isNamed(_ field: Substring) -> Bool {
        field.split(separator: ":").map { UInt32($0, radix: 16) } == [address, UInt32(port)]
    }
}
