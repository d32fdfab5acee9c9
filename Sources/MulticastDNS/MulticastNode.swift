/// A multicast DNS responder and querier (RFC 6762, RFC 6763) that does no IO and reads no clock.
///
/// After each call, send `takePackets()`, report `takeChanges()`, and arrange to call `tick` at `nextDeadline`.
package struct MulticastNode: Sendable {
    static let port: UInt16 = 5353

    private var channels: [Channel] = []
    private var responder: Responder
    private(set) var querier: Querier

    /// - Parameter seed: 32 random bytes.
    package init(seed: [UInt8]) {
        var random = SeededRandom(seed: seed)
        responder = Responder(labels: random.fork(), random: random.fork())
        querier = Querier(random: random.fork())
    }

    /// Announces and asks on new links and addresses, withdraws removed addresses, and forgets removed links.
    package mutating func setLinks(_ links: [NetworkLink], now: Moment) {
        let links = Self.normalised(links)
        channels = links.flatMap(\.channels)
        responder.setLinks(links, now: now)
        querier.setLinks(links, now: now)
    }

    /// Starts an advertisement, or updates its port and TXT strings under the same label.
    package mutating func advertise(id: Int, _ service: Service, now: Moment) {
        responder.advertise(id: id, service, now: now)
    }

    /// Ends an advertisement. Its goodbyes are in `takePackets()` at once.
    package mutating func withdraw(id: Int, now: Moment) {
        responder.withdraw(id: id)
    }

    /// Replaces the browsed types. The instances of a dropped type are reported lost.
    package mutating func setBrowsed(_ types: [String], now: Moment) {
        querier.setBrowsed(types, now: now)
    }

    /// Checks a suspect instance quickly (RFC 6762, 10.4). Does nothing while such a check runs.
    package mutating func verify(type: String, label: [UInt8], now: Moment) {
        querier.verify(type: type, label: label, now: now)
    }

    /// Announces and browses afresh, and asks again before judging anything lost.
    package mutating func refresh(now: Moment) {
        responder.refresh(now: now)
        querier.refresh(now: now)
    }

    /// Asks everyone for their service types, so that the caller can see whether anything answers.
    package mutating func survey(now: Moment) {
        querier.survey(now: now)
    }

    package mutating func receive(_ packet: Packet, now: Moment) {
        let channel = Channel(link: packet.link, family: packet.family)
        guard channels.contains(channel), let source = packet.peer, source.port != 0,
            let message = Message(packet.bytes)
        else { return }
        if packet.port == .shared { querier.noteMulticast(on: channel) }
        let arrival = Arrival(channel: channel, port: packet.port, source: source.address, time: now)
        switch (message.isResponse, packet.port) {
        case (false, .shared):
            responder.receive(
                query: message, from: source, allowsUnicast: !packet.isFromOtherSubnet, on: channel, now: now)
            if source.port == Self.port { querier.overhear(message, from: source, on: channel, now: now) }
        case (true, .shared) where source.port == Self.port:
            responder.receive(response: message, on: channel, now: now)
            querier.receive(response: message, arrival)
        case (true, .oneShot) where source.port == Self.port:
            querier.receive(response: message, arrival)
        default:
            break
        }
    }

    package mutating func tick(now: Moment) {
        responder.tick(now: now)
        querier.tick(now: now)
    }

    /// When to call `tick`, or nil when there is nothing to do.
    package var nextDeadline: Moment? {
        earlier(responder.nextDeadline, querier.nextDeadline)
    }

    package mutating func takePackets() -> [Packet] {
        responder.takePackets() + querier.takePackets()
    }

    package mutating func takeChanges() -> [ServiceChange] {
        querier.takeChanges()
    }

    /// Drops repeats, malformed addresses, and links left with no address.
    private static func normalised(_ links: [NetworkLink]) -> [NetworkLink] {
        var indices: Set<Int> = []
        return links.compactMap { link in
            var seen: Set<HostAddress> = []
            let addresses = link.addresses.filter { $0.family != nil && seen.insert($0).inserted }
            guard !addresses.isEmpty, indices.insert(link.index).inserted else { return nil }
            return NetworkLink(index: link.index, addresses: addresses)
        }
    }
}
