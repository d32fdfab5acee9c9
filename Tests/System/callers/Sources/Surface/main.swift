// Uses all of Apple's API, and Foundation without importing it. Prints each check that fails.

import MultipeerConnectivity

func check(_ holds: Bool, line: Int = #line) {
    if !holds { print("The check on line \(line) failed.") }
}

func code(thrownBy body: () throws -> Void) -> MCError.Code? {
    do { try body() } catch { return (error as? MCError)?.code }
    return nil
}

func checkValues() {
    check(kMCSessionMinimumNumberOfPeers == 2 && kMCSessionMaximumNumberOfPeers == 8)
    check([MCSessionSendDataMode.reliable, .unreliable].map(\.rawValue) == [0, 1])
    check([MCSessionState.notConnected, .connecting, .connected].map(\.rawValue) == [0, 1, 2])
    check([MCEncryptionPreference.optional, .required, .none].map(\.rawValue) == [0, 1, 2])
    check(MCSessionState(rawValue: 2).map(name) == "connected")
}

func checkErrors() {
    let codes: [MCError.Code] = [
        MCError.unknown, MCError.notConnected, MCError.invalidParameter, MCError.unsupported, MCError.timedOut,
        MCError.cancelled, MCError.unavailable,
    ]
    check(codes.map(\.rawValue) == Array(0...6))
    let error = MCError(.timedOut, userInfo: ["key": "value"])
    check(error.code == .timedOut && error.errorCode == 4 && MCError.errorDomain == MCErrorDomain)
    check(error.userInfo["key"] as? String == "value" && error.errorUserInfo.count == 1)
    check(Set([error, error, MCError(.cancelled)]).count == 2)
    check((error as NSError).domain == MCErrorDomain && (error as NSError).code == 4)
    do {
        throw error
    } catch MCError.cancelled {
        check(false)
    } catch MCError.timedOut {
    } catch {
        check(false)
    }
}

func checkPeerIDs() throws {
    let peer = MCPeerID(displayName: "one")
    check(peer.displayName == "one" && peer != MCPeerID(displayName: "one") && peer.copy() as? MCPeerID == peer)
    let archive = try NSKeyedArchiver.archivedData(withRootObject: peer, requiringSecureCoding: true)
    let restored = try NSKeyedUnarchiver.unarchivedObject(ofClass: MCPeerID.self, from: archive)
    check(restored == peer && restored?.hashValue == peer.hashValue)
}

func checkSessions() async throws {
    let (me, stranger) = (OwnPeerID(displayName: "me"), MCPeerID(displayName: "stranger"))
    let session: MCSession = OwnSession(peer: me)
    check(session.myPeerID == me && session.securityIdentity == nil && session.encryptionPreference == .required)
    check(session.connectedPeers.isEmpty)
    check(code { try session.send(Data([1]), toPeers: [stranger], with: .reliable) } == .notConnected)
    check(code { try session.startStream(withName: "stream", toPeer: stranger) } == .notConnected)

    let file = URL(fileURLWithPath: CommandLine.arguments[0])
    session.sendResource(at: file, withName: "file", toPeer: stranger)
    let failure: Error? = await withCheckedContinuation { result in
        session.sendResource(at: file, withName: "file", toPeer: stranger) { result.resume(returning: $0) }
    }
    check((failure as? MCError)?.code == .notConnected)

    let data: Data? = await withCheckedContinuation { result in
        session.nearbyConnectionData(forPeer: stranger) { data, _ in result.resume(returning: data) }
    }
    check(data != nil)
    check(try await !session.nearbyConnectionData(forPeer: stranger).isEmpty)
    session.connectPeer(stranger, withNearbyConnectionData: Data())
    session.cancelConnectPeer(stranger)
    session.disconnect()
}

@MainActor func checkDiscovery(with delegate: EveryDelegate) {
    let (me, info) = (MCPeerID(displayName: "me"), ["key": "value"])
    let session = MCSession(peer: me, securityIdentity: nil, encryptionPreference: .none)
    session.delegate = delegate
    check(session.delegate === delegate)

    let advertiser = OwnAdvertiser(peer: me, discoveryInfo: info, serviceType: "surface")
    advertiser.delegate = delegate
    check(advertiser.myPeerID == me && advertiser.discoveryInfo == info && advertiser.serviceType == "surface")
    advertiser.startAdvertisingPeer()
    advertiser.stopAdvertisingPeer()

    let browser = OwnBrowser(peer: me, serviceType: "surface")
    browser.delegate = delegate
    check(browser.myPeerID == me && browser.serviceType == "surface")
    browser.startBrowsingForPeers()
    browser.invitePeer(MCPeerID(displayName: "stranger"), to: session, withContext: nil, timeout: 1)
    browser.stopBrowsingForPeers()

    let assistant = OwnAssistant(serviceType: "surface", discoveryInfo: info, session: session)
    assistant.delegate = delegate
    check(assistant.session === session && assistant.discoveryInfo == info && assistant.serviceType == "surface")
    assistant.start()
    assistant.stop()

    check(OwnController(browser: browser, session: session).browser === browser)
    let controller = OwnController(serviceType: "surface", session: session)
    controller.delegate = delegate
    browser.delegate = controller
    (controller.minimumNumberOfPeers, controller.maximumNumberOfPeers) = (1, 9)
    check(controller.session === session && controller.minimumNumberOfPeers == 2)
    check(controller.maximumNumberOfPeers == 8)
}

checkValues()
checkErrors()
try checkPeerIDs()
try await checkSessions()
checkDiscovery(with: SmallestDelegate())
checkDiscovery(with: FullDelegate())

#if swift(>=6)
    print("Checked in Swift 6.")
#else
    print("Checked in Swift 5.")
#endif
