import MultipeerConnectivity
import Testing

@Suite(.timeLimit(.minutes(10))) struct SessionTests {
    @Test func aDeclineATimeoutAndAnUnknownPeerAreNotConnectedWithNoConnectingFirst() async throws {
        let service = newService()
        let (first, second) = (App("A", service: service), App("B", service: service))
        first.browser.invitePeer(makePeer("Nobody"), to: first.session, withContext: nil, timeout: 1)
        #expect(try await first.log.next() == "Nobody notConnected")
        try await first.find(second)
        first.browser.stopBrowsingForPeers()
        first.browser.invitePeer(second.peer, to: first.session, withContext: nil, timeout: 60)
        try await second.invitations.next().handler(false, second.session)
        #expect(try await first.log.next() == "B notConnected")
        first.browser.invitePeer(second.peer, to: first.session, withContext: nil, timeout: 0.2)
        #expect(try await first.log.next() == "B notConnected")
    }

    @Test func reliableDataArrivesWholeAndInOrderEvenJustBeforeADisconnect() async throws {
        let (first, second) = try await connectedPair()
        for number in 0..<2000 {
            try first.session.send(Data("\(number)".utf8), toPeers: [second.peer], with: .reliable)
        }
        try first.session.send(Data(count: 5 << 20), toPeers: [second.peer], with: .reliable)
        first.session.disconnect()
        #expect(first.session.connectedPeers.isEmpty)
        #expect(
            try await second.log.next(2002) == (0..<2000).map { "A: \($0)" } + [
                "A: \(5 << 20) bytes", "A notConnected",
            ])
        #expect(try await first.log.next() == "B notConnected")

        try await first.invite(second)
        #expect(try await second.log.next(2) == ["A connecting", "A connected"])
    }

    @Test func unreliableDataOfAnySizeArrivesOnAnIdleLink() async throws {
        let (first, second) = try await connectedPair()
        for size in [200, 100_000] {
            try first.session.send(Data(count: size), toPeers: [second.peer], with: .unreliable)
            #expect(try await second.log.next() == "A: \(size) bytes")
        }
    }

    @Test func sendNamesWhatIsWrongAndStillServesThoseConnected() async throws {
        let (first, second) = try await connectedPair()
        let empty = try #require(throws: NSError.self) { try first.session.send(Data(), toPeers: [], with: .reliable) }
        #expect(empty.domain == "MCSession" && empty.code == 2)
        let mixed = #expect(throws: MCError.self) {
            try first.session.send(Data("hi".utf8), toPeers: [makePeer("C"), second.peer], with: .reliable)
        }
        #expect(mixed?.code == .notConnected)
        #expect(try await second.log.next() == "A: hi")
    }

    @Test func sendNeverBlocksAndThrowsBeyondItsBound() async throws {
        let service = newService()
        let (sender, stuck) = (App("A", service: service), Stuck("B", service: service))
        defer { stuck.gate.signal() }
        try await sender.invite(stuck)
        try await sender.wait(for: "B connected")
        let block = Data(count: 512 << 10)
        var accepted = 0
        let error = #expect(throws: MCError.self) {
            while accepted < 1000 {
                try sender.session.send(block, toPeers: [stuck.peer], with: .reliable)
                accepted += 1
            }
        }
        #expect(error?.code == .unavailable && (255...260).contains(accepted))
    }

    @Test func tenPeersFormAMeshThatOutlivesItsFounder() async throws {
        let service = newService()
        let apps = (0..<10).map { App("P\($0)", service: service) }
        for guest in apps.dropFirst() { try await apps[0].invite(guest) }
        for app in apps { #expect(try await app.log.next(18).count { $0.hasSuffix(" connected") } == 9) }
        apps[0].session.disconnect()
        for app in apps.dropFirst() {
            #expect(try await app.log.next() == "P0 notConnected")
            #expect(app.session.connectedPeers.count == 8)
        }
    }

    @Test(arguments: 0..<10)
    func crossedInvitationsConnectOnce(round: Int) async throws {
        let service = newService()
        let (first, second) = (App("A", service: service), App("B", service: service))
        try await first.find(second)
        try await second.find(first)
        for (app, other) in [(first, second), (second, first)] {
            app.browser.invitePeer(other.peer, to: app.session, withContext: nil, timeout: 30)
        }
        let handlers = [try await first.invitations.next().handler, try await second.invitations.next().handler]
        for (handler, app) in zip(handlers, [first, second]) { handler(true, app.session) }
        #expect(try await first.log.next(2) == ["B connecting", "B connected"])
        #expect(try await second.log.next(2) == ["A connecting", "A connected"])
        for (app, other) in [(first, second), (second, first)] {
            try app.session.send(Data("hi".utf8), toPeers: [other.peer], with: .reliable)
            #expect(try await other.log.next() == "\(app.peer.displayName): hi")
        }
    }

    @Test func twoSessionsCanJoinTheSameTwoPeersAndReleasingOneDisconnectsIt() async throws {
        let (first, second) = try await connectedPair()
        var extra: MCSession? = MCSession(peer: first.peer)
        let theirs = App(second.peer, service: newService())
        try await first.invite(second, from: extra, into: theirs.session)
        try await theirs.wait(for: "A connected")
        extra = nil
        try await theirs.wait(for: "A notConnected")
        #expect(second.session.connectedPeers == [first.peer])
    }

    @Test func everyEncryptionPreferenceConnectsWithEveryOther() async throws {
        let service = newService()
        let (first, second) = (App(makePeer("A"), service: service, encryption: .none), App("B", service: service))
        try await first.invite(second)
        #expect(try await first.log.next(2) == ["B connecting", "B connected"])
    }

    @Test func customDiscoveryConnectsOnlyWhenBothAskAndCanBeCancelled() async throws {
        let (first, second, third) = (
            App("A", service: newService()), App("B", service: newService()), App("C", service: newService())
        )
        let (forSecond, forFirst) = (
            try await first.session.nearbyConnectionData(forPeer: second.peer),
            try await second.session.nearbyConnectionData(forPeer: first.peer)
        )
        for data in [forSecond, Data("junk".utf8)] {
            third.session.connectPeer(first.peer, withNearbyConnectionData: data)
            #expect(try await third.log.next() == "A notConnected")
        }
        first.session.connectPeer(second.peer, withNearbyConnectionData: forFirst)
        first.session.cancelConnectPeer(second.peer)
        #expect(try await first.log.next() == "B notConnected")
        first.session.connectPeer(second.peer, withNearbyConnectionData: forFirst)
        second.session.connectPeer(first.peer, withNearbyConnectionData: forSecond)
        #expect(try await first.log.next(2) == ["B connecting", "B connected"])
    }

    @Test func aSessionThatIsDroppedJustAfterDisconnectingStillSaysNotConnected() async throws {
        let service = newService()
        let (first, second) = (App("A", service: service), Stuck("B", service: service))
        var session: MCSession? = MCSession(peer: second.peer)
        session?.delegate = second
        try await first.invite(second, into: session)
        try await first.wait(for: "B connected")
        try first.session.send(Data(), toPeers: [second.peer], with: .reliable)
        try await second.wait(for: "stuck")
        session.take()?.disconnect()
        second.gate.signal()
        #expect(try await second.log.next() == "A notConnected")
    }
}
