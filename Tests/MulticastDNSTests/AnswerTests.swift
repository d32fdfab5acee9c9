import Testing

@testable import MulticastDNS

struct AnswerTests {
    let browse = Question(name: chatType, type: .ptr)

    @Test func sharedAnswerIsDelayedAndBringsAdditionalRecords() throws {
        var advertiser = Advertiser()
        let sent = try #require(advertiser.ask(name("_CHAT._tcp.Local"), .ptr).first)
        #expect((ms(10020)...ms(10120)).contains(sent.time))
        #expect(sent.message.answers == [advertiser.record(.ptr)])
        #expect(sent.message.additionals.map(\.type) == [.srv, .a, .nsec, .txt])
    }

    @Test(arguments: [
        (RecordType.srv, [RecordType.srv, .a, .nsec]), (.txt, [.txt]), (.any, [.srv, .txt, .a, .nsec]), (.a, [.nsec]),
    ])
    func answersForTheInstanceAtOnce(type: RecordType, expected: [RecordType]) {
        var advertiser = Advertiser()
        let sent = advertiser.ask(advertiser.instance, type)
        #expect(sent.map(\.time) == [.seconds(10)])
        #expect(sent.flatMap(\.records).map(\.type) == expected)
    }

    @Test func deniesAMissingFamily() {
        var advertiser = Advertiser()
        #expect(advertiser.ask(advertiser.host, .aaaa).flatMap(\.records).map(\.data) == [.onlyTypes([.a])])
    }

    @Test func answersOnTheFamilyOfTheQuestionWithBothFamiliesAddresses() {
        let advertiser = Advertiser(links: [dualLink])
        var bench = advertiser.bench
        bench.hear(query([Question(name: advertiser.host, type: .a)]), family: .v6)
        #expect(bench.sent.map(\.packet.family) == [.v6])
        #expect(bench.sent.flatMap(\.records).map(\.type) == [.a, .aaaa])
    }

    @Test func enumeratesServiceTypesUnlessAnotherJustDid() {
        var advertiser = Advertiser()
        let records = advertiser.ask(.serviceTypes, .ptr).flatMap(\.records)
        #expect(records.map(\.data) == [.pointer(chatType)])
        advertiser.bench.run(for: .seconds(2))
        advertiser.bench.hear(query([Question(name: .serviceTypes, type: .ptr)]))
        advertiser.bench.hear(response(records))
        #expect(advertiser.bench.node.nextDeadline == nil)
    }

    @Test func ignoresOtherNames() {
        var advertiser = Advertiser()
        #expect(advertiser.ask(Name(serviceType: "other"), .ptr).isEmpty)
        #expect(advertiser.ask(Stranger().instance, .any).isEmpty)
    }

    @Test(arguments: [(UInt32(60), 0), (59, 1)])
    func knownAnswerSuppressesWhileHalfItsTTLIsLeft(ttl: UInt32, answers: Int) {
        var advertiser = Advertiser()
        #expect(
            advertiser.ask(chatType, .ptr, known: [advertiser.record(.ptr).withoutFlush(ttl: ttl)]).count == answers)
    }

    @Test(arguments: [(UInt8(9), 0), (8, 1)])
    func laterKnownAnswersCountOnlyFromTheAsker(sender: UInt8, answers: Int) {
        let advertiser = Advertiser()
        var bench = advertiser.bench
        bench.hear(query([browse], truncated: true), from: 9)
        bench.run(for: ms(390))
        bench.hear(query([], known: [advertiser.record(.ptr)]), from: sender)
        bench.run(for: ms(110))
        #expect(bench.sent.count == answers)
    }

    @Test func aggregatesAnswersToSeparateQueries() {
        var bench = Advertiser().bench
        bench.hear(query([browse]))
        bench.hear(query([Question(name: .serviceTypes, type: .ptr)]), from: 8)
        bench.run(for: .seconds(2))
        #expect(bench.sent.map(\.message.answers.count) == [2])
    }

    @Test(arguments: [(false, 1000), (true, 250)])
    func defersARepeatedAnswer(isProbe: Bool, gap: Int) {
        let advertiser = Advertiser()
        var bench = advertiser.bench
        let question = Question(name: advertiser.instance, type: .any)
        let proposal = Record(name: advertiser.instance, data: .text([]), ttl: 120)
        for _ in 0..<5 { bench.hear(query([question], proposed: isProbe ? [proposal] : [])) }
        bench.run(for: .seconds(5))
        #expect(bench.sent.map(\.time) == [ms(10000), ms(10000 + gap)])
    }

    @Test func unicastQuestionIsAnsweredByUnicastUnlessTheRecordIsStale() {
        let advertiser = Advertiser()
        var bench = advertiser.bench
        let question = query([Question(name: advertiser.instance, type: .srv, wantsUnicast: true)])
        bench.hear(question)
        bench.run(for: .seconds(30))
        bench.hear(question)
        #expect(bench.sent.map(\.packet.peer) == [Endpoint(address: v4(9), port: 5353), nil])
    }

    @Test func legacyQueryGetsAnOrdinaryDNSAnswer() throws {
        let advertiser = Advertiser()
        var bench = advertiser.bench
        let question = Question(name: name("_ChAt._tcp.local"), type: .ptr)
        bench.hear(query([question], id: 77), sourcePort: 999)
        let sent = try #require(bench.sent.first)
        #expect(sent.packet.peer == Endpoint(address: v4(9), port: 999) && sent.packet.port == .shared)
        #expect(sent.message.id == 77 && sent.message.questions.map(\.name.spelling) == [question.name.spelling])
        #expect(sent.records.count == 5 && sent.records.allSatisfy { $0.ttl == 10 && !$0.flushesCache })
        let uncompressedTarget = [0x0F, 0xA0] + advertiser.host.spelling + [0]
        #expect(sent.packet.bytes.indices.contains { sent.packet.bytes[$0...].starts(with: uncompressedTarget) })
        #expect(bench.node.nextDeadline == nil)
    }
}
