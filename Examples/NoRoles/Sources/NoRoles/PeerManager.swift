import MultipeerConnectivity

struct Message: Codable {
    let text: String
}

extension Notification.Name {
    /// The object is the `Device`. Both are posted on the main queue.
    static let deviceDidChangeState = Notification.Name("deviceDidChangeState")
    static let deviceDidReceiveMessage = Notification.Name("deviceDidReceiveMessage")
}

/// Advertises and browses at once, invites everyone it finds, and accepts everyone. Use it on the main queue.
final class PeerManager: NSObject {
    private static let serviceType = "MPC-Testing"

    let myPeerID: MCPeerID
    private(set) var devices: [MCPeerID: Device] = [:]
    private let advertiser: MCNearbyServiceAdvertiser
    private let browser: MCNearbyServiceBrowser
    private var observers: [NSObjectProtocol] = []

    init(name: String = UIDevice.current.name) {
        myPeerID = Self.storedPeerID(named: name)
        advertiser = MCNearbyServiceAdvertiser(peer: myPeerID, discoveryInfo: nil, serviceType: Self.serviceType)
        browser = MCNearbyServiceBrowser(peer: myPeerID, serviceType: Self.serviceType)
        super.init()
        advertiser.delegate = self
        browser.delegate = self
        observe(UIApplication.didEnterBackgroundNotification) { [weak self] in self?.stop() }
        observe(UIApplication.willEnterForegroundNotification) { [weak self] in self?.start() }
    }

    deinit { observers.forEach(NotificationCenter.default.removeObserver) }

    var connectedDevices: [Device] { devices.values.filter { $0.state == .connected } }

    func start() {
        advertiser.startAdvertisingPeer()
        browser.startBrowsingForPeers()
    }

    func stop() {
        advertiser.stopAdvertisingPeer()
        browser.stopBrowsingForPeers()
        for device in devices.values { device.session.disconnect() }
    }

    private func observe(_ name: Notification.Name, _ action: @escaping () -> Void) {
        observers.append(
            NotificationCenter.default.addObserver(forName: name, object: nil, queue: nil) { _ in action() })
    }

    private func device(for peerID: MCPeerID) -> Device {
        let device = devices[peerID] ?? Device(peerID: peerID, myPeerID: myPeerID)
        devices[peerID] = device
        return device
    }

    /// Each `MCPeerID(displayName:)` is a new identity, so the first is kept for later launches.
    private static func storedPeerID(named name: String) -> MCPeerID {
        let key = "peerID.\(name)"
        if let data = UserDefaults.standard.data(forKey: key),
            let peerID = try? NSKeyedUnarchiver.unarchivedObject(ofClass: MCPeerID.self, from: data)
        {
            return peerID
        }
        let peerID = MCPeerID(displayName: name)
        let data = try? NSKeyedArchiver.archivedData(withRootObject: peerID, requiringSecureCoding: true)
        UserDefaults.standard.set(data, forKey: key)
        return peerID
    }
}

extension PeerManager: MCNearbyServiceAdvertiserDelegate {
    func advertiser(
        _ advertiser: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer peerID: MCPeerID,
        withContext context: Data?, invitationHandler: @escaping (Bool, MCSession?) -> Void
    ) {
        invitationHandler(true, device(for: peerID).session)
    }
}

extension PeerManager: MCNearbyServiceBrowserDelegate {
    func browser(
        _ browser: MCNearbyServiceBrowser, foundPeer peerID: MCPeerID, withDiscoveryInfo info: [String: String]?
    ) {
        browser.invitePeer(peerID, to: device(for: peerID).session, withContext: nil, timeout: 10)
    }

    func browser(_ browser: MCNearbyServiceBrowser, lostPeer peerID: MCPeerID) {}
}

/// One other device, with a session of its own.
final class Device: NSObject {
    let peerID: MCPeerID
    let session: MCSession
    private(set) var state = MCSessionState.notConnected
    private(set) var lastMessage: Message?

    init(peerID: MCPeerID, myPeerID: MCPeerID) {
        self.peerID = peerID
        session = MCSession(peer: myPeerID, securityIdentity: nil, encryptionPreference: .required)
        super.init()
        session.delegate = self
    }

    func send(_ message: Message) throws {
        try session.send(JSONEncoder().encode(message), toPeers: [peerID], with: .reliable)
    }
}

extension Device: MCSessionDelegate {
    func session(_ session: MCSession, peer peerID: MCPeerID, didChange state: MCSessionState) {
        DispatchQueue.main.async {
            self.state = state
            NotificationCenter.default.post(name: .deviceDidChangeState, object: self)
        }
    }

    func session(_ session: MCSession, didReceive data: Data, fromPeer peerID: MCPeerID) {
        guard let message = try? JSONDecoder().decode(Message.self, from: data) else { return }
        DispatchQueue.main.async {
            self.lastMessage = message
            NotificationCenter.default.post(name: .deviceDidReceiveMessage, object: self)
        }
    }

    func session(
        _ session: MCSession, didReceive stream: InputStream, withName streamName: String, fromPeer peerID: MCPeerID
    ) {}

    func session(
        _ session: MCSession, didStartReceivingResourceWithName resourceName: String, fromPeer peerID: MCPeerID,
        with progress: Progress
    ) {}

    func session(
        _ session: MCSession, didFinishReceivingResourceWithName resourceName: String, fromPeer peerID: MCPeerID,
        at localURL: URL?, withError error: Error?
    ) {}
}
