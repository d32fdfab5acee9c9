import Testing

@testable import MulticastDNS

struct BrowseTests {
    let stranger = Stranger()
    let browse = Question(name: chatType, type: .ptr)

    @Test func firstQueryGoesOutAtOnceByBothPortsWithoutTheUnicastBit() {
        let bench = Bench.browsing(links: [dualLink])
        #expect(bench.sent.map(\.packet.port) == [.shared, .oneShot, .shared, .oneShot])
        #expect(bench.sent.map(\.packet.family) == [.v4, .v4, .v6, .v6])
        #expect(bench.sent.allSatisfy { $0.message.questions == [browse] && $0.packet.peer == nil })
    }

    @Test func backsOffToTwentySeconds() {
        var bench = Bench.browsing()
        bench.run(for: .seconds(80))
        let times = bench.times(asking: .ptr)
        #expect(zip(times, times.dropFirst()).map { ($1 - $0).components.seconds } == [1, 2, 4, 8, 16, 20, 20])
        #expect(bench.times(asking: .ptr, by: .oneShot) == [.zero])
    }

    @Test func refreshAndNewAddressRestartTheBackOff() {
        var bench = Bench.browsing()
        bench.run(for: .seconds(40))
        bench.act { $0.refresh(now: $1) }
        bench.run(for: .seconds(2))
        bench.act { $0.setLinks([NetworkLink(index: 1, addresses: [v4(1), v4(2)])], now: $1) }
        #expect(bench.times(asking: .ptr, by: .oneShot) == [.zero, .seconds(40), .seconds(42)])
        #expect(bench.times(asking: .ptr).filter { $0 >= .seconds(40) }.count == 3)
    }

    @Test func splitsKnownAnswersWithTheTruncationBit() {
        var bench = Bench.browsing(knowing: (0..<100).map { Stranger(label: "number \($0)").pointer })
        bench.takeSent()
        bench.run(for: ms(1500))
        let sent = bench.sent.filter { !$0.records.isEmpty }
        #expect(sent.map(\.message.isTruncated) == [true, false])
        #expect(sent.map(\.message.questions) == [[browse], []])
        #expect(sent.flatMap(\.records).count == 100)
    }

    @Test(arguments: [true, false], [true, false])
    func anotherQueryReplacesOursUnlessItKnowsMore(knowsMore: Bool, isSplit: Bool) {
        var bench = Bench.browsing(knowing: stranger.all)
        bench.takeSent()
        bench.run(for: ms(900))
        let known = [knowsMore ? Stranger(label: "unknown").pointer : stranger.pointer]
        bench.hear(query([browse], known: isSplit ? [] : known, truncated: isSplit))
        if isSplit { bench.hear(query([], known: known)) }
        bench.run(for: .seconds(1))
        #expect(bench.sent.count == (knowsMore ? 1 : 0))
    }

    @Test func oneShotAnswerNeedsOurIDAndMustBePrompt() {
        var bench = Bench.browsing()
        let id = bench.sent[1].message.id
        bench.hear(response(Stranger(label: "wrong").all, id: id &+ 1), by: .oneShot)
        bench.hear(response(stranger.all, id: id), by: .oneShot)
        bench.run(for: .seconds(3))
        bench.hear(response(Stranger(label: "late").all, id: id), by: .oneShot)
        #expect(bench.changes == [stranger.resolved()])
    }

    @Test(arguments: [(UInt32(5), UInt32(118)), (4500, 4498)])
    func oneShotAnswerLastsTwoMinutesAndShortensNothing(known: UInt32, left: UInt32) {
        var bench = Bench.browsing(knowing: Stranger(ttl: known).all)
        let id = bench.takeSent()[1].message.id
        bench.hear(response(Stranger(ttl: 10).all, id: id), by: .oneShot)
        bench.run(for: ms(1500))
        #expect(bench.sent.flatMap(\.records).map(\.ttl) == [left])
    }

    @Test func cachesNothingFromOtherPortsTypesLinksOrQueries() {
        var bench = Bench.browsing()
        bench.hear(response(stranger.all), sourcePort: 5354)
        bench.hear(response(stranger.all), link: 5)
        bench.hear(query([browse], known: stranger.all))
        let other = Name(serviceType: "other")
        bench.hear(response([other, chatType].map { Record(name: $0, data: .pointer(other.child("x")), ttl: 120) }))
        bench.hear(response([stranger.address()]))
        #expect(bench.node.querier.cache.instances.isEmpty && bench.node.querier.cache.instancesByHost.isEmpty)
    }

