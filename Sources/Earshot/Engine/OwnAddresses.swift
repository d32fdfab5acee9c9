import EarshotPlatform
import EarshotProtocol

extension EngineState {
    func tellCoreWhereWeListen() {
        let zones = interfaces.filter { $0.carriesConnections && $0.addresses.contains(where: \.needsZone) }
        var radioAddress: EarshotProtocol.Address?
        if case .listening(let host, let port) = radio { radioAddress = .init(host: host, port: port) }
        core.setListener(port: port, hosts: ownHosts, zones: zones.map(\.name), radio: radioAddress)
    }

    /// The hosts to tell others, likeliest first. Loopback is of use only when there is nothing else.
    ///
    /// Only the first few are told, so bridges come last, and each network gets its turn before any has a second.
    var ownHosts: [String] {
        let ranked = interfaces.filter(\.carriesConnections).flatMap { interface in
            let kinds = Dictionary(grouping: interface.addresses) { ($0.isIPv6 ? 1 : 0) + ($0.isLinkLocal ? 2 : 0) }
            return kinds.flatMap { kind, addresses in
                addresses.enumerated().map { (address: $1, rank: (interface.reach >= .bridge ? 1 : 0, $0, kind)) }
            }
        }
        let outward = ranked.filter { !$0.address.isLoopback }
        return (outward.isEmpty ? ranked : outward).sorted { $0.rank < $1.rank }.map(\.address.text).uniqued()
    }
}
