@testable import MulticastDNS

extension FuzzTarget {
    static let dns = FuzzTarget(
        name: "dns",
        parsers: [
            Parser(seeds: { NodeScript.packets }, check: checkCodec),
            Parser(seeds: { NodeScript.seeds }, check: NodeScript.run), .textRecord,
        ])

    private static func checkCodec(_ packet: [UInt8]) throws {
        guard let message = Message(packet) else { return }
        let records = message.answers + message.authorities + message.additionals
        for name in message.questions.map(\.name) + records.map(\.name) {
            var rest = name.spelling[...]
            while let length = rest.popFirst() {
                try ensure((1...min(Limits.labelBytes, max(1, rest.count))).contains(Int(length)), "a label is whole")
                rest = rest.dropFirst(Int(length))
            }
            try ensure(name.spelling.count <= Limits.nameBytes, "a name is bounded")
        }
        for isLegacy in [false, true] {
            var writer = MessageWriter(id: message.id, isResponse: message.isResponse, isLegacy: isLegacy)
            writer.isTruncated = message.isTruncated
            var written = message
            written.questions = message.questions.filter { writer.add($0) }
            written.answers = message.answers.filter { writer.add([$0], to: .answer) }
            written.authorities = message.authorities.filter { writer.add([$0], to: .authority) }
            written.additionals = message.additionals.filter { writer.add([$0], to: .additional) }
            try ensure(writer.bytes.count <= Limits.packetBytes, "what is written fits a packet")
            try ensure(Message(writer.bytes) == written, "what is written reads back")
        }
    }
}

/// A node that advertises and browses. Each step is where a packet comes from, how long passes after it, and the packet.
private struct NodeScript {
    private static let advertiser = Advertiser(links: [dualLink, NetworkLink(index: 2, addresses: [v4(1, net: 2)])])
    private static let pauses = [0, 5, 130, 600, 1100, 4000, 9000, 14_000].map(ms)

    static var packets: [[UInt8]] {
        let (stranger, ours) = (Stranger(), advertiser.announced)
        let questions = [chatType, .serviceTypes, advertiser.instance, advertiser.host].map {
            Question(name: $0, type: .any)
        }
        let rival = Record(name: advertiser.host, data: .address(v4(77)), ttl: 120, flushesCache: true)
        let denial = Record(name: stranger.host, data: .onlyTypes([.a]), ttl: 120, flushesCache: true)
        return [
            response(stranger.all + [stranger.address(v6(9)), denial]), response(Stranger(ttl: 0).all),
            response([Stranger(label: "other", ttl: 3).pointer]), response(ours), response([rival]), query(questions),
            query([Question(name: advertiser.host, type: .aaaa, wantsUnicast: true)], id: 7),
            query(questions, known: ours, truncated: true), query(questions, proposed: [rival]),
        ]
    }

    static var seeds: [[UInt8]] {
        let packets = packets
        return packets.enumerated().flatMap { number, packet in
            [0, 1, 6].map { Steps.join([[0, 2] + packets[0], [$0, UInt8(number)] + packet]) }
        }
    }

    private var node = advertiser.bench.node
    private var now = advertiser.bench.now
    private var listed: Set<[UInt8]> = []

    static func run(_ input: [UInt8]) throws {
        var script = NodeScript()
        script.node.setBrowsed(["chat"], now: script.now)
        for step in Steps.split(input) { try script.take(step) }
        // Longer than the silence, the checks and every reprieve together.
        script.node.withdraw(id: 1, now: script.now)
        try script.pass(.seconds(30))
        try ensure(script.listed.isEmpty, "what falls silent is reported lost")
    }

    private mutating func take(_ step: [UInt8]) throws {
        let flags = step.byte(0)
        let (family, host): (Family, UInt8) = (flags & 2 == 0 ? .v4 : .v6, flags & 32 == 0 ? 9 : 10)
        var packet = Packet(
            bytes: Array(step.dropFirst(2)), link: flags & 8 == 0 ? 1 : 2, family: family,
            port: flags & 4 == 0 ? .shared : .oneShot,
            peer: Endpoint(address: family == .v4 ? v4(host) : v6(host), port: flags & 1 == 0 ? 5353 : 999))
        packet.isFromOtherSubnet = flags & 16 != 0
        node.receive(packet, now: now)
        if flags & 64 != 0 { node.verify(type: "chat", label: bytes(Stranger().label), now: now) }
        if flags & 128 != 0 { node.refresh(now: now) }
        try pass(Self.pauses.picking(step.byte(1)) ?? .zero)
    }

    private mutating func pass(_ time: Duration) throws {
        let end = now + time
        var ticks = 0
        try checkOutput()
        while let deadline = node.nextDeadline, deadline <= end {
            ticks += 1
            try ensure(ticks < 5000, "timers do not spin")
            now = max(now, deadline)
            node.tick(now: now)
            try checkOutput()
        }
        now = end
    }

    private mutating func checkOutput() throws {
        for packet in node.takePackets() {
            try ensure(packet.bytes.count <= Limits.packetBytes, "what is sent fits a packet")
            try ensure(Message(packet.bytes) != nil, "what is sent can be read")
        }
        for change in node.takeChanges() {
            switch change {
            case .resolved(let service):
                listed.insert(service.label)
                try ensure((1...Limits.reportedAddresses).contains(service.addresses.count), "addresses are bounded")
                try ensure(service.text.joined().count <= Limits.textBytes, "text is bounded")
            case .lost(_, let label):
                try ensure(listed.remove(label) != nil, "only what was listed is lost")
            }
        }
        try ensure(node.querier.cache.instances.count <= Limits.instances, "the cache is bounded")
    }
}
