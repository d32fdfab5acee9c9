import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// Turns the services that the network's discovery resolves into peers.
struct NetworkDiscovery {
    private struct Entry {
        let instance: ServiceInstance
        /// Its place in the order of arrival.
        let serial: Int
        var peer: NearbyPeer
    }

    /// Dozens of processes may share one identity, and each newcomer must not set off a check of them all.
    private static let instancesChecked = 4
    /// Of one peer's labels, this many oldest and as many newest count. A flood may repeat a peer under every label.
    private static let labelsMerged = 2

    private let me: Peer
    private var entries: [ServiceInstance: Entry] = [:]
    private var lastSerial = 0

    init(me: Peer) { self.me = me }

    /// Gives all that are in sight now.
    mutating func apply(_ changes: [DiscoveryChange], of discovery: any ServiceDiscovery) -> [NearbyPeer] {
        let known = lastSerial
        for change in changes { record(change) }
        let oldestFirst = entries.values.sorted { $0.serial < $1.serial }
        if lastSerial > known { discovery.verify(Self.namesakes(in: oldestFirst, ofThoseAfter: known)) }
        return Self.peers(oldestFirst)
    }

    private mutating func record(_ change: DiscoveryChange) {
        switch change {
        case .lost(let instance): entries[instance] = nil
        case .resolved(let instance, let service):
            guard let peer = peer(offering: instance.service, service) else {
                entries[instance] = nil
                return
            }
            if entries[instance] == nil { lastSerial += 1 }
            entries[instance] = Entry(instance: instance, serial: entries[instance]?.serial ?? lastSerial, peer: peer)
        }
    }

    /// The device may have restarted, or may run twice. Only its answer can tell.
    private static func namesakes(in oldestFirst: [Entry], ofThoseAfter known: Int) -> [ServiceInstance] {
        var (earlier, doubtful) = ([String: [PeerID: [ServiceInstance]]](), [ServiceInstance]())
        for entry in oldestFirst {
            let (service, id) = (entry.peer.service, entry.peer.peer.id)
            if entry.serial > known { doubtful += (earlier[service]?[id] ?? []).suffix(instancesChecked) }
            earlier[service, default: [:]][id, default: []].append(entry.instance)
        }
        return doubtful
    }

    private func peer(offering type: String, _ service: ResolvedInstance) -> NearbyPeer? {
        guard let record = TextRecord(strings: service.text), record.node.id != me.node.id, !service.hosts.isEmpty
        else {
            return nil
        }
        let addresses = service.hosts.map { address, interface in
            Address(.init(host: address.needsZone ? "\(address.text)%\(interface)" : address.text, port: service.port))
        }
        return NearbyPeer(
            peer: Peer(record.node), service: type, info: record.info, addresses: addresses.uniqued(),
            invitesByItself: record.invitesByItself, isEphemeral: record.isEphemeral)
    }

    /// A node that hides and shows again has a new label while the old one fades, and is still one peer.
    private static func peers(_ oldestFirst: [Entry]) -> [NearbyPeer] {
        var places: [String: [Peer: [Int]]] = [:]
        for (place, entry) in oldestFirst.enumerated() {
            places[entry.peer.service, default: [:]][entry.peer.peer, default: []].append(place)
        }
        let counted = places.values.flatMap(\.values).flatMap { all -> [Int] in
            Array(all.prefix(labelsMerged)) + all.dropFirst(labelsMerged).suffix(labelsMerged)
        }
        return counted.sorted().map { oldestFirst[$0].peer }.merged
    }
}
