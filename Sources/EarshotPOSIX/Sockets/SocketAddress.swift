import EarshotLibC
import EarshotPlatform
import EarshotSystem

/// An IP address with its port and zone, in the form that the kernel takes.
struct SocketAddress {
    var address: IPAddress
    var port: UInt16
    var zone: UInt32 = 0

    var family: Int32 { address.isIPv6 ? AF_INET6 : AF_INET }

    var host: String {
        guard address.needsZone, zone != 0 else { return address.text }
        var name = [CChar](repeating: 0, count: Int(IF_NAMESIZE))
        return "\(address.text)%\(if_indextoname(zone, &name) == nil ? String(zone) : String(terminated: name))"
    }

    func withKernelForm<Result>(_ body: (UnsafePointer<sockaddr>, socklen_t) -> Result) -> Result {
        func call<Form>(_ form: Form) -> Result {
            withUnsafePointer(to: form) {
                $0.withMemoryRebound(to: sockaddr.self, capacity: 1) { body($0, socklen_t(MemoryLayout<Form>.size)) }
            }
        }
        if address.isIPv6 {
            var form = sockaddr_in6()
            (form.sin6_family, form.sin6_port) = (sa_family_t(AF_INET6), port.bigEndian)
            (form.sin6_addr, form.sin6_scope_id) = (address.kernelForm(), zone)
            return call(form)
        }
        var form = sockaddr_in()
        (form.sin_family, form.sin_port, form.sin_addr) = (sa_family_t(AF_INET), port.bigEndian, address.kernelForm())
        return call(form)
    }

    /// Runs a call that fills in an address.
    static func filled(by call: (UnsafeMutablePointer<sockaddr>, inout socklen_t) -> Bool) -> SocketAddress? {
        var storage = sockaddr_storage()
        var length = socklen_t(MemoryLayout<sockaddr_storage>.size)
        return withUnsafeMutablePointer(to: &storage) {
            $0.withMemoryRebound(to: sockaddr.self, capacity: 1) { call($0, &length) ? SocketAddress($0) : nil }
        }
    }

    static func local(of socket: Int32) -> SocketAddress? { filled { getsockname(socket, $0, &$1) == 0 } }
}

extension SocketAddress {
    /// Takes numeric hosts only, so it never asks a name server.
    init?(host: String, port: UInt16) {
        let parts = host.split(separator: "%", maxSplits: 1).map(String.init)
        guard let address = parts.first.flatMap(IPAddress.init(text:)) else { return nil }
        self.init(address: address, port: port)
        if parts.count == 2 { zone = UInt32(parts[1]) ?? if_nametoindex(parts[1]) }
    }

    init?(_ pointer: UnsafePointer<sockaddr>?) {
        guard let pointer else { return nil }
        switch Int32(pointer.pointee.sa_family) {
        case AF_INET:
            let form = UnsafeRawPointer(pointer).loadUnaligned(as: sockaddr_in.self)
            self.init(address: IPAddress(kernelForm: form.sin_addr), port: form.sin_port.bigEndian)
        case AF_INET6:
            let form = UnsafeRawPointer(pointer).loadUnaligned(as: sockaddr_in6.self)
            self.init(
                address: IPAddress(kernelForm: form.sin6_addr), port: form.sin6_port.bigEndian, zone: form.sin6_scope_id
            )
        default:
            return nil
        }
    }
}
