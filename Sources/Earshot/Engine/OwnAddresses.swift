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
    var ownHosts: [String] {
        let addresses = interfaces.filter(\.carriesConnections).flatMap(\.addresses)
        let outward = addresses.filter { !$0.isLoopback }
        let rank = { (address: IPAddress) in (address.isIPv6 ? 1 : 0) + (address.isLinkLocal ? 2 : 0) }
        return (outward.isEmpty ? addresses : outward).sorted { rank($0) < rank($1) }.map(\.text).uniqued()
    }
}
