internal import Earshot

/// Its methods are called on the main queue.
public protocol MCBrowserViewControllerDelegate: NSObjectProtocol {
    func browserViewControllerDidFinish(_ browserViewController: MCBrowserViewController)
    func browserViewControllerWasCancelled(_ browserViewController: MCBrowserViewController)
    /// Optional. Without it, every peer is shown.
    func browserViewController(
        _ browserViewController: MCBrowserViewController, shouldPresentNearbyPeer peerID: MCPeerID,
        withDiscoveryInfo info: [String: String]?
    ) -> Bool
}

extension MCBrowserViewControllerDelegate {
    public func browserViewController(
        _ browserViewController: MCBrowserViewController, shouldPresentNearbyPeer peerID: MCPeerID,
        withDiscoveryInfo info: [String: String]?
    ) -> Bool {
        if inheritsConformance(self, { $0 is any MCBrowserViewControllerDelegate.Type }) {
            warnOnce(
                "Every peer is listed, since \(type(of: self)) inherits its conformance. To hide some, declare browserViewController(_:shouldPresentNearbyPeer:withDiscoveryInfo:) in the class that conforms."
            )
        }
        return true
    }
}

/// Lets a person choose whom to invite: on the terminal, or through ``showPeers``.
///
/// There is no UIKit to present it, so call ``present()``.
@preconcurrency @MainActor
open class MCBrowserViewController: NSObject, @preconcurrency MCNearbyServiceBrowserDelegate {
    open weak var delegate: (any MCBrowserViewControllerDelegate)?

    /// Not in Apple's API. Set it to show the list in your own interface, which then calls ``invite(_:)``, ``finish()``
    /// and ``cancel()``. It is called at each change.
    open var showPeers: (([(peer: MCPeerID, state: MCSessionState)]) -> Void)?

    /// Both count this peer, and are kept between 2 and 8.
    open var minimumNumberOfPeers = kMCSessionMinimumNumberOfPeers {
        didSet { minimumNumberOfPeers = Self.clamped(minimumNumberOfPeers) }
    }
    open var maximumNumberOfPeers = kMCSessionMaximumNumberOfPeers {
        didSet { maximumNumberOfPeers = Self.clamped(maximumNumberOfPeers) }
    }

    private let ownBrowser: MCNearbyServiceBrowser
    private let ownSession: MCSession
    /// A peer keeps its number, so that one typed a moment late never means another.
    private var listed: [(number: Int, peer: MCPeerID)] = []
    private var lastNumber = 0
    private var invited: Set<MCPeerID> = []
    private var terminal: Terminal?
    private var isPresented = false

    public convenience init(serviceType: String, session: MCSession) {
        self.init(browser: MCNearbyServiceBrowser(peer: session.myPeerID, serviceType: serviceType), session: session)
    }

    public init(browser: MCNearbyServiceBrowser, session: MCSession) {
        ownBrowser = browser
        ownSession = session
    }

    open var browser: MCNearbyServiceBrowser? { ownBrowser }
    open var session: MCSession { ownSession }

    /// Starts browsing and shows the list. With no terminal and no ``showPeers``, it is cancelled at once.
    open func present() {
        guard !isPresented else { return }
        isPresented = true
        if showPeers == nil { terminal = Terminal { [weak self] in self?.typed($0) } }
        guard showPeers != nil || terminal != nil else {
            warnOnce("There is no terminal to choose peers on. Set MCBrowserViewController.showPeers.")
            return cancel()
        }
        // This also keeps the controller alive while it is presented, as UIKit would.
        ownSession.driver.state.withLock { state in
            state.observer = { label, newState in
                DispatchQueue.main.async { self.changed(MCPeerID(label), to: newState) }
            }
        }
        ownBrowser.delegate = self
        ownBrowser.startBrowsingForPeers()
        show()
    }

    open func dismiss(animated: Bool, completion: (() -> Void)? = nil) {
        if exchange(&isPresented, with: false) { ownSession.driver.state.withLock { $0.observer.take() } }
        ownBrowser.stopBrowsingForPeers()
        (terminal, listed, invited) = (nil, [], [])
        completion?()
    }

    /// Does nothing once the session would exceed ``maximumNumberOfPeers``.
    open func invite(_ peer: MCPeerID) {
        guard state(of: peer) == .notConnected,
            invited.union(ownSession.connectedPeers).count + 1 < maximumNumberOfPeers
        else { return }
        invited.insert(peer)
        ownBrowser.invitePeer(peer, to: ownSession, withContext: nil, timeout: 0)
        show()
    }

    /// Does nothing while the session is short of ``minimumNumberOfPeers``.
    open func finish() {
        guard ownSession.connectedPeers.count + 1 >= minimumNumberOfPeers else { return }
        dismiss(animated: false)
        delegate?.browserViewControllerDidFinish(self)
    }

    open func cancel() {
        dismiss(animated: false)
        delegate?.browserViewControllerWasCancelled(self)
    }

    open func browser(
        _ browser: MCNearbyServiceBrowser, foundPeer peerID: MCPeerID, withDiscoveryInfo info: [String: String]?
    ) {
        guard !listed.contains(where: { $0.peer == peerID }),
            delegate?.browserViewController(self, shouldPresentNearbyPeer: peerID, withDiscoveryInfo: info) ?? true
        else { return }
        lastNumber += 1
        listed.append((lastNumber, peerID))
        show()
    }

    open func browser(_ browser: MCNearbyServiceBrowser, lostPeer peerID: MCPeerID) {
        listed.removeAll { $0.peer == peerID && state(of: peerID) != .connected }
        show()
    }

    private static func clamped(_ count: Int) -> Int {
        min(max(count, kMCSessionMinimumNumberOfPeers), kMCSessionMaximumNumberOfPeers)
    }

    private func state(of peer: MCPeerID) -> MCSessionState {
        ownSession.connectedPeers.contains(peer) ? .connected : invited.contains(peer) ? .connecting : .notConnected
    }

    private func changed(_ peer: MCPeerID, to newState: MCSessionState) {
        guard newState != .connecting else { return }
        invited.remove(peer)
        show()
    }

    private func typed(_ line: String?) {
        switch line {
        case "q", nil: cancel()
        case "d": finish()
        default: if let entry = listed.first(where: { String($0.number) == line }) { return invite(entry.peer) }
        }
        show()
    }

    private func show() {
        guard isPresented else { return }
        showPeers?(listed.map { ($0.peer, state(of: $0.peer)) })
        let marks: [MCSessionState: String] = [.connecting: " (invited)", .connected: " (connected)"]
        let rows = listed.map {
            "  \($0.number)  \($0.peer.displayName.escapedForDisplay)\(marks[state(of: $0.peer)] ?? "")\n"
        }
        let done = ownSession.connectedPeers.count + 1 >= minimumNumberOfPeers ? ", d when done" : ""
        terminal?.show(
            "\nNearby:\n\(rows.isEmpty ? "  searching…\n" : rows.joined())Type a number to invite\(done), or q to cancel: "
        )
    }
}
