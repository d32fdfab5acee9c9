@testable import MulticastDNS

/// Nodes on a virtual clock. A packet takes 1 ms to reach every link on the sender's segment.
final class FakeLAN {
    final class Host {
        var node: MulticastNode
        var links: [NetworkLink] = []
        var isConnected = true
        var dropsIncomingMulticast = false
        var changes: [ServiceChange] = []

        init(number: Int) {
            node = MulticastNode(seed: seed(number))
        }

        var resolved: [ResolvedService] {
            changes.compactMap { if case .resolved(let service) = $0 { service } else { nil } }
        }

        var lostCount: Int { changes.count - resolved.count }
    }

    private static let oneShotPort: UInt16 = 40000

    private(set) var now = Moment.zero
    private(set) var hosts: [Host] = []
    var sent: [Sent] = []
    /// Maps a link index to its segment.
    var segment: (Int) -> Int = { $0 }
    private var inFlight: [(arrival: Moment, host: Host, packet: Packet)] = []

    @discardableResult
    func add(links: [NetworkLink]? = nil, advertises: Bool = false, browses: Bool = false) -> Host {
        let number = UInt8(hosts.count + 1)
        let host = Host(number: Int(number))
        hosts.append(host)
        setLinks(links ?? [NetworkLink(index: 1, addresses: [v4(number), v6(number)])], of: host)
        if advertises { act(host) { $0.advertise(id: 1, chat, now: $1) } }
        if browses { act(host) { $0.setBrowsed(["chat"], now: $1) } }
        return host
    }

    func setLinks(_ links: [NetworkLink], of host: Host) {
        host.links = links
        act(host) { $0.setLinks(links, now: $1) }
    }

    func act(_ host: Host, _ action: (inout MulticastNode, Moment) -> Void) {
        action(&host.node, now)
        host.changes += host.node.takeChanges()
        for packet in host.node.takePackets() { route(packet, from: host) }
    }

    func run(for span: Duration) {
        let end = now + span
        while let next = earlier(inFlight.first?.arrival, hosts.compactMap(\.node.nextDeadline).min()), next <= end {
            now = max(now, next)
            let arrived = Array(inFlight.prefix { $0.arrival <= now })
            inFlight.removeFirst(arrived.count)
            for (_, host, packet) in arrived { act(host) { $0.receive(packet, now: $1) } }
            for host in hosts where host.node.nextDeadline ?? end + ms(1) <= now { act(host) { $0.tick(now: $1) } }
        }
        now = end
    }

    private func route(_ packet: Packet, from sender: Host) {
        sent.append(Sent(time: now, packet: packet))
        let addresses = sender.links.filter { $0.index == packet.link }.flatMap(\.addresses)
        guard let address = addresses.first(where: { $0.family == packet.family }) else { return }
        let source = Endpoint(address: address, port: packet.port == .shared ? 5353 : Self.oneShotPort)
        for host in hosts where host === sender || host.isConnected && sender.isConnected {
            for link in host.links where segment(link.index) == segment(packet.link) {
                let arrives =
                    packet.peer.map { $0.port == Self.oneShotPort && link.addresses.contains($0.address) }
                    ?? !host.dropsIncomingMulticast
                guard arrives else { continue }
                let port: Port = packet.peer == nil ? .shared : .oneShot
                let copy = Packet(
                    bytes: packet.bytes, link: link.index, family: packet.family, port: port, peer: source)
                inFlight.append((now + ms(1), host, copy))
            }
        }
    }
}
