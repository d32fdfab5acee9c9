import Testing

@testable import MulticastDNS

struct AnnouncementTests {
    @Test func announcesThreeTimesAndThenHasNoTimer() {
        var bench = Bench()
        bench.act { $0.advertise(id: 1, chat, now: $1) }
        bench.run(for: .seconds(60))
        #expect(bench.sent.map(\.time) == [.zero, .seconds(1), .seconds(3)])
        #expect(bench.sent[0].message.answers.map(\.type) == [.ptr, .srv, .txt, .ptr, .a])
        #expect(bench.sent[0].message.answers.map(\.flushesCache) == [false, true, true, false, true])
        #expect(bench.node.nextDeadline == nil)
    }

    @Test func labelsAreLongAndDependOnEverySeedByte() {
        let labels = (0..<32).map { index in
            var seed = [UInt8](repeating: 0, count: 32)
            seed[index] = 1
            var random = SeededRandom(seed: seed)
            return random.label()
        }
        #expect(Set(labels).count == 32 && labels.allSatisfy { $0.count == 16 })
    }

    @Test func eachLinkHearsOnlyItsOwnAddressesInBothFamilies() {
        var bench = Bench(links: [dualLink, NetworkLink(index: 2, addresses: [v4(1, net: 2)])])
        bench.act { $0.advertise(id: 1, chat, now: $1) }
        let addresses = bench.sent.map { $0.records.filter { $0.type == .a || $0.type == .aaaa }.map(\.data) }
        let first: [RecordData] = [.address(v4(1)), .address(v6(1))]
        #expect(addresses == [first, first, [.address(v4(1, net: 2))]])
    }

    @Test func withdrawalSaysGoodbyeThenNothingAndNextTimeUsesNewNames() {
        var advertiser = Advertiser()
        advertiser.bench.act { $0.withdraw(id: 1, now: $1) }
        let goodbyes = [.ptr, .srv, .txt, .a].map { advertiser.record($0).withoutFlush(ttl: 0) }
        #expect(advertiser.bench.takeSent().flatMap(\.records) == goodbyes)
        #expect(advertiser.ask(advertiser.host, .a).isEmpty && advertiser.ask(.serviceTypes, .ptr).isEmpty)
        #expect(advertiser.bench.node.nextDeadline == nil)
        advertiser.bench.act { $0.advertise(id: 1, chat, now: $1) }
        let names = advertiser.bench.sent[0].records.map(\.name)
        #expect(!names.contains(advertiser.host) && !names.contains(advertiser.instance))
    }

    @Test func addressesOutliveOneOfTwoAdvertisements() {
        var bench = Advertiser().bench
        bench.act { $0.advertise(id: 2, chat, now: $1) }
        bench.takeSent()
        bench.act { $0.withdraw(id: 2, now: $1) }
        bench.run(for: .seconds(5))
        let records = bench.sent.flatMap(\.records)
        #expect(records.filter { $0.ttl == 0 }.map(\.type) == [.ptr, .srv, .txt])
        #expect(!records.contains { $0.ttl > 0 && $0.type == .srv })
    }

    @Test func updatesKeepTheLabelAndAreCoalesced() {
        let advertiser = Advertiser()
        var bench = advertiser.bench
        bench.act { $0.advertise(id: 1, chat, now: $1) }
        #expect(bench.sent.isEmpty)
        for count in 1...500 {
            bench.act { $0.advertise(id: 1, Service(type: "chat", port: 4000, text: [bytes("n=\(count)")]), now: $1) }
        }
        bench.run(for: ms(500))
        #expect(bench.sent.flatMap(\.records).map(\.data) == [.text([bytes("n=1")]), .text([bytes("n=500")])])
        #expect(bench.sent.flatMap(\.records).allSatisfy { $0.name == advertiser.instance })
    }

    @Test func changedAddressIsWithdrawnAndTheNewOneAnnouncedAtOnce() {
        let advertiser = Advertiser()
        var bench = advertiser.bench
        bench.act { $0.setLinks([ipv4Link], now: $1) }
        #expect(bench.sent.isEmpty)
        bench.act { $0.setLinks([NetworkLink(index: 1, addresses: [v4(2)])], now: $1) }
        let addresses = bench.sent.flatMap(\.records).filter { $0.type == .a }
        let new = Record(name: advertiser.host, data: .address(v4(2)), ttl: 120, flushesCache: true)
        #expect(addresses == [advertiser.record(.a).withoutFlush(ttl: 0), new])
    }

    @Test func refreshAnnouncesAgain() {
        let advertiser = Advertiser()
        var bench = advertiser.bench
        bench.act { $0.refresh(now: $1) }
        #expect(bench.sent.map(\.records) == [advertiser.announced])
    }

    @Test func largestTextStillFitsPackets() {
        var bench = Bench(links: [dualLink])
        let text = Array(repeating: [UInt8](repeating: 97, count: 129), count: 10)
        bench.act { $0.advertise(id: 1, Service(type: "fifteen-letters", port: 1, text: text), now: $1) }
        #expect(bench.sent.allSatisfy { $0.packet.bytes.count <= Limits.packetBytes })
        #expect(bench.sent.flatMap(\.records).contains { $0.data == .text(text) })
    }

    @Test(arguments: [RecordType.ptr, .srv, .a])
    func correctsOurRecordWithALowTTL(type: RecordType) {
        let advertiser = Advertiser()
        var bench = advertiser.bench
        bench.hear(response([advertiser.record(type).withoutFlush(ttl: 0)]))
        bench.run(for: ms(200))
        #expect(bench.sent.map(\.message.answers) == [[advertiser.record(type)]])
    }

    @Test func instanceConflictTakesANewLabelAtMostEveryFiveSeconds() {
        let advertiser = Advertiser()
        var bench = advertiser.bench
        var names = [advertiser.instance]
        var times: [Moment] = []
        for _ in 0..<12 {
            bench.hear(response([Record(name: names[names.count - 1], data: .text([bytes("rival")]), ttl: 120)]))
            bench.run(for: ms(900))
            for sent in bench.takeSent() {
                for record in sent.records where record.type == .srv && !names.contains(record.name) {
                    names.append(record.name)
                    times.append(sent.time)
                }
            }
        }
        #expect(times == [.seconds(10), .seconds(15), .seconds(20)])
    }

    @Test func hostConflictMovesTheInstanceToANewHost() throws {
        let advertiser = Advertiser()
        var bench = advertiser.bench
        bench.hear(response([Record(name: advertiser.host, data: .address(v4(77)), ttl: 120)]))
        let live = bench.sent.flatMap(\.records).filter { $0.ttl > 0 }
        let host = try #require(live.first { $0.type == .a }).name
        #expect(host != advertiser.host)
        #expect(
            live.contains { $0.name == advertiser.instance && $0.data == .location(Location(host: host, port: 4000)) })
    }

    @Test func lateEchoesOfFormerRecordsAreNoConflict() {
        let advertiser = Advertiser()
        var bench = advertiser.bench
        bench.act { $0.advertise(id: 1, Service(type: "chat", port: 1, text: [[]]), now: $1) }
        bench.act { $0.setLinks([NetworkLink(index: 1, addresses: [v4(2)])], now: $1) }
        bench.run(for: .seconds(60))
        #expect(bench.takeSent().flatMap(\.records).allSatisfy { $0.type != .srv || $0.name == advertiser.instance })
        bench.hear(response(advertiser.announced))
        #expect(bench.sent.isEmpty && bench.node.nextDeadline == nil)
    }
}
