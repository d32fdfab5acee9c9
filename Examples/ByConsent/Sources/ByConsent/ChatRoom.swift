import MultipeerConnectivity

/// One session for everyone, which a peer joins only when a person accepts its invitation.
@MainActor
final class ChatRoom: NSObject {
    enum Event {
        case found(MCPeerID)
        case lost(MCPeerID)
        case invited(by: MCPeerID)
        case changed(name: String, MCSessionState)
        case said(name: String, text: String)
    }

    private static let serviceType = "by-consent"

    var onEvent: (Event) -> Void = { _ in }
    private(set) var nearby: [MCPeerID] = []
    var isDiscoverable = false {
        didSet { isDiscoverable ? advertiser.startAdvertisingPeer() : advertiser.stopAdvertisingPeer() }
    }

    private let session: MCSession
    private let advertiser: MCNearbyServiceAdvertiser
    private let browser: MCNearbyServiceBrowser
    private var invitations: [MCPeerID: (Bool, MCSession?) -> Void] = [:]

    init(name: String) {
        let peerID = MCPeerID(displayName: name)
        session = MCSession(peer: peerID)
        advertiser = MCNearbyServiceAdvertiser(peer: peerID, discoveryInfo: nil, serviceType: Self.serviceType)
        browser = MCNearbyServiceBrowser(peer: peerID, serviceType: Self.serviceType)
        super.init()
        session.delegate = self
        advertiser.delegate = self
        browser.delegate = self
        browser.startBrowsingForPeers()
    }

    /// Those who are waiting for an answer.
    var inviters: [MCPeerID] { Array(invitations.keys) }

    func invite(_ peerID: MCPeerID) {
        browser.invitePeer(peerID, to: session, withContext: nil, timeout: 60)
    }

    func answer(_ peerID: MCPeerID, accepting: Bool) {
        invitations.removeValue(forKey: peerID)?(accepting, session)
    }

    func say(_ text: String) throws {
        guard !session.connectedPeers.isEmpty else { throw MCError(.notConnected) }
        try session.send(Data(text.utf8), toPeers: session.connectedPeers, with: .reliable)
    }

    func leave() {
        isDiscoverable = false
        browser.stopBrowsingForPeers()
        session.disconnect()
    }
}

// Advertisers and browsers call their delegates on the main queue.
extension ChatRoom: @preconcurrency MCNearbyServiceAdvertiserDelegate, @preconcurrency MCNearbyServiceBrowserDelegate {
    func advertiser(
        _ advertiser: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer peerID: MCPeerID,
        withContext context: Data?, invitationHandler: @escaping (Bool, MCSession?) -> Void
    ) {
        invitations.updateValue(invitationHandler, forKey: peerID)?(false, nil)
        onEvent(.invited(by: peerID))
    }

    func browser(
        _ browser: MCNearbyServiceBrowser, foundPeer peerID: MCPeerID, withDiscoveryInfo info: [String: String]?
    ) {
        guard !nearby.contains(peerID) else { return }
        nearby.append(peerID)
        onEvent(.found(peerID))
    }

    func browser(_ browser: MCNearbyServiceBrowser, lostPeer peerID: MCPeerID) {
        nearby.removeAll { $0 == peerID }
        onEvent(.lost(peerID))
    }
}

// A session calls its delegate on a queue of its own.
extension ChatRoom: MCSessionDelegate {
    nonisolated func session(_ session: MCSession, peer peerID: MCPeerID, didChange state: MCSessionState) {
        let name = peerID.displayName
        DispatchQueue.main.async { self.onEvent(.changed(name: name, state)) }
    }

    nonisolated func session(_ session: MCSession, didReceive data: Data, fromPeer peerID: MCPeerID) {
        let (name, text) = (peerID.displayName, String(decoding: data, as: UTF8.self))
        DispatchQueue.main.async { self.onEvent(.said(name: name, text: text)) }
    }

    nonisolated func session(
        _ session: MCSession, didReceive stream: InputStream, withName streamName: String, fromPeer peerID: MCPeerID
    ) {}

    nonisolated func session(
        _ session: MCSession, didStartReceivingResourceWithName resourceName: String, fromPeer peerID: MCPeerID,
        with progress: Progress
    ) {}

    nonisolated func session(
        _ session: MCSession, didFinishReceivingResourceWithName resourceName: String, fromPeer peerID: MCPeerID,
        at localURL: URL?, withError error: (any Error)?
    ) {}
}
