import EarshotPlatform
import EarshotProtocol

/// Runs a node's radio on the loop: shows the node while it advertises, and tells the core whom it hears.
final class RadioDiscovery: RadioDelegate {
    private let engine: Engine
    private unowned let driver: Driver
    private(set) var radio: (any Radio)?
    private var heard: [Beacon] = []
    private var plan = DiscoveryState.Plan()
    /// Starts at random, so that a run which takes over an address is not taken for the last one.
    private var token: UInt32

    init(_ source: any RadioSource, engine: Engine, driver: Driver) {
        self.engine = engine
        self.driver = driver
        token = engine.platform.cryptography.random(count: 4).reduce(0) { $0 << 8 | UInt32($1) }
        radio = source.openRadio(on: engine.platform, delegate: self)
        let why =
            radio == nil
            ? "This kind of radio does not exist here." : "The system has not yet said whether it has Bluetooth."
        radioChanged(to: .unavailable(why))
    }

    func apply(_ newPlan: DiscoveryState.Plan) {
        let old = exchange(&plan, with: newPlan)
        if old.advertised != plan.advertised {
            token &+= 1
            radio?.advertise(token: plan.advertised.isEmpty ? nil : token)
        }
        guard old.browsed != plan.browsed else { return }
        if old.browsed.isEmpty != plan.browsed.isEmpty { radio?.scan(!plan.browsed.isEmpty) }
        radioSaw(plan.browsed.isEmpty ? [] : heard)
    }

    func close() { radio.take()?.close() }

    func radioChanged(to radioState: RadioState) {
        engine.update { $0.listener.radio = radioState }
    }

    func radioSaw(_ beacons: [Beacon]) {
        heard = beacons
        let listeners = beacons.map { (EarshotProtocol.Address(host: $0.host, port: $0.port), $0.token) }
        engine.update { [services = plan.browsed] in $0.core.setBeacons(listeners, services: services) }
    }

    func stream(_ id: Int, did event: StreamEvent) {
        driver.connection(ConnectionID(carrier: .radio, number: id), did: event)
    }
}

extension NearbyPeer {
    /// Nil if it describes another node than the one that answered.
    init?(_ description: Description) {
        guard let record = TextRecord(strings: description.strings), record.node.id == description.node.id else {
            return nil
        }
        self.init(
            peer: Peer(record.node), service: description.service, info: record.info,
            addresses: [Address(description.address)], invitesByItself: record.invitesByItself,
            isEphemeral: record.isEphemeral)
    }
}

extension [NearbyPeer] {
    /// Each peer once, where it stood first, with what it said last and with all its addresses.
    var merged: [NearbyPeer] {
        var merged: [NearbyPeer] = []
        var positions: [String: [Peer: Int]] = [:]
        for var peer in self {
            if let position = positions[peer.service]?[peer.peer] {
                peer.addresses = (peer.addresses + merged[position].addresses).uniqued()
                merged[position] = peer
            } else {
                positions[peer.service, default: [:]][peer.peer] = merged.count
                merged.append(peer)
            }
        }
        return merged
    }
}
