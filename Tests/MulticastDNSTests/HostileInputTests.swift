import Testing

@testable import MulticastDNS

struct HostileInputTests {
    @Test func nodeStillWorksAfterMutatedAndRandomPackets() {
        var advertiser = Advertiser()
        advertiser.bench.act { $0.setBrowsed(["chat"], now: $1) }
        let questions = [chatType, advertiser.instance, advertiser.host].map { Question(name: $0, type: .any) }
        let samples = [
            CodecTests.announcement, response(advertiser.announced), query(questions, known: advertiser.announced),
        ]
        var bench = advertiser.bench
        var random = SeededRandom(seed: seed(2))
        for round in 0..<2000 {
            var packet = samples[round % samples.count]
            if round % 10 == 0 { packet[12...] = ArraySlice((0..<80).map { _ in UInt8(random.number(below: 256)) }) }
            for _ in 0...random.number(below: 4) {
                let values = [0, 0xC0, 0xFF, UInt8(random.number(below: 256))]
                packet[random.number(below: packet.count)] = values[random.number(below: values.count)]
            }
            bench.hear(packet, sourcePort: round % 7 == 0 ? 999 : 5353)
            bench.run(for: ms(5))
        }
        bench.run(for: .seconds(20))
        #expect(
            bench.sent.allSatisfy { $0.packet.bytes.count <= Limits.packetBytes && Message($0.packet.bytes) != nil })
        #expect(bench.node.querier.cache.instances.count == 1, "only the node's own advertisement is left")
        bench.takeChanges()
        bench.hear(response(Stranger().all))
        #expect(bench.changes == [Stranger().resolved()])
    }

    @Test func capsAddressesAndText() {
        let stranger = Stranger()
        var bench = Bench.browsing(knowing: stranger.all)
        bench.hear(response((10..<200).map { stranger.address(v4($0)) }))
        let huge = RecordData.text(Array(repeating: Array(repeating: 97, count: 255), count: 9))
        bench.hear(response([Record(name: stranger.instance, data: huge, ttl: 120)]))
        #expect(bench.changes == [stranger.resolved(addresses: (9..<17).map { v4($0) })])
    }

    @Test func limitsUnicastAnswersButRecovers() {
        var bench = Advertiser().bench
        let question = query([Question(name: chatType, type: .ptr)])
        for _ in 0..<600 { bench.hear(question, sourcePort: 999) }
        #expect(bench.takeSent().count == 512)
        bench.run(for: ms(10))
        bench.hear(question, sourcePort: 999)
        #expect(bench.sent.count == 1)
    }

    @Test func endlessKnownAnswersCannotHoldAnAnswer() {
        var bench = Advertiser().bench
        bench.hear(query([Question(name: chatType, type: .ptr)], truncated: true))
        for _ in 0..<20 {
            bench.run(for: ms(300))
            bench.hear(query([], truncated: true))
        }
        #expect(bench.sent.map(\.time) == [.seconds(12)])
    }
}
