import MultipeerConnectivity
import Testing

@Suite(.timeLimit(.minutes(10))) struct InvitationTests {
    @Test func invitingAConnectedPeerSaysConnectedAgain() async throws {
        let (first, second) = try await connectedPair()
        try await second.find(first)
        for (app, other) in [(first, second), (second, first)] {
            app.browser.invitePeer(other.peer, to: app.session, withContext: nil, timeout: 0)
            #expect(try await app.log.next() == "\(other.peer.displayName) connected")
        }
        second.advertiser.stopAdvertisingPeer()
        MCNearbyServiceBrowser(peer: first.peer, serviceType: first.browser.serviceType)
            .invitePeer(second.peer, to: first.session, withContext: nil, timeout: 0)
        #expect(try await first.log.next() == "B connected")
    }

    @Test func anAppThatInvitesWhomeverItFindsHearsOfAPeerThatCameFirstOnlyOnce() async throws {
        final class Eager: App, @unchecked Sendable {
            override func browser(
                _ browser: MCNearbyServiceBrowser, foundPeer peerID: MCPeerID, withDiscoveryInfo info: [String: String]?
            ) {
                let name = peerID.displayName
                sightings.put((peerID, info, true))
                DispatchQueue.main.async { [self] in
                    for peer in session.connectedPeers where peer.displayName == name {
                        self.browser.invitePeer(peer, to: session, withContext: nil, timeout: 0)
                    }
                    log.put("invited")
                }
            }
        }
        let service = newService()
        let (first, second) = (App("A", service: service), Eager("B", service: service))
        try await first.invite(second)
        try await second.wait(for: "A connected")
        try await second.find(first)
        #expect(try await second.log.next() == "invited")
        // Time for a second `connected` to show: another peer's whole arrival.
        try await App("C", service: service).invite(second)
        #expect(try await second.log.next().hasPrefix("C "))
    }

    @Test(arguments: [true, false])
    func aNewBrowserCanInviteAPeerThatAnotherFound(isStarted: Bool) async throws {
        let service = newService()
        let (first, second) = (App("A", service: service), App("B", service: service))
        try await first.find(second)
        first.browser.stopBrowsingForPeers()
        let browser = MCNearbyServiceBrowser(peer: first.peer, serviceType: service)
        if isStarted { browser.startBrowsingForPeers() }
        browser.invitePeer(second.peer, to: first.session, withContext: nil, timeout: 0)
        try await second.invitations.next().handler(true, second.session)
        #expect(try await first.log.next() == "B connecting")
    }
}
