internal import Earshot
internal import EarshotLocking

/// Its methods are called on the main queue.
public protocol MCNearbyServiceBrowserDelegate: NSObjectProtocol {
    func browser(
        _ browser: MCNearbyServiceBrowser, foundPeer peerID: MCPeerID, withDiscoveryInfo info: [String: String]?)
    func browser(_ browser: MCNearbyServiceBrowser, lostPeer peerID: MCPeerID)
    /// Optional. Without it, the error goes to standard error.
    func browser(_ browser: MCNearbyServiceBrowser, didNotStartBrowsingForPeers error: any Error)
}

extension MCNearbyServiceBrowserDelegate {
    public func browser(_ browser: MCNearbyServiceBrowser, didNotStartBrowsingForPeers error: any Error) {
        warnOnce("Browsing did not start: \(error.localizedDescription)")
    }
}

/// Finds peers, and invites them. Releasing it stops it.
open class MCNearbyServiceBrowser: NSObject {
    private static let defaultTimeout: TimeInterval = 30

    private let peer: MCPeerID
    private let type: String
    private let hub: PeerHub
    private let activity = Activity()
    private let weakDelegate = Lock(Weak<AnyObject>())
    /// It outlasts a stop, since many apps stop browsing and then invite.
    private let found = Lock<[PeerLabel: NearbyPeer]>([:])
    /// Until the main queue has run what `foundPeer` put on it.
    private let justFound = Lock<Set<PeerLabel>>([])

    /// Like Apple's, it ends the process if the service type is not valid.
    public init(peer myPeerID: MCPeerID, serviceType: String) {
        requireValid(serviceType: serviceType)
        peer = myPeerID
        type = serviceType
        hub = PeerHub.hub(for: myPeerID.label)
    }

    deinit { activity.stop() }

    open weak var delegate: (any MCNearbyServiceBrowserDelegate)? {
        get { weakDelegate.withLock(\.value) as? any MCNearbyServiceBrowserDelegate }
        set { weakDelegate.withLock { $0.value = newValue } }
    }

    open var myPeerID: MCPeerID { peer }
    open var serviceType: String { type }

    open func startBrowsingForPeers() {
        let owner = Weak(self)
        do {
            try activity.start {
                let node = try hub.node.get()
                let browser = try node.browse(service: type)
                let task = Task { @MainActor in
                    var reported: [PeerLabel: NearbyPeer] = [:]
                    var sightings = Sightings(node: node)
                    for await claims in browser.peers {
                        let nearby = await sightings.settle(claims)
                        if !Task.isCancelled { owner.value?.report(nearby, after: &reported) }
                    }
                }
                return {
                    task.cancel()
                    browser.stop()
                }
            }
        } catch {
            DispatchQueue.main.async {
                owner.value.map { $0.delegate?.browser($0, didNotStartBrowsingForPeers: MCError.translating(error)) }
            }
        }
    }

    open func stopBrowsingForPeers() { activity.stop() }

    /// The session's delegate hears how it ends. A timeout that is not above zero means 30 seconds.
    open func invitePeer(_ peerID: MCPeerID, to session: MCSession, withContext context: Data?, timeout: TimeInterval) {
        let seconds = timeout > 0 ? min(timeout, 1e8) : Self.defaultTimeout
        let label = peerID.label
        let invitee = Invitee(
            label: label, service: type, lastSeen: found.withLock { $0[label] }, isWatched: activity.isRunning,
            wasJustFound: isOnMainQueue && justFound.withLock { $0.contains(label) })
        session.driver.invite(invitee, context: context, timeout: .seconds(seconds))
    }

    /// A peer that has restarted with its archived ID is lost and found again, so that the app invites it again.
    private func report(_ nearby: [NearbyPeer], after reported: inout [PeerLabel: NearbyPeer]) {
        let others = nearby.filter { PeerLabel($0.peer) != peer.label }
        if others.count < nearby.count {
            warnOnce(
                "Another process has this one's MCPeerID, so the two will not see each other. If both load it from UserDefaults, give each its own XDG_CONFIG_HOME."
            )
        }
        let current = Dictionary(others.map { (PeerLabel($0.peer), $0) }) { first, _ in first }
        let before = exchange(&reported, with: current)
        found.withLock { $0 = current }
        for (label, old) in before where current[label]?.peer != old.peer && !Task.isCancelled {
            delegate?.browser(self, lostPeer: MCPeerID(label))
        }
        for new in others where !Task.isCancelled {
            let label = PeerLabel(new.peer)
            guard before[label]?.peer != new.peer || before[label]?.info != new.info else { continue }
            justFound.withLock { $0.insert(label) }
            delegate?.browser(self, foundPeer: MCPeerID(label), withDiscoveryInfo: new.info.isEmpty ? nil : new.info)
            DispatchQueue.main.async { [justFound] in justFound.withLock { $0.subtract([label]) } }
        }
    }
}
