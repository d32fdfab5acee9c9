import EarshotPlatform
import MulticastDNS

/// Service discovery by Earshot's own multicast DNS, on a platform's sockets. It has sockets only while it has work.
///
/// The platform passes in its interfaces, its packets and its alarm, all on the loop.
package final class MulticastDiscovery: ServiceDiscovery {
    private static let respondersListed = 64

    private let sockets: any MulticastSockets
    private let scheduler: any Scheduler
    private let allInterfaces: () -> [NetworkInterface]
    private let setAlarm: (Duration?) -> Void
    private let report: ([DiscoveryChange]) -> Void
    private var mdns: MulticastNode
    private var interfaces: [NetworkInterface] = []
    private var advertised: [(id: Int, advertisement: Advertisement)] = []
    private var lastAdvertisementID = 0
    private var browsed: [String] = []
    private var unreported: [DiscoveryChange] = []
    private var alarm: Duration?
    private var survey = Survey()
    private var surveyors = 0

    package init(
        sockets: any MulticastSockets, scheduler: any Scheduler, seed: [UInt8],
        interfaces: @escaping () -> [NetworkInterface], setAlarm: @escaping (Duration?) -> Void,
        report: @escaping ([DiscoveryChange]) -> Void
    ) {
        self.sockets = sockets
        self.scheduler = scheduler
        self.setAlarm = setAlarm
        self.report = report
        allInterfaces = interfaces
        mdns = MulticastNode(seed: seed)
    }

    private var now: Duration { scheduler.now }

    // MARK: From the node

    package func advertise(_ advertisements: [Advertisement]) {
        guard advertisements != advertised.map(\.advertisement) else { return }
        for (id, old) in advertised where !advertisements.contains(where: { $0.service == old.service }) {
            mdns.withdraw(id: id, now: now)
        }
        // Goodbyes go out while their sockets are still open.
        sendPackets()
        advertised = advertisements.map { new in
            lastAdvertisementID += 1
            return (advertised.first { $0.advertisement.service == new.service }?.id ?? lastAdvertisementID, new)
        }
        useInterfaces()
        for (id, new) in advertised {
            mdns.advertise(id: id, Service(type: new.service, port: new.port, text: new.text), now: now)
        }
        settle()
    }

    package func browse(_ services: [String]) {
        guard exchange(&browsed, with: services) != services else { return }
        useInterfaces()
        mdns.setBrowsed(services, now: now)
        settle()
    }

    package func verify(_ instances: [ServiceInstance]) {
        for instance in instances { mdns.verify(type: instance.service, label: instance.label, now: now) }
        settle()
    }

    package func refresh() {
        mdns.refresh(now: now)
        settle()
    }

    package func beginSurvey() {
        surveyors += 1
        mdns.survey(now: now)
        settle()
    }

    package func endSurvey() -> Survey {
        surveyors -= 1
        return surveyors == 0 ? exchange(&survey, with: Survey()) : survey
    }

    // MARK: From the platform

    package func interfacesChanged() {
        useInterfaces()
        settle()
    }

    package func alarmRang() {
        alarm = nil
        if mdns.nextDeadline.map({ $0 <= now }) == true { mdns.tick(now: now) }
        settle(mayReport: true)
    }

    package func receive(_ datagram: Datagram) {
        guard let source = datagram.peer, let interface = interfaces.first(where: { $0.index == datagram.interface })
        else { return }
        // What reaches the group is on the link by definition. Unicast could be from anywhere (RFC 6762, section 11).
        guard datagram.usesGroupPort || interface.isOnLink(source.address) else { return }
        if surveyors > 0 { record(datagram, from: source.address, on: interface) }
        let peer = Endpoint(address: HostAddress(bytes: source.address.bytes), port: source.port)
        var packet = Packet(
            bytes: datagram.bytes, link: datagram.interface, family: datagram.isIPv6 ? .v6 : .v4,
            port: datagram.usesGroupPort ? .shared : .oneShot, peer: peer)
        packet.isFromOtherSubnet = !interface.isOnLink(source.address)
        mdns.receive(packet, now: now)
        settle(mayReport: true)
    }

    // MARK: Its own work

    private func useInterfaces() {
        let hindered = interfaces.filter { $0.discoveryProblem != nil }.map(\.index)
        interfaces = advertised.isEmpty && browsed.isEmpty ? [] : allInterfaces().filter { $0.status == .usable }
        sockets.use(interfaces)
        let links = interfaces.map {
            NetworkLink(index: $0.index, addresses: $0.addresses.map { HostAddress(bytes: $0.bytes) })
        }
        mdns.setLinks(links, now: now)
        // Nobody has heard what was announced there.
        if interfaces.contains(where: { $0.discoveryProblem == nil && hindered.contains($0.index) }) {
            mdns.refresh(now: now)
        }
    }

    /// Sends what is pending, and sets the alarm. Within one of the node's own calls, changes wait for that alarm.
    private func settle(mayReport: Bool = false) {
        sendPackets()
        unreported += mdns.takeChanges().map(change)
        if mayReport, !unreported.isEmpty { report(exchange(&unreported, with: [])) }
        let next = unreported.isEmpty ? mdns.nextDeadline : now
        if exchange(&alarm, with: next) != next { setAlarm(next) }
    }

    private func change(_ change: ServiceChange) -> DiscoveryChange {
        switch change {
        case .lost(let type, let label): return .lost(ServiceInstance(service: type, label: label))
        case .resolved(let service):
            let hosts = service.addresses.compactMap { scoped -> (address: IPAddress, interface: String)? in
                let address = IPAddress(bytes: scoped.address.bytes)
                let interface = interfaces.first { $0.index == scoped.link && $0.isLoopback == address.isLoopback }
                return interface.map { (address, $0.name) }
            }
            return .resolved(
                ServiceInstance(service: service.type, label: service.label),
                ResolvedInstance(hosts: hosts, port: service.port, text: service.text))
        }
    }

    private func sendPackets() {
        for packet in mdns.takePackets() where interfaces.contains(where: { $0.index == packet.link }) {
            let datagram = Datagram(
                bytes: packet.bytes, interface: packet.link, isIPv6: packet.family == .v6,
                usesGroupPort: packet.port == .shared,
                peer: packet.peer.map { (IPAddress(bytes: $0.address.bytes), $0.port) })
            let problem = sockets.send(datagram)
            // Others find this device only through the shared port.
            guard surveyors > 0, datagram.peer == nil, datagram.usesGroupPort else { continue }
            if let problem {
                survey.traffic[packet.link, default: .init()].problem = problem
            } else {
                survey.traffic[packet.link, default: .init()].wasSent = true
            }
        }
    }

    private func record(_ datagram: Datagram, from source: IPAddress, on interface: NetworkInterface) {
        var traffic = survey.traffic[interface.index] ?? .init()
        if datagram.usesGroupPort {
            if interface.addresses.contains(source) { traffic.heardOwn = true } else { traffic.heardOthers = true }
        }
        if PacketKind(datagram.bytes) == .response, !traffic.responders.contains(source),
            traffic.responders.count < Self.respondersListed
        {
            traffic.responders.append(source)
        }
        survey.traffic[interface.index] = traffic
    }
}
