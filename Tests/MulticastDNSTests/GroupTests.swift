import Testing

@testable import MulticastDNS

struct GroupTests {
    let lan = FakeLAN()

    func twoLinks(_ number: UInt8) -> [NetworkLink] {
        [1, 2].map { NetworkLink(index: Int($0), addresses: [v4(number, net: $0)]) }
    }

    @Test func reportsFoundChangedAndLostOnceEach() {
        let advertiser = lan.add(advertises: true)
        lan.run(for: .seconds(5))
        let browser = lan.add(browses: true)
        lan.run(for: ms(2))
        #expect(browser.resolved.map { $0.addresses.map(\.address) } == [[v4(1), v6(1)]])
        lan.run(for: .seconds(300))
        lan.act(advertiser) { $0.advertise(id: 1, Service(type: "chat", port: 4000, text: []), now: $1) }
        lan.run(for: ms(200))
        lan.act(advertiser) { $0.withdraw(id: 1, now: $1) }
        lan.run(for: ms(1100))
        #expect(browser.lostCount == 1)
        lan.run(for: .seconds(30))
        #expect(browser.resolved.map(\.text) == [chat.text, []] && browser.lostCount == 1)
    }

    @Test func silentPeerIsLostAndFoundAgainAfterThePartition() {
        let browsers = (0..<3).map { _ in lan.add(browses: true) }
        let advertiser = lan.add(advertises: true)
        lan.run(for: .seconds(60))
        advertiser.isConnected = false
        lan.run(for: .seconds(13))
        #expect(browsers.allSatisfy { $0.lostCount == 1 })
        advertiser.isConnected = true
        lan.run(for: .seconds(21))
        #expect(browsers.allSatisfy { $0.resolved.count == 2 && $0.lostCount == 1 })
    }

    @Test func instanceIsLostOnlyWhenGoneOnEveryLink() {
        let advertiser = lan.add(links: twoLinks(1), advertises: true)
        let browser = lan.add(links: twoLinks(2), browses: true)
        lan.run(for: .seconds(5))
        #expect(browser.resolved.last?.addresses.map(\.link) == [1, 2])
        lan.setLinks([twoLinks(1)[1]], of: advertiser)
        lan.run(for: .seconds(15))
        #expect(browser.resolved.last?.addresses.map(\.link) == [2] && browser.lostCount == 0)
        lan.setLinks([twoLinks(2)[0]], of: browser)
        #expect(browser.lostCount == 1)
    }

    @Test func twoLinksOnOneLANNeitherConflictNorFlap() {
        lan.segment = { _ in 0 }
        let advertiser = lan.add(links: twoLinks(1), advertises: true)
        let browser = lan.add(browses: true)
        lan.run(for: .seconds(6))
        var links = twoLinks(1)
        links[0].addresses.append(v4(50))
        lan.setLinks(links, of: advertiser)
        lan.sent = []
        lan.run(for: .seconds(200))
        #expect(browser.resolved.map(\.addresses.count) == [1, 2, 3] && browser.lostCount == 0)
        #expect(lan.sent.count < 150)
    }

    @Test func addressChangeIsAChangeAndNoLoss() {
        let advertiser = lan.add(links: [ipv4Link], advertises: true)
        let browser = lan.add(browses: true)
        lan.run(for: .seconds(5))
        lan.setLinks([NetworkLink(index: 1, addresses: [v4(50)])], of: advertiser)
        lan.run(for: ms(1100))
        #expect(browser.resolved.last?.addresses.map(\.address) == [v4(50)] && browser.lostCount == 0)
    }

    @Test func hostThatDropsIncomingMulticastFindsAndKeepsPeers() {
        let browser = lan.add(browses: true)
        browser.dropsIncomingMulticast = true
        lan.run(for: .seconds(40))
        lan.add(advertises: true)
        lan.run(for: .seconds(400))
        #expect(browser.resolved.count == 1 && browser.lostCount == 0)
    }

    @Test func idleMinuteCostsAtMostTwentyQueriesAndTenAnswersPerNode() {
        let size = 12
        for _ in 0..<size {
            lan.add(advertises: true, browses: true)
            lan.run(for: ms(700))
        }
        lan.run(for: .seconds(50))
        lan.sent = []
        lan.run(for: .seconds(120))
        let queries = lan.sent.count { PacketKind($0.packet.bytes) == .query }
        #expect(queries <= 2 * 20)
        #expect(lan.sent.count - queries <= 2 * 10 * size)
        #expect(lan.hosts.allSatisfy { $0.resolved.count == size && $0.lostCount == 0 })
    }

    @Test func sameSeedsGiveTheSamePackets() {
        let runs = (0..<2).map { _ in
            let lan = FakeLAN()
            for _ in 0..<4 { lan.add(advertises: true, browses: true) }
            lan.run(for: .seconds(20))
            return lan.sent
        }
        #expect(!runs[0].isEmpty && runs[0] == runs[1])
    }
}