    @Test func resolvesRecordsInAnyOrderAndCase() {
        var random = SeededRandom(seed: seed(3))
        for _ in 0..<30 {
            var records = Stranger(label: "PRINTER").all
            for index in records.indices { records.swapAt(index, random.number(below: index + 1)) }
            var bench = Bench.browsing()
            bench.hear(response(records))
            bench.hear(response(stranger.all))
            #expect(bench.changes == [stranger.resolved()])
        }
    }

    @Test func asksForWhatIsMissing() {
        var bench = Bench.browsing(knowing: [stranger.address(), stranger.pointer])
        bench.takeSent()
        bench.run(for: ms(50))
        #expect(bench.takeSent().map { $0.message.questions.map(\.type) } == [[.srv, .txt], [.srv, .txt]])
        bench.hear(response([stranger.text()]))
        bench.hear(response([stranger.location()]))
        bench.run(for: ms(50))
        #expect(bench.sent.first?.message.questions == [.a, .aaaa].map { Question(name: stranger.host, type: $0) })
        bench.hear(response([stranger.address()]))
        #expect(bench.changes == [stranger.resolved()])
    }

    @Test func givesUpQuietlyOnAnInstanceThatNeverResolves() {
        var bench = Bench.browsing(knowing: [stranger.pointer])
        bench.run(for: .seconds(12))
        #expect(bench.times(asking: .txt).count == 4)
        #expect(bench.changes.isEmpty && bench.node.querier.cache.instances.isEmpty)
    }

    @Test func newerTextAndPortWinAtOnce() {
        var bench = Bench.browsing(knowing: stranger.all)
        bench.hear(response([stranger.text("a=2"), stranger.location(port: 81)]))
        bench.hear(response([Stranger(ttl: 0).text(), Stranger(ttl: 0).location()]))
        bench.run(for: .seconds(3))
        #expect(bench.changes == [stranger.resolved(port: 81, text: "a=2")])
    }

    @Test func cacheFlushSparesTheLastSecondAndTheOtherFamily() {
        var bench = Bench.browsing(knowing: stranger.all + [stranger.address(v6(9))])
        bench.run(for: .seconds(2))
        bench.hear(response([stranger.address(v4(11))]))
        bench.run(for: ms(500))
        bench.hear(response([stranger.address(v4(10))]))
        bench.run(for: .seconds(3))
        #expect(bench.changes.last == stranger.resolved(addresses: [v4(10), v4(11), v6(9)]))
        #expect(bench.lastChange == .seconds(3))
    }

    @Test(arguments: [true, false])
    func goodbyeTakesEffectAfterOneSecondUnlessCorrected(isCorrected: Bool) {
        var bench = Bench.browsing(knowing: stranger.all)
        bench.hear(response([Stranger(ttl: 0).pointer]))
        bench.run(for: ms(999))
        #expect(bench.changes.isEmpty)
        if isCorrected { bench.hear(response([stranger.pointer])) }
        bench.run(for: ms(1))
        #expect(bench.changes == (isCorrected ? [] : [stranger.lost]))
    }

    @Test func asksFourTimesBeforeARecordExpires() {
        var bench = Bench.browsing(knowing: stranger.all + [Stranger(ttl: 100).address(v6(9))])
        bench.run(seconds: 101, repeating: stranger.location())
        #expect(bench.times(asking: .aaaa).map { $0.components.seconds / 5 * 5 } == [80, 85, 90, 95])
        #expect(bench.changes == [stranger.resolved()] && bench.lastChange == .seconds(100))
    }

    @Test func droppedTypeIsLostAndLeavesNoTimer() {
        var bench = Bench.browsing(knowing: stranger.all)
        bench.act { $0.setBrowsed([], now: $1) }
        #expect(bench.changes == [stranger.lost] && bench.node.nextDeadline == nil)
    }

    @Test func surveyAsksOnceOnEveryFamilyByBothPorts() {
        var bench = Bench(links: [dualLink])
        bench.act { $0.survey(now: $1) }
        #expect(bench.sent.map(\.packet.port) == [.shared, .oneShot, .shared, .oneShot])
        #expect(bench.sent.allSatisfy { $0.message.questions == [Question(name: .serviceTypes, type: .ptr)] })
        #expect(bench.node.nextDeadline == nil)
    }
}
