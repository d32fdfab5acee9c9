internal import Earshot
internal import EarshotLocking

public enum MCSessionSendDataMode: Int, Sendable {
    case reliable
    case unreliable
}

public enum MCSessionState: Int, Sendable {
    case notConnected
    case connecting
    case connected
}

/// Traffic is encrypted whichever is chosen.
public enum MCEncryptionPreference: Int, Sendable {
    case optional
    case required
    case none
}

/// A group of connected peers: a full mesh. Releasing it disconnects.
open class MCSession: NSObject {
    let driver: SessionDriver
    private let peer: MCPeerID
    private let identity: [Any]?
    private let preference: MCEncryptionPreference
    private let settings = Lock(Settings())

    private struct Settings {
        weak var delegate: (any MCSessionDelegate)?
        var requiresCertificateCallback = false
    }

    public convenience init(peer myPeerID: MCPeerID) {
        self.init(peer: myPeerID, securityIdentity: nil, encryptionPreference: .required)
    }

    /// The identity is only kept: peers see this device's own key. Giving one makes the certificate callback required.
    public init(
        peer myPeerID: MCPeerID, securityIdentity identity: [Any]?, encryptionPreference: MCEncryptionPreference
    ) {
        peer = myPeerID
        self.identity = identity
        preference = encryptionPreference
        driver = SessionDriver(hub: PeerHub.hub(for: myPeerID.label))
        super.init()
        driver.attach(self)
    }

    deinit { driver.disconnect() }

    open weak var delegate: (any MCSessionDelegate)? {
        get { settings.withLock { $0.delegate } }
        set { settings.withLock { $0.delegate = newValue } }
    }

    open var myPeerID: MCPeerID { peer }
    open var securityIdentity: [Any]? { identity }
    open var encryptionPreference: MCEncryptionPreference { preference }
    open var connectedPeers: [MCPeerID] { driver.members.map { MCPeerID($0.label) } }

    /// Not in Apple's API. When true, peers are refused unless the delegate's certificate callback is really reached.
    open var requiresCertificateCallback: Bool {
        get { settings.withLock(\.requiresCertificateCallback) }
        set { settings.withLock { $0.requiresCertificateCallback = newValue } }
    }

    /// Not in Apple's API. What other peers' certificate callbacks get for this one, for them to pin.
    open var myCertificate: Data? { try? driver.hub.node.get().peer.certificate }

    /// Never blocks. It throws `unavailable` when 128 MiB are already queued for a recipient.
    ///
    /// If some recipients are not connected, the others still get the data, and it throws `notConnected`.
    open func send(_ data: Data, toPeers peerIDs: [MCPeerID], with mode: MCSessionSendDataMode) throws {
        guard !peerIDs.isEmpty else {
            throw NSError(
                domain: "MCSession", code: MCError.invalidParameter.rawValue,
                userInfo: [NSLocalizedDescriptionKey: "Invalid peerIDs parameter."])
        }
        try driver.send(data, to: peerIDs.map(\.label), reliably: mode == .reliable)
    }

    /// Leaves. Messages and stream data that are queued still go out first. The session can be used again.
    open func disconnect() { driver.disconnect() }

    /// Sends a file, or what an HTTP URL holds. The handler gets nil once the recipient has stored all of it.
    @discardableResult
    open func sendResource(
        at resourceURL: URL, withName resourceName: String, toPeer peerID: MCPeerID,
        withCompletionHandler completionHandler: (((any Error)?) -> Void)? = nil
    ) -> Progress? {
        let handler = Unchecked(completionHandler)
        return driver.sendResource(at: resourceURL, named: resourceName, to: peerID.label) { handler.value?($0) }
    }

    @discardableResult
    open func startStream(withName streamName: String, toPeer peerID: MCPeerID) throws -> OutputStream {
        try driver.startStream(named: streamName, to: peerID.label)
    }

    // MARK: Custom discovery

    /// The data holds this device's addresses and key, and no secret.
    open func nearbyConnectionData(
        forPeer peerID: MCPeerID, withCompletionHandler completionHandler: @escaping (Data?, (any Error)?) -> Void
    ) {
        let (handler, result) = (Unchecked(completionHandler), Result { try driver.connectionData(for: peerID.label) })
        driver.queue.async {
            switch result {
            case .success(let data): handler.value(data, nil)
            case .failure(let error): handler.value(nil, error)
            }
        }
    }

    open func nearbyConnectionData(forPeer peerID: MCPeerID) async throws -> Data {
        try driver.connectionData(for: peerID.label)
    }

    /// Both peers must call it, within 30 seconds of each other.
    open func connectPeer(_ peerID: MCPeerID, withNearbyConnectionData data: Data) {
        driver.connect(to: peerID.label, with: data)
    }

    open func cancelConnectPeer(_ peerID: MCPeerID) { driver.cancelConnecting(to: peerID.label) }
}
