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
        let (owner, desk) = (Weak(self), desk)
        advertiser.assistant.withLock { $0 = { desk.add($0, for: owner.value) } }
    }

    open var session: MCSession { ownSession }
    open var discoveryInfo: [String: String]? { advertiser.discoveryInfo }
    open var serviceType: String { advertiser.serviceType }

    open func start() { advertiser.startAdvertisingPeer() }

    /// Invitations that are still waiting are declined.
    open func stop() {
        advertiser.stopAdvertisingPeer()
        DispatchQueue.main.async { [desk] in desk.declineAll() }
    }
}

/// Puts invitations to the person one at a time, and takes down those that expire.
@MainActor
private final class InvitationDesk {
    private weak var assistant: MCAdvertiserAssistant?
    private var waiting: [Invitation] = []
    private var terminal: Terminal?

    nonisolated init() {}

    func add(_ invitation: Invitation, for assistant: MCAdvertiserAssistant?) {
        guard let assistant, let node = try? assistant.session.driver.hub.node.get() else {
            return invitation.decline()
        }
        self.assistant = assistant
        waiting.append(invitation)
        Task {
            for await pending in node.pendingInvitations where !pending.contains(invitation) { break }
            settle(invitation, accepting: false)
        }
        if waiting.count == 1 { present(invitation) }
    }

    func declineAll() {
        for invitation in waiting.reversed() { settle(invitation, accepting: false) }
    }

    private func present(_ invitation: Invitation) {
        guard let assistant else { return declineAll() }
        assistant.delegate?.advertiserAssistantWillPresentInvitation(assistant)
        if let present = assistant.presentInvitation {
            return present(MCPeerID(PeerLabel(invitation.peer))) { @Sendable accepts in
                DispatchQueue.main.async { self.settle(invitation, accepting: accepts) }
            }
        }
        let question = "\n\"\(invitation.peer.name.escapedForDisplay)\" wants to connect. Accept? [y/n] "
        terminal = Terminal { [weak self] line in
            switch line {
            case "y", "yes": self?.settle(invitation, accepting: true)
            case "n", "no", nil: self?.settle(invitation, accepting: false)
            default: self?.terminal?.show(question)
            }
        }
        guard let terminal else {
            warnOnce(
                "An invitation was declined, since there is no terminal to ask on. Set MCAdvertiserAssistant.presentInvitation."
            )
            return settle(invitation, accepting: false)
        }
        terminal.show(question)
    }

    private func settle(_ invitation: Invitation, accepting: Bool) {
        guard let index = waiting.firstIndex(of: invitation) else { return }
        waiting.remove(at: index)
        if accepting, let assistant { assistant.session.driver.accept(invitation) } else { invitation.decline() }
        guard index == 0 else { return }
        terminal = nil
        if let assistant { assistant.delegate?.advertiserAssistantDidDismissInvitation(assistant) }
        if let next = waiting.first { present(next) }
    }
}
