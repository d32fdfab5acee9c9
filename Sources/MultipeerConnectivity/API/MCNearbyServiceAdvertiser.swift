internal import Earshot
internal import EarshotLocking

/// Its methods are called on the main queue.
public protocol MCNearbyServiceAdvertiserDelegate: NSObjectProtocol {
    func advertiser(
        _ advertiser: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer peerID: MCPeerID,
        withContext context: Data?, invitationHandler: @escaping (Bool, MCSession?) -> Void)
    /// Optional. Without it, the error goes to standard error.
    func advertiser(_ advertiser: MCNearbyServiceAdvertiser, didNotStartAdvertisingPeer error: any Error)
}

extension MCNearbyServiceAdvertiserDelegate {
    public func advertiser(_ advertiser: MCNearbyServiceAdvertiser, didNotStartAdvertisingPeer error: any Error) {
        warnOnce("Advertising did not start: \(error.localizedDescription)")
    }
}

/// Makes a peer visible, and passes its invitations to the delegate. Releasing it stops it.
open class MCNearbyServiceAdvertiser: NSObject {
    private let peer: MCPeerID
    private let info: [String: String]?
    private let type: String
    private let hub: PeerHub
    /// Takes the place of the delegate, for a caller that must know when an invitation expires.
    let assistant = Lock<(@MainActor (Invitation) -> Void)?>(nil)
    private let activity = Activity()
    private let weakDelegate = Lock(Weak<AnyObject>())

    /// Like Apple's, it ends the process if the service type is not valid.
    public init(peer myPeerID: MCPeerID, discoveryInfo info: [String: String]?, serviceType: String) {
        requireValid(serviceType: serviceType)
        peer = myPeerID
        self.info = info
        type = serviceType
        hub = PeerHub.hub(for: myPeerID.label)
    }

    deinit { activity.stop() }

    open weak var delegate: (any MCNearbyServiceAdvertiserDelegate)? {
        get { weakDelegate.withLock(\.value) as? any MCNearbyServiceAdvertiserDelegate }
        set { weakDelegate.withLock { $0.value = newValue } }
    }

    open var myPeerID: MCPeerID { peer }
    open var discoveryInfo: [String: String]? { info }
    open var serviceType: String { type }

    open func startAdvertisingPeer() {
        let owner = Weak(self)
        do {
            try activity.start { [hub, type] in
                let invitations = try hub.node.get().invitations(service: type)
                let withdraw = try hub.advertise(service: type, info: info ?? [:])
                let task = Task {
                    for await invitation in invitations where hub.isNew(invitation) {
                        await MainActor.run {
                            if let owner = owner.value, !Task.isCancelled {
                                owner.present(invitation)
                            } else {
                                invitation.decline()
                            }
                        }
                    }
                }
                return {
                    withdraw()
                    task.cancel()
                }
            }
        } catch {
            DispatchQueue.main.async {
                owner.value.map { $0.delegate?.advertiser($0, didNotStartAdvertisingPeer: MCError.translating(error)) }
            }
        }
    }

    open func stopAdvertisingPeer() { activity.stop() }

    @MainActor private func present(_ invitation: Invitation) {
        if let assistant = assistant.withLock(\.self) { return assistant(invitation) }
        guard let delegate else { return invitation.decline() }
        let isAnswered = Lock(false)
        let context = invitation.context.isEmpty ? nil : Data(invitation.context)
        delegate.advertiser(
            self, didReceiveInvitationFromPeer: MCPeerID(PeerLabel(invitation.peer)), withContext: context
        ) { @Sendable accepts, session in
            guard !isAnswered.withLock({ exchange(&$0, with: true) }) else { return }
            if accepts, let session { session.driver.accept(invitation) } else { invitation.decline() }
        }
    }
}
