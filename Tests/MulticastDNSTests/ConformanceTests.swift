import Testing

@testable import MulticastDNS

/// The corners of RFC 6762 that ordinary traffic seldom reaches.
struct ConformanceTests {
    let advertiser = Advertiser()
    let asker = Endpoint(address: v4(9), port: 5353)

    var rivalText: Record { Record(name: advertiser.instance, data: .text([bytes("rival")]), ttl: 120) }

    @Test(arguments: [0, 30])
    func probeThatWantsUnicastAlwaysGetsIt(wait: Int) {
        var bench = advertiser.bench
        bench.run(for: .seconds(wait))
        let question = Question(name: advertiser.instance, type: .any, wantsUnicast: true)
        bench.hear(query([question], proposed: [rivalText]))
        #expect(bench.sent.map(\.packet.peer) == (wait == 0 ? [asker] : [asker, nil]))
    }

    @Test(arguments: [true, false])
    func defenceWaitsForNoOtherQuestion(isTruncated: Bool) {
        var bench = advertiser.bench
        let questions = [Question(name: chatType, type: .ptr), Question(name: advertiser.instance, type: .any)]
        bench.hear(query(questions, proposed: [rivalText], truncated: isTruncated))
        bench.run(for: .seconds(1))
        #expect(bench.sent.map { $0.message.answers.map(\.type) } == [[.srv, .txt], [.ptr]])
        #expect(bench.sent.first?.time == .seconds(10))
    }

    @Test func proposalForAnotherNameIsNoProbe() {
        var bench = advertiser.bench
        let question = Question(name: advertiser.instance, type: .any)
        for _ in 0..<2 { bench.hear(query([question], proposed: [Stranger().text()])) }
        bench.run(for: .seconds(5))
        #expect(bench.sent.map(\.time) == [.seconds(10), .seconds(11)])
    }

    @Test func conflictInTheAuthoritySectionCounts() {
        var bench = advertiser.bench
        var writer = MessageWriter(isResponse: true)
        _ = writer.add([rivalText], to: .authority)
        bench.hear(writer.bytes)
        #expect(bench.sent.flatMap(\.records).contains { $0.type == .srv && $0.name != advertiser.instance })
    }

    @Test(arguments: [UInt16(5353), 999])
    func otherSubnetGetsNoUnicast(sourcePort: UInt16) {
        var bench = advertiser.bench
        var packet = Packet(
            bytes: query([Question(name: advertiser.instance, type: .srv, wantsUnicast: true)]), link: 1, family: .v4,
            port: .shared, peer: Endpoint(address: v4(9, net: 7), port: sourcePort))
        packet.isFromOtherSubnet = true
        bench.act { $0.receive(packet, now: $1) }
        #expect(bench.sent.map(\.packet.peer) == (sourcePort == 5353 ? [nil] : []))
    }

    @Test func legacyAnswerRepeatsTheQuestionsClass() throws {
        var bench = advertiser.bench
        var asked = query([Question(name: advertiser.host, type: .a)])
        asked[asked.count - 1] = 255
        bench.hear(asked, sourcePort: 999)
        let answer = try #require(bench.sent.first).packet.bytes
        #expect(answer[Header.size...].starts(with: asked[Header.size...]))
    }

    @Test func queryThatSuppressesAnAnswerWeNeedDoesNotReplaceOurs() {
        let stranger = Stranger()
        var bench = Bench.browsing(knowing: [Stranger(ttl: 1).pointer] + stranger.all.dropFirst())
        bench.takeSent()
        bench.run(for: ms(900))
        bench.hear(query([Question(name: chatType, type: .ptr)], known: [stranger.pointer]))
        bench.run(for: .seconds(1))
        #expect(bench.times(asking: .ptr).count == 1)
    }
}
