import MultipeerConnectivity.MCAdvertiserAssistant
import MultipeerConnectivity.MCBrowserViewController
import MultipeerConnectivity.MCError
import MultipeerConnectivity.MCNearbyServiceAdvertiser
import MultipeerConnectivity.MCNearbyServiceBrowser
import MultipeerConnectivity.MCSession

// Each class is subclassed, with every initializer and member overridden.

final class OwnSession: MCSession {
    override init(peer: MCPeerID, securityIdentity: [Any]?, encryptionPreference: MCEncryptionPreference) {
        super.init(peer: peer, securityIdentity: securityIdentity, encryptionPreference: encryptionPreference)
    }

    override weak var delegate: MCSessionDelegate? { didSet {} }
    override var myPeerID: MCPeerID { super.myPeerID }
    override var securityIdentity: [Any]? { super.securityIdentity }
    override var encryptionPreference: MCEncryptionPreference { super.encryptionPreference }
    override var connectedPeers: [MCPeerID] { super.connectedPeers }

    override func send(_ data: Data, toPeers peers: [MCPeerID], with mode: MCSessionSendDataMode) throws {
        try super.send(data, toPeers: peers, with: mode)
    }
    override func disconnect() { super.disconnect() }
    override func sendResource(
        at url: URL, withName name: String, toPeer peer: MCPeerID, withCompletionHandler done: ((Error?) -> Void)? = nil
    ) -> Progress? {
        super.sendResource(at: url, withName: name, toPeer: peer, withCompletionHandler: done)
    }
    override func startStream(withName name: String, toPeer peer: MCPeerID) throws -> OutputStream {
        try super.startStream(withName: name, toPeer: peer)
    }
    override func nearbyConnectionData(
        forPeer peer: MCPeerID, withCompletionHandler done: @escaping (Data?, Error?) -> Void
    ) {
        super.nearbyConnectionData(forPeer: peer, withCompletionHandler: done)
    }
    override func connectPeer(_ peer: MCPeerID, withNearbyConnectionData data: Data) {
        super.connectPeer(peer, withNearbyConnectionData: data)
    }
    override func cancelConnectPeer(_ peer: MCPeerID) { super.cancelConnectPeer(peer) }
}

final class OwnAdvertiser: MCNearbyServiceAdvertiser {
    override init(peer: MCPeerID, discoveryInfo: [String: String]?, serviceType: String) {
        super.init(peer: peer, discoveryInfo: discoveryInfo, serviceType: serviceType)
    }

    override weak var delegate: MCNearbyServiceAdvertiserDelegate? { didSet {} }
    override var myPeerID: MCPeerID { super.myPeerID }
    override var discoveryInfo: [String: String]? { super.discoveryInfo }
    override var serviceType: String { super.serviceType }
    override func startAdvertisingPeer() { super.startAdvertisingPeer() }
    override func stopAdvertisingPeer() { super.stopAdvertisingPeer() }
}

final class OwnBrowser: MCNearbyServiceBrowser {
    override init(peer: MCPeerID, serviceType: String) { super.init(peer: peer, serviceType: serviceType) }

    override weak var delegate: MCNearbyServiceBrowserDelegate? { didSet {} }
    override var myPeerID: MCPeerID { super.myPeerID }
    override var serviceType: String { super.serviceType }
    override func startBrowsingForPeers() { super.startBrowsingForPeers() }
    override func stopBrowsingForPeers() { super.stopBrowsingForPeers() }
    override func invitePeer(_ peer: MCPeerID, to session: MCSession, withContext data: Data?, timeout: TimeInterval) {
        super.invitePeer(peer, to: session, withContext: data, timeout: timeout)
    }
}

final class OwnAssistant: MCAdvertiserAssistant {
    override init(serviceType: String, discoveryInfo: [String: String]?, session: MCSession) {
        super.init(serviceType: serviceType, discoveryInfo: discoveryInfo, session: session)
    }

    override weak var delegate: MCAdvertiserAssistantDelegate? { didSet {} }
    override var session: MCSession { super.session }
    override var discoveryInfo: [String: String]? { super.discoveryInfo }
    override var serviceType: String { super.serviceType }
    override func start() { super.start() }
    override func stop() { super.stop() }
}

final class OwnController: MCBrowserViewController {
    override init(browser: MCNearbyServiceBrowser, session: MCSession) {
        super.init(browser: browser, session: session)
    }

    override weak var delegate: MCBrowserViewControllerDelegate? { didSet {} }
    override var browser: MCNearbyServiceBrowser? { super.browser }
    override var session: MCSession { super.session }
    override var minimumNumberOfPeers: Int { didSet {} }
    override var maximumNumberOfPeers: Int { didSet {} }
    override func browser(_ browser: MCNearbyServiceBrowser, lostPeer peer: MCPeerID) {
        super.browser(browser, lostPeer: peer)
    }
}
