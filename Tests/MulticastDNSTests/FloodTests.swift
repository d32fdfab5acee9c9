import Testing

@testable import MulticastDNS

/// A browser among honest peers, while 500 new instances arrive each second.
private struct Flood {
    var bench = Bench.browsing()
    var hasManySources = false
    /// Whether each packet comes again after 600 ms, as from instances that answer.
    var repeats = false
    /// What each instance sends, if not its whole advertisement.
    var records: ((Stranger) -> [Record])?
    private var packets: [Packet] = []
    private var honest: [(peer: Stranger, host: UInt8, next: Moment)] = []

    /// Shared between tests, since writing packets is slow in a debug build.
    private static let whole = (0..<44).map { number in
        bytes(number) { [$0.location(), $0.text(), $0.address()] }
    }

    private static func bytes(_ number: Int, _ records: (Stranger) -> [Record]) -> [UInt8] {
        response((0..<50).flatMap { records(Stranger(label: "f\(number)-\($0)")) })
    }

    init() {
        bench.echoes = false
    }

    var cache: ServiceCache { bench.node.querier.cache }

    /// The peer speaks now, and then once a second.
    mutating func add(_ peer: Stranger, at host: UInt8) {
        bench.hear(response(peer.all), from: host)
        honest.append((peer, host, bench.now + .seconds(1)))
    }

    /// Packets of 50 instances, 100 ms apart.
    mutating func send(packets count: Int) {
        for _ in 0..<count {
            let number = packets.count
            let source = Endpoint(address: v4(hasManySources ? UInt8(number) : 0, net: 66), port: 5353)
            let bytes = records.map { Self.bytes(number, $0) } ?? Self.whole[number]
            packets.append(Packet(bytes: bytes, link: 1, family: .v4, port: .shared, peer: source))
            for packet in [packets[number]] + (repeats && number >= 6 ? [packets[number - 6]] : []) {
                bench.act { $0.receive(packet, now: $1) }
            }
            #expect(cache.instances.count <= Limits.instances && cache.instancesByHost.count <= Limits.instances)
            run(for: ms(100))
        }
    }

    mutating func run(for span: Duration) {
        bench.run(for: span)
        for index in honest.indices where honest[index].next <= bench.now {
            bench.hear(response(honest[index].peer.all), from: honest[index].host)
            honest[index].next = bench.now + .seconds(1)
        }
    }

    func wasListedThroughout(_ peer: Stranger) -> Bool {
        bench.changes.contains(peer.resolved()) && !bench.changes.contains(peer.lost)
    }
}

struct FloodTests {
    let known = Stranger(label: "known")
    let late = Stranger(label: "late")

    @Test(arguments: [(false, true), (true, false), (true, true)])
    func knownPeerStaysAndNewcomerIsListed(hasManySources: Bool, repeats: Bool) {
        var flood = Flood()
        (flood.hasManySources, flood.repeats) = (hasManySources, repeats)
        flood.add(known, at: 2)
        flood.send(packets: 22)
        flood.add(late, at: 3)
        flood.send(packets: 22)
        #expect(flood.wasListedThroughout(known))
        #expect(flood.bench.changes.contains(late.resolved()))
        // A flood that has many addresses and answers looks just like the newcomer, who must take turns with it.
        if !(hasManySources && repeats) { #expect(flood.wasListedThroughout(late)) }
        #expect(flood.cache.instances.values.allSatisfy { $0.deadline ?? .seconds(99) < flood.bench.now + ms(9000) })

        for _ in 0..<14 { flood.run(for: .seconds(1)) }
        #expect(Set(flood.cache.instances.keys) == [known.instance, late.instance])
        #expect(flood.cache.instancesByHost.count == 2)
        let balance = flood.bench.changes.reduce(0) { if case .resolved = $1 { $0 + 1 } else { $0 - 1 } }
        #expect(balance == 2, "every evicted instance was reported lost")
    }

    @Test func newcomerResolvesPieceByPieceAmongFragments() {
        var flood = Flood()
        flood.hasManySources = true
        flood.send(packets: 20)
        flood.records = { [$0.location()] }
        flood.bench.takeSent()
        for record in late.all {
            flood.bench.hear(response([record]))
            flood.send(packets: 1)
        }
        flood.send(packets: 16)
        #expect(flood.wasListedThroughout(late))
        #expect(flood.cache.instances.values.allSatisfy { $0.deadline != nil })
        #expect(flood.bench.sent.count < 120, "the asks for missing records are rationed")
    }

    @Test func crowdedCacheSweepsAndReportsInBatches() {
        var flood = Flood()
        flood.send(packets: 4)
        var (node, now) = (flood.bench.node, flood.bench.now)
        var (ticks, reports, changes) = (0, 0, 0)
        for number in 0..<600 {
            now += ms(1)
            let stranger = Stranger(label: "one\(number)")
            let bytes = response(number >= 400 ? [] : number % 2 == 0 ? stranger.all : [stranger.pointer])
            let source = Endpoint(address: v4(9), port: 5353)
            node.receive(Packet(bytes: bytes, link: 1, family: .v4, port: .shared, peer: source), now: now)
            if let deadline = node.nextDeadline, deadline <= now {
                node.tick(now: now)
                ticks += 1
            }
            let count = node.takeChanges().count
            reports += min(count, 1)
            changes += count
        }
        #expect(ticks <= 8 && reports <= 6 && changes == 200)
    }

    @Test func addressOfACrowdedHostTouchesFewInstances() {
        var flood = Flood()
        let known = known
        let location = known.location().data
        flood.records = { [Record(name: $0.instance, data: location, ttl: 120), $0.text(), known.address()] }
        flood.add(known, at: 2)
        flood.send(packets: 4)
        #expect(flood.bench.takeChanges().count == 201)
        flood.bench.hear(response([known.address(v4(10))]))
        flood.bench.run(for: ms(100))
        #expect(flood.bench.changes.count == 2 * Limits.instancesPerAddress)
        #expect(flood.bench.changes.contains(known.resolved(addresses: [v4(9), v4(10)])))
    }

    @Test func droppedTypeIsLostAtOnceHoweverCrowded() {
        var flood = Flood()
        flood.send(packets: 4)
        flood.bench.takeChanges()
        flood.bench.hear(response(late.all))
        flood.bench.act { $0.setBrowsed([], now: $1) }
        #expect(flood.bench.changes.count == 202 && flood.bench.node.nextDeadline == nil)
    }
}
