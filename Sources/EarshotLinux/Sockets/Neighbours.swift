internal import CEarshotUV
import EarshotPlatform
import Glibc

/// Which hardware address each peer on the link had when it last shook hands.
///
/// A refused connection is taken for a process that has died. When two machines share an IP address, it is the wrong one
/// that refuses, and this tells the two apart.
struct Neighbours {
    private static let limit = 1024

    private let kernel: RouteSocket
    private var known: [IPAddress: ArraySlice<UInt8>] = [:]

    init(kernel: RouteSocket) { self.kernel = kernel }

    mutating func remember(_ host: IPAddress) {
        guard !host.isLoopback, let hardware = hardwareAddress(of: host) else { return }
        if known[host] == nil, known.count >= Self.limit { _ = known.popFirst() }
        known[host] = Array(hardware)[...]
    }

    func isAnotherMachine(at host: IPAddress) -> Bool {
        guard let before = known[host], let now = hardwareAddress(of: host) else { return false }
        return now != before
    }

    private func hardwareAddress(of host: IPAddress) -> ArraySlice<UInt8>? {
        var header = ndmsg()
        header.ndm_family = UInt8(host.isIPv6 ? AF_INET6 : AF_INET)
        let entries = kernel.list(RTM_GETNEIGH, header)?.filter { $0.attributes[NDA_DST] == host.bytes[...] }
        return entries?.compactMap { $0.attributes[NDA_LLADDR] }.first
    }
}
