import MultipeerConnectivity
import Testing

@Suite(.timeLimit(.minutes(10))) struct PeerTests {
    @Test func eachPeerIDIsNewAndSurvivesArchiving() throws {
        let peer = makePeer("a:b 👩‍👧")
        #expect(peer != makePeer("a:b 👩‍👧") && peer.copy() as? MCPeerID == peer)
        let archive = try NSKeyedArchiver.archivedData(withRootObject: peer, requiringSecureCoding: true)
        let copy = try #require(try NSKeyedUnarchiver.unarchivedObject(ofClass: MCPeerID.self, from: archive))
        #expect(copy == peer && copy.hashValue == peer.hashValue && copy.displayName == "a:b 👩‍👧")
    }

    /// A host's name may be empty, or have 64 bytes.
    @Test func aNameThatDoesNotFitIsMadeToFit() {
        #expect(makePeer("").displayName == UIDevice.current.name)
        #expect(makePeer(String(repeating: "é", count: 32)).displayName == String(repeating: "é", count: 31))
        #expect(makePeer("e" + String(repeating: "\u{301}", count: 40)).displayName.utf8.count == 63)
    }

    @Test func badServiceTypesEndTheProcessAsOnApplesSystems() async {
        await #expect(processExitsWith: .failure) {
            _ = MCNearbyServiceBrowser(peer: makePeer("A"), serviceType: "_bad")
        }
        await #expect(processExitsWith: .failure) {
            _ = MCNearbyServiceAdvertiser(peer: makePeer("A"), discoveryInfo: nil, serviceType: "a--b")
        }
    }

    @Test func constantsAndErrorsHaveApplesValues() {
        #expect(kMCSessionMinimumNumberOfPeers == 2 && kMCSessionMaximumNumberOfPeers == 8)
        #expect([MCSessionState.notConnected, .connecting, .connected].map(\.rawValue) == [0, 1, 2])
        #expect(MCSessionSendDataMode.unreliable.rawValue == 1)
        #expect([MCEncryptionPreference.optional, .required, .none].map(\.rawValue) == [0, 1, 2])
        let codes = [
            MCError.unknown, MCError.notConnected, MCError.invalidParameter, MCError.unsupported, MCError.timedOut,
            MCError.cancelled, MCError.unavailable,
        ]
        #expect(codes.map(\.rawValue) == Array(0...6))
        let error = MCError(.timedOut) as NSError
        #expect(error.domain == MCErrorDomain && error.code == 4 && MCError.timedOut ~= MCError(.timedOut))
        #expect(MCSession(peer: makePeer("A")).encryptionPreference == .required)
    }

    @Test func aBrowserFindsOthersWithTheirInfoAndNotItselfAndLosingThemEndsNothing() async throws {
        let service = newService()
        let (first, second) = (
            App("A", service: service), App(makePeer("B"), service: service.lowercased(), info: ["k": "v"])
        )
        first.advertiser.startAdvertisingPeer()
        first.browser.startBrowsingForPeers()
        second.advertiser.startAdvertisingPeer()
        let found = try await first.sightings.next()
        #expect(found.peer == second.peer && found.peer.hashValue == second.peer.hashValue && found.info == ["k": "v"])

        first.browser.invitePeer(found.peer, to: first.session, withContext: Data([1]), timeout: -1)
        let invitation = try await second.invitations.next()
        #expect(invitation.peer == first.peer && invitation.context == Data([1]))
        DispatchQueue.global().sync { invitation.handler(true, second.session) }
        try await first.wait(for: "B connected")
        second.advertiser.stopAdvertisingPeer()
        #expect(try await first.sightings.next().isFound == false)
        try first.session.send(Data("still".utf8), toPeers: [second.peer], with: .reliable)
        try await second.wait(for: "A: still")
    }

    @Test func badDiscoveryInfoGoesToTheDelegate() async throws {
        let app = App(makePeer("A"), service: newService(), info: ["a=b": ""])
        app.advertiser.startAdvertisingPeer()
        #expect(MCError.invalidParameter ~= (try await app.failures.next()))
    }

    @Test @MainActor func theAssistantAndThePickerWorkThroughAnAppsOwnInterface() async throws {
        final class Listener: NSObject, MCBrowserViewControllerDelegate, MCAdvertiserAssistantDelegate {
            let log = Mailbox<String>()

            func browserViewControllerDidFinish(_ controller: MCBrowserViewController) { log.put("finished") }
            func browserViewControllerWasCancelled(_ controller: MCBrowserViewController) { log.put("cancelled") }
            func advertiserAssistantWillPresentInvitation(_ assistant: MCAdvertiserAssistant) { log.put("presenting") }
            func advertiserAssistantDidDismissInvitation(_ assistant: MCAdvertiserAssistant) { log.put("dismissed") }

            func browserViewController(
                _ controller: MCBrowserViewController, shouldPresentNearbyPeer peerID: MCPeerID,
                withDiscoveryInfo info: [String: String]?
            ) -> Bool {
                peerID.displayName != "Hidden"
            }
        }
        let (service, listener) = (newService(), Listener())
        let (host, guest, hidden) = (
            App("Host", service: service), App("Guest", service: service), App("Hidden", service: service)
        )
        hidden.advertiser.startAdvertisingPeer()
        let assistant = MCAdvertiserAssistant(serviceType: service, discoveryInfo: nil, session: host.session)
        assistant.delegate = listener
        assistant.presentInvitation = { peer, answer in answer(peer == guest.peer) }
        assistant.start()
        let picker = MCBrowserViewController(serviceType: service, session: guest.session)
        (picker.delegate, picker.minimumNumberOfPeers, picker.maximumNumberOfPeers) = (listener, 0, 99)
        #expect(picker.minimumNumberOfPeers == 2 && picker.maximumNumberOfPeers == 8)
        picker.showPeers = { [unowned picker] rows in
            #expect(!rows.contains { $0.peer == hidden.peer })
            for row in rows { picker.invite(row.peer) }
            picker.finish()
        }
        picker.present()
        #expect(try await listener.log.next(3) == ["presenting", "dismissed", "finished"])
        #expect(guest.session.connectedPeers == [host.peer])
        assistant.stop()
    }

    @Test func theOlderNotificationNamesAreTheSameNotifications() {
        #expect(UIApplication.willResignActiveNotification == .UIApplicationWillResignActive)
        #expect(UIApplication.didEnterBackgroundNotification == .UIApplicationDidEnterBackground)
        #expect(UIApplication.willEnterForegroundNotification == .UIApplicationWillEnterForeground)
        #expect(UIApplication.didBecomeActiveNotification == NSNotification.Name.UIApplicationDidBecomeActive)
    }
}
