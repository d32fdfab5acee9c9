import Testing

@testable import MulticastDNS

struct LivenessTests {
    let stranger = Stranger()

    @Test func threeMissesMeanLostAndOnlyRetriesAskEverywhere() throws {
        var bench = Bench.browsing(links: [dualLink], knowing: stranger.all)
        bench.run(for: .seconds(13))
        let asks = bench.sent.filter { $0.asks(.srv) }
        let first = try #require(asks.first)
        #expect((ms(8000)...ms(8500)).contains(first.time))
        #expect(first.packet.family == .v4 && first.packet.port == .shared)
        #expect(asks.map { $0.time - first.time } == [0, 1500, 1500, 1500, 1500, 3000, 3000, 3000, 3000].map(ms))
        #expect(bench.changes == [stranger.lost])
    }

    @Test(arguments: [([Family.v6], Family.v6), ([.v4, .v6], .v4)])
    func firstAskUsesTheFamilyLastHeard(heard: [Family], asked: Family) {
        var bench = Bench.browsing(links: [dualLink])
        for family in heard { bench.hear(response(stranger.all), family: family) }
        bench.run(for: .seconds(9))
        #expect(bench.sent.filter { $0.asks(.srv) }.map(\.packet.family) == [asked])
    }

    @Test func nearlyDueInstancesShareOneQuery() {
        var bench = Bench.browsing(knowing: stranger.all)
        for label in ["near", "far"] {
            bench.run(for: .seconds(3))
            bench.hear(response(Stranger(label: label).all))
        }
        bench.run(for: .seconds(3))
        let names = bench.sent.filter { $0.asks(.srv) }.map { Set($0.message.questions.map(\.name)) }
        #expect(names == [[stranger.instance, Stranger(label: "near").instance]])
    }

    @Test func asksOfOthersCountAsOursExceptTheLast() {
        var bench = Bench.browsing(knowing: stranger.all)
        for _ in 0..<26 {
            bench.run(for: ms(500))
            bench.hear(query([Question(name: stranger.instance, type: .srv)]))
        }
        #expect(bench.times(asking: .srv).map(\.components.seconds) == [11])
        #expect(bench.changes == [stranger.lost])
    }

    @Test func asksWhoseAnswersWeWouldNotHearDoNotCount() {
        var bench = Bench.browsing(knowing: stranger.all)
        bench.run(for: .seconds(7))
        let question = Question(name: stranger.instance, type: .srv)
        bench.hear(query([question]), sourcePort: 999)
        bench.hear(query([question], known: [stranger.location()]))
        bench.hear(query([Question(name: stranger.instance, type: .srv, wantsUnicast: true)]))
        bench.run(for: .seconds(2))
        #expect(bench.times(asking: .srv).count == 1)
    }

    @Test func verifyAsksThreeTimesHoweverOftenItIsCalled() {
        var bench = Bench.browsing(knowing: stranger.all)
        for _ in 0..<20 {
            bench.act { $0.verify(type: "chat", label: bytes("printer"), now: $1) }
            bench.run(for: ms(100))
        }
        #expect(bench.times(asking: .srv) == [0, 400, 1100].map(ms))
        #expect(bench.times(asking: .srv, by: .oneShot) == [0, 400, 1100].map(ms))
        #expect(bench.changes == [stranger.lost] && bench.lastChange == ms(1600))
    }

    @Test func answerEndsVerification() {
        var bench = Bench.browsing(knowing: stranger.all)
        bench.act { $0.verify(type: "chat", label: bytes("printer"), now: $1) }
        bench.hear(response([stranger.location()]))
        bench.run(for: .seconds(7))
        #expect(bench.times(asking: .srv) == [.zero] && bench.changes.isEmpty)
    }

    @Test(arguments: [1, 12], [true, false])
    func frozenProcessAsksBeforeJudging(frozenAt: Int, isAlive: Bool) {
        var bench = Bench.browsing(knowing: stranger.all)
        bench.run(for: .seconds(frozenAt))
        bench.takeSent()
        bench.now += .seconds(3600)
        bench.run(for: ms(100))
        #expect(bench.changes.isEmpty && bench.times(asking: .srv, by: .oneShot).count == 1)
        if isAlive { bench.hear(response(stranger.all)) }
        bench.run(for: .seconds(7))
        #expect(bench.changes == (isAlive ? [] : [stranger.lost]))
    }

    @Test func refreshPostponesTheVerdictButNotForEver() {
        var bench = Bench.browsing(knowing: stranger.all)
        bench.run(for: .seconds(12))
        for second in 0..<8 {
            bench.act { $0.refresh(now: $1) }
            bench.run(for: .seconds(1))
            if second == 3 { #expect(bench.changes.isEmpty) }
        }
        #expect(bench.changes == [stranger.lost])
    }
}
