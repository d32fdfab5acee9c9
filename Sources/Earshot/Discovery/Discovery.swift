import EarshotLinux
import EarshotPlatform
import EarshotProtocol
import MulticastDNS

/// Runs multicast DNS on the loop, and turns what it resolves into peers. It has sockets only while it has work.
final class Discovery {
    private struct Key: Hashable {
        let service: String
        let label: [UInt8]
    }

    private struct Entry {
        let label: [UInt8]
        /// Its place in the order of arrival.
        let serial: Int
        var peer: NearbyPeer
    }

    /// Dozens of processes may share one identity, and each newcomer must not set off a check of them all.
    private static let instancesChecked = 4
    /// Of one peer's labels, this many oldest and as many newest count. A flood may repeat a peer under every label.
    private static let labelsMerged = 2

    private let me: Peer
    private var mdns: MulticastNode
    private var interfaces: [NetworkInterface] = []
    private var advertisementIDs: [String: Int] = [:]
    private var lastAdvertisementID = 0
    private var plan = DiscoveryPlan()
    private var entries: [Key: Entry] = [:]
    private var lastSerial = 0
    /// Records the traffic while a diagnosis runs.
    private(set) var survey: Survey?
    private var surveyors = 0

    init(me: Peer, seed: [UInt8]) {
        self.me = me
        mdns = MulticastNode(seed: seed)
    }

    var nextDeadline: Duration? { mdns.nextDeadline }

    func apply(_ newPlan: DiscoveryPlan, on network: any Network, now: Duration) {
        let old = exchange(&plan, with: newPlan)
        for (service, _) in old.advertised where !plan.advertised.contains(where: { $0.service == service }) {
            if let id = advertisementIDs.removeValue(forKey: service) { mdns.withdraw(id: id, now: now) }
        }
        // Goodbyes go out while their sockets are still open.
        sendPackets(on: network)

        let isIdle = plan.advertised.isEmpty && plan.browsed.isEmpty
        let hindered = interfaces.filter { $0.discoveryProblem != nil }.map(\.index)
        interfaces = isIdle ? [] : network.interfaces.filter { $0.status == .usable }
        network.multicast.use(interfaces)
        let links = interfaces.map {
            NetworkLink(index: $0.index, addresses: $0.addresses.map { HostAddress(bytes: $0.bytes) })
        }
        mdns.setLinks(links, now: now)
        for (service, text) in plan.advertised {
            if advertisementIDs[service] == nil {
                lastAdvertisementID += 1
                advertisementIDs[service] = lastAdvertisementID
            }
            if let id = advertisementIDs[service] {
                mdns.advertise(id: id, Service(type: service, port: plan.port, text: text), now: now)
            }
        }
        mdns.setBrowsed(plan.browsed, now: now)
        // Nobody has heard what was announced there.
        if interfaces.contains(where: { $0.discoveryProblem == nil && hindered.contains($0.index) }) {
            refresh(now: now)
        }
    }

    func refresh(now: Duration) { mdns.refresh(now: now) }

    func tick(now: Duration) {
        if mdns.nextDeadline.map({ $0 <= now }) == true { mdns.tick(now: now) }
    }

    func receive(_ datagram: Datagram, now: Duration) {
        guard let source = datagram.peer, let interface = interfaces.first(where: { $0.index == datagram.interface })
        else { return }
        // What reaches the group is on the link by definition. Unicast could be from anywhere (RFC 6762, section 11).
        guard datagram.usesGroupPort || interface.isOnLink(source.address) else { return }
        survey?.heard(datagram, on: interface)
        let peer = Endpoint(address: HostAddress(bytes: source.address.bytes), port: source.port)
        var packet = Packet(
            bytes: datagram.bytes, link: datagram.interface, family: datagram.isIPv6 ? .v6 : .v4,
            port: datagram.usesGroupPort ? .shared : .oneShot, peer: peer)
        packet.isFromOtherSubnet = !interface.isOnLink(source.address)
        mdns.receive(packet, now: now)
    }

    /// Sends what is pending, and gives the peers if they may have changed.
    func flush(on network: any Network, now: Duration) -> [NearbyPeer]? {
        var oldestFirst: [Entry]?
        // A check runs the timers, which may bring more changes.
        while case let changes = mdns.takeChanges(), !changes.isEmpty {
            let known = lastSerial
            for change in changes { record(change) }
            let sorted = entries.values.sorted { $0.serial < $1.serial }
            if lastSerial > known { checkNamesakes(in: sorted, ofThoseAfter: known, now: now) }
            oldestFirst = sorted
        }
        sendPackets(on: network)
        return oldestFirst.map(Self.peers)
    }

    func beginSurvey(now: Duration) {
        surveyors += 1
        survey = survey ?? Survey()
        mdns.survey(now: now)
    }

    func askAgainForSurvey(now: Duration) { mdns.survey(now: now) }

    func endSurvey() -> Survey {
        surveyors -= 1
        defer { if surveyors == 0 { survey = nil } }
        return survey ?? Survey()
    }

    private func sendPackets(on network: any Network) {
        for packet in mdns.takePackets() {
            let peer = packet.peer.map { (address: IPAddress(bytes: $0.address.bytes), port: $0.port) }
            guard interfaces.contains(where: { $0.index == packet.link }) else { continue }
            let datagram = Datagram(
                bytes: packet.bytes, interface: packet.link, isIPv6: packet.family == .v6,
                usesGroupPort: packet.port == .shared, peer: peer)
            let problem = network.multicast.send(datagram)
            survey?.sent(datagram, problem: problem)
        }
    }

    private func record(_ change: ServiceChange) {
        switch change {
        case .lost(let type, let label):
            entries[Key(service: type, label: label)] = nil
        case .resolved(let service):
            let key = Key(service: service.type, label: service.label)
            guard let peer = peer(from: service) else {
                entries[key] = nil
                return
            }
            if entries[key] == nil {
                lastSerial += 1
                entries[key] = Entry(label: service.label, serial: lastSerial, peer: peer)
            } else {
                entries[key]?.peer = peer
            }
        }
    }

    /// The device may have restarted, or may run twice. Only its answer can tell.
    private func checkNamesakes(in oldestFirst: [Entry], ofThoseAfter known: Int, now: Duration) {
        var labels: [String: [PeerID: [[UInt8]]]] = [:]
        for entry in oldestFirst {
            let (service, id) = (entry.peer.service, entry.peer.peer.id)
            if entry.serial > known {
                for label in (labels[service]?[id] ?? []).suffix(Self.instancesChecked) {
                    mdns.verify(type: service, label: label, now: now)
                }
            }
            labels[service, default: [:]][id, default: []].append(entry.label)
        }
    }

    private func peer(from service: ResolvedService) -> NearbyPeer? {
        guard let record = TextRecord(strings: service.text), record.node.id != me.node.id else { return nil }
        let addresses = service.addresses.compactMap { scoped -> Address? in
            let address = IPAddress(bytes: scoped.address.bytes)
            guard let interface = interfaces.first(where: { $0.index == scoped.link }),
                address.isLoopback == interface.isLoopback
            else { return nil }
            let host = address.needsZone ? "\(address.text)%\(interface.name)" : address.text
            return Address(.init(host: host, port: service.port))
        }
        guard !addresses.isEmpty else { return nil }
        return NearbyPeer(
            peer: Peer(record.node), service: service.type, info: record.info, addresses: addresses.uniqued(),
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
