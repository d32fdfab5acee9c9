import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// Where the node listens: its port, this machine's interfaces, and its radio. It keeps the core told.
final class ListenerState {
    var port: UInt16 = 0
    var interfaces: [NetworkInterface] = [] { didSet { changed() } }
    /// Nil with no radio.
    var radio: RadioState? { didSet { changed() } }

    private let core: NodeCore
    private let waiters: Waiters
    private let loopWork: LoopWork

    init(core: NodeCore, waiters: Waiters, loopWork: LoopWork) {
        self.core = core
        self.waiters = waiters
        self.loopWork = loopWork
    }

    /// The hosts to tell others, likeliest first. Loopback is of use only when there is nothing else.
    ///
    /// Only the first few are told, so bridges come last, and each network gets its turn before any has a second.
    var hosts: [String] {
        let ranked = interfaces.filter(\.carriesConnections).flatMap { interface in
            let kinds = Dictionary(grouping: interface.addresses) { ($0.isIPv6 ? 1 : 0) + ($0.isLinkLocal ? 2 : 0) }
            return kinds.flatMap { kind, addresses in
                addresses.enumerated().map { (address: $1, rank: (interface.reach >= .bridge ? 1 : 0, $0, kind)) }
            }
        }
        let outward = ranked.filter { !$0.address.isLoopback }
        return (outward.isEmpty ? ranked : outward).sorted { $0.rank < $1.rank }.map(\.address.text).uniqued()
    }

    private func changed() {
        let zones = interfaces.filter { $0.carriesConnections && $0.addresses.contains(where: \.needsZone) }
        var radioAddress: EarshotProtocol.Address?
        if case .listening(let host, let port) = radio { radioAddress = .init(host: host, port: port) }
        core.setListener(port: port, hosts: hosts, zones: zones.map(\.name), radio: radioAddress)
        loopWork.add(.updateDiscovery)
        waiters.raise(.node)
    }
}
