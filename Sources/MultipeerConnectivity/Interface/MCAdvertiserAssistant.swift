internal import Earshot

/// Both methods are optional, and are called on the main queue.
public protocol MCAdvertiserAssistantDelegate: NSObjectProtocol {
    func advertiserAssistantWillPresentInvitation(_ advertiserAssistant: MCAdvertiserAssistant)
    func advertiserAssistantDidDismissInvitation(_ advertiserAssistant: MCAdvertiserAssistant)
}

extension MCAdvertiserAssistantDelegate {
    public func advertiserAssistantWillPresentInvitation(_ advertiserAssistant: MCAdvertiserAssistant) {}
    public func advertiserAssistantDidDismissInvitation(_ advertiserAssistant: MCAdvertiserAssistant) {}
}

/// Advertises, and asks a person about each invitation: on the terminal, or through ``presentInvitation``.
open class MCAdvertiserAssistant: NSObject {
    /// Not in Apple's API. Set it to ask in your own interface. It is called on the main queue, for one invitation at a
    /// time, and must call `answer` once.
    open var presentInvitation: ((_ peer: MCPeerID, _ answer: @escaping (Bool) -> Void) -> Void)?
    open weak var delegate: (any MCAdvertiserAssistantDelegate)?

    private let advertiser: MCNearbyServiceAdvertiser
    private let ownSession: MCSession
    private let desk = InvitationDesk()

    public init(serviceType: String, discoveryInfo info: [String: String]?, session: MCSession) {
        advertiser = MCNearbyServiceAdvertiser(peer: session.myPeerID, discoveryInfo: info, serviceType: serviceType)
        ownSession = session
        super.init()
        desk.assistant = self
        advertiser.delegate = desk
    }

    open var session: MCSession { ownSession }
    open var discoveryInfo: [String: String]? { advertiser.discoveryInfo }
    open var serviceType: String { advertiser.serviceType }

    open func start() { advertiser.startAdvertisingPeer() }
    open func stop() { advertiser.stopAdvertisingPeer() }
}

/// Puts invitations to the person one at a time. Unchecked because it is used on the main queue only.
private final class InvitationDesk: NSObject, MCNearbyServiceAdvertiserDelegate, @unchecked Sendable {
    /// Nobody would work through more.
    private static let longestQueue = 16

    weak var assistant: MCAdvertiserAssistant?
    private var waiting: [(peer: MCPeerID, handler: (Bool, MCSession?) -> Void)] = []
    private var terminal: Terminal?
    private var turn = 0

    func advertiser(
        _ advertiser: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer peerID: MCPeerID,
        withContext context: Data?, invitationHandler: @escaping (Bool, MCSession?) -> Void
    ) {
        guard waiting.count < Self.longestQueue else { return invitationHandler(false, nil) }
        waiting.append((peerID, invitationHandler))
        if waiting.count == 1 { MainActor.assumeIsolated { presentFirst() } }
    }

    @MainActor private func presentFirst() {
        guard let assistant, let peer = waiting.first?.peer else { return }
        assistant.delegate?.advertiserAssistantWillPresentInvitation(assistant)
        if let present = assistant.presentInvitation {
            return present(peer) { @Sendable [turn] accepts in
                DispatchQueue.main.async { if turn == self.turn { self.answer(accepts) } }
            }
        }
        let question = "\"\(peer.displayName.escapedForDisplay)\" wants to connect. Accept? [y/n] "
        terminal = Terminal { [weak self] line in
            switch line {
            case "y", "yes": self?.answer(true)
            case "n", "no", nil: self?.answer(false)
            default: self?.terminal?.show(question)
            }
        }
        guard let terminal else {
            warnOnce(
                "An invitation was declined, since there is no terminal to ask on. Set MCAdvertiserAssistant.presentInvitation."
            )
            return answer(false)
        }
        terminal.show(question)
    }

    @MainActor private func answer(_ accepts: Bool) {
        guard !waiting.isEmpty else { return }
        turn += 1
        terminal = nil
        waiting.removeFirst().handler(accepts, assistant?.session)
        if let assistant { assistant.delegate?.advertiserAssistantDidDismissInvitation(assistant) }
        presentFirst()
    }
}
