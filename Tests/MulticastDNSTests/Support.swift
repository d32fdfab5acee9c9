@testable import MulticastDNS

func ms(_ count: Int) -> Duration { .milliseconds(count) }
func bytes(_ text: String) -> [UInt8] { Array(text.utf8) }
func v4(_ last: UInt8, net: UInt8 = 0) -> HostAddress { HostAddress(bytes: [10, 0, net, last]) }
func v6(_ last: UInt8) -> HostAddress { HostAddress(bytes: [0xFE, 0x80] + Array(repeating: 0, count: 13) + [last]) }
func seed(_ number: Int) -> [UInt8] { [UInt8(number)] + Array(repeating: 7, count: 31) }

func name(_ dotted: String) -> Name {
    dotted.split(separator: ".").reversed().reduce(Name(spelling: [])) { $0.child($1.utf8) }
}

func hex(_ text: String) -> [UInt8] {
    let digits = text.compactMap(\.hexDigitValue)
    return stride(from: 0, to: digits.count, by: 2).map { UInt8(digits[$0] * 16 + digits[$0 + 1]) }
}

let chat = Service(type: "chat", port: 4000, text: [bytes("v=1")])
let chatType = Name(serviceType: "chat")
let ipv4Link = NetworkLink(index: 1, addresses: [v4(1)])
let dualLink = NetworkLink(index: 1, addresses: [v4(1), v6(1)])

/// The records of an advertiser that the test plays.
struct Stranger {
    var label = "printer"
    var ttl: UInt32 = 120

    var instance: Name { chatType.child(label) }
    var host: Name { Name.local.child(label + "-host") }
    var pointer: Record { Record(name: chatType, data: .pointer(instance), ttl: ttl) }
    var all: [Record] { [pointer, location(), text(), address()] }
    var lost: ServiceChange { .lost(type: "chat", label: bytes(label)) }

    func location(port: UInt16 = 80) -> Record {
        Record(name: instance, data: .location(Location(host: host, port: port)), ttl: ttl, flushesCache: true)
    }

    func text(_ string: String = "a=1") -> Record {
        Record(name: instance, data: .text([bytes(string)]), ttl: ttl, flushesCache: true)
    }

    func address(_ address: HostAddress = v4(9)) -> Record {
        Record(name: host, data: .address(address), ttl: ttl, flushesCache: true)
    }

    func resolved(port: UInt16 = 80, text: String = "a=1", addresses: [HostAddress] = [v4(9)]) -> ServiceChange {
        .resolved(
            ResolvedService(
                type: "chat", label: bytes(label), port: port, text: [bytes(text)],
                addresses: addresses.map { ScopedAddress(address: $0, link: 1) }))
    }
}

func query(
    _ questions: [Question], known: [Record] = [], proposed: [Record] = [], id: UInt16 = 0, truncated: Bool = false
) -> [UInt8] {
    var writer = MessageWriter(id: id, isResponse: false)
    writer.isTruncated = truncated
    for question in questions { _ = writer.add(question) }
    _ = writer.add(known, to: .answer, evenIfTooLarge: true)
    _ = writer.add(proposed, to: .authority, evenIfTooLarge: true)
    return writer.bytes
}

func response(_ records: [Record], id: UInt16 = 0) -> [UInt8] {
    var writer = MessageWriter(id: id, isResponse: true)
    _ = writer.add(records, to: .answer, evenIfTooLarge: true)
    return writer.bytes
}

struct Sent: Equatable {
    var time: Moment
    var packet: Packet

    var message: Message { Message(packet.bytes) ?? Message() }
    var records: [Record] { message.answers + message.additionals }

    func asks(_ type: RecordType) -> Bool { message.questions.contains { $0.type == type } }
}

/// One node on a virtual clock, which hears only what the test says, and its own echoes.
struct Bench {
    var node = MulticastNode(seed: seed(1))
    var now = Moment.zero
    var echoes = true
    var sent: [Sent] = []
    var changes: [ServiceChange] = []
    var lastChange: Moment?

    init(links: [NetworkLink] = [ipv4Link]) {
        node.setLinks(links, now: now)
    }

    mutating func act(_ action: (inout MulticastNode, Moment) -> Void) {
        action(&node, now)
        let newChanges = node.takeChanges()
        if !newChanges.isEmpty { lastChange = now }
        changes += newChanges
        let packets = node.takePackets()
        sent += packets.map { Sent(time: now, packet: $0) }
        for var packet in packets where echoes && packet.peer == nil {
            packet.peer = Endpoint(address: v4(1), port: packet.port == .shared ? 5353 : 40000)
            packet.port = .shared
            act { $0.receive(packet, now: $1) }
        }
    }

    mutating func hear(
        _ bytes: [UInt8], from host: UInt8 = 9, sourcePort: UInt16 = 5353, by port: Port = .shared, link: Int = 1,
        family: Family = .v4
    ) {
        let source = Endpoint(address: family == .v4 ? v4(host) : v6(host), port: sourcePort)
        act { $0.receive(Packet(bytes: bytes, link: link, family: family, port: port, peer: source), now: $1) }
    }

    mutating func run(for span: Duration) {
        let end = now + span
        while let deadline = node.nextDeadline, deadline <= end {
            now = max(now, deadline)
            act { $0.tick(now: $1) }
        }
        now = end
    }

    @discardableResult mutating func takeSent() -> [Sent] {
        defer { sent = [] }
        return sent
    }

    @discardableResult mutating func takeChanges() -> [ServiceChange] {
        defer { changes = [] }
        return changes
    }
}

/// A bench whose node has advertised `chat` and finished announcing.
struct Advertiser {
    var bench: Bench
    let announced: [Record]

    init(links: [NetworkLink] = [ipv4Link]) {
        bench = Bench(links: links)
        bench.act { $0.advertise(id: 1, chat, now: $1) }
        bench.run(for: .seconds(10))
        announced = bench.takeSent()[0].records
    }

    var instance: Name { record(.srv).name }
    var host: Name { record(.a).name }

    func record(_ type: RecordType) -> Record { announced.filter { $0.type == type }[0] }

    /// Everything sent within 600 ms of the question.
    mutating func ask(_ name: Name, _ type: RecordType, known: [Record] = []) -> [Sent] {
        bench.hear(query([Question(name: name, type: type)], known: known))
        bench.run(for: ms(600))
        return bench.takeSent()
    }
}

extension Bench {
    static func browsing(links: [NetworkLink] = [ipv4Link], knowing records: [Record] = []) -> Bench {
        var bench = Bench(links: links)
        bench.act { $0.setBrowsed(["chat"], now: $1) }
        bench.hear(response(records))
        bench.changes = []
        return bench
    }

    /// Runs while a stranger keeps its SRV record alive and nothing else.
    mutating func run(seconds: Int, repeating record: Record) {
        for _ in 0..<seconds {
            run(for: .seconds(1))
            hear(response([record]))
        }
    }

    func times(asking type: RecordType, by port: Port = .shared) -> [Moment] {
        sent.filter { $0.packet.port == port && $0.asks(type) }.map(\.time)
    }
}
