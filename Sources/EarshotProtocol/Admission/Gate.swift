/// Whom one open session lets in: its policy, and what the app and the members have said of each peer.
final class Gate {
    enum Shun {
        /// We do not dial it by ourselves any more.
        case leftAlone
        /// The app said no, so it is not asked again either when that peer dials by itself.
        case declined
    }

    let session: SessionID
    let settings: SessionSettings
    let guests: GuestList
    /// Set while the session invites whom it finds under this service.
    var nearbyService: String?
    /// What it looks for among those, or last did.
    var requiredInfo: [String: String] = [:]
    /// Removed devices. They stay out until we invite them.
    var barred: Set<KeyID> = []
    /// For each peer that is introduced, a member whose own word that is.
    var introducers: [NodeID: NamedNode] = [:]
    /// The decision that the app has been given about inviting a peer, if there is one.
    var asking: [NodeID: DecisionID] = [:]
    /// Our invitations that are under way.
    var offers: [Offer] = []
    private var shunned = OrderedTable<NodeID, Shun>()
    /// Devices that the app has said no to. An introduction does not get them in unasked.
    private var declined = OrderedTable<KeyID, Void>()
    /// Runs of devices that the app has said yes to, or that have been members.
    private var agreed = OrderedTable<NodeID, Void>()

    init(session: SessionID, settings: SessionSettings) {
        self.session = session
        self.settings = settings
        guests = GuestList(settings)
    }

    var groupKey: [UInt8]? { if case .groupKey(let key) = settings.policy { key } else { nil } }
    var takesOnlyInvited: Bool { settings.policy == .invited || settings.policy == .invitedOrIntroduced }

    func room(in context: Context) -> Room {
        let record = context.advertised[nearbyService ?? settings.service].flatMap(TextRecord.init(strings:))
        return Room(required: requiredInfo, info: record?.info ?? [:])
    }

    func hasConsent(to node: NodeID) -> Bool { agreed[node] != nil }
    func isDeclined(_ node: NodeID) -> Bool { shunned[node] == .declined }

    /// Whether the app has opted into letting this device in on a member's word alone.
    func trustsIntroduction(of key: KeyID) -> Bool {
        settings.policy == .invitedOrIntroduced
            || (settings.policy == .asking(includingIntroduced: false) && declined[key] == nil)
    }

    /// Inviting one process is no consent to another with the same key, once we know which one we mean.
    func isInviting(_ node: NodeID) -> Bool { offers.contains { $0.key == node.key && $0.peer?.id ?? node == node } }

    /// Whether the session would invite this peer by itself, if need be after asking the app.
    func wouldInvite(_ peer: NamedNode, as me: NamedNode, isTrusted: Bool) -> Bool {
        guard case let node = peer.id, shunned[node] == nil, !barred.contains(node.key) else { return false }
        // A device decides once about a host's guests, so it is the one that dials.
        if me.isGuest { return peer.isGuest }
        if let host = peer.host { return guests.policy(forGuestsOf: host) != .refuse }
        switch settings.policy {
        case .paired: return isTrusted
        case .invited: return hasConsent(to: node)
        case .invitedOrIntroduced: return introducers[node] != nil || hasConsent(to: node)
        case .anyone, .groupKey, .asking: return true
        }
    }

    func agree(to node: NodeID) {
        agreed[node] = ()
        agreed.dropOldest(keeping: Limits.knownPeers)
    }

    func forgetConsent(to node: NodeID) { agreed[node] = nil }

    func shun(_ node: NodeID, as shun: Shun) {
        shunned[node] = shun
        shunned.dropOldest(keeping: Limits.knownPeers)
        guard shun == .declined else { return }
        declined[node.key] = ()
        declined.dropOldest(keeping: Limits.knownPeers)
    }

    /// The app has invited it.
    func pardon(_ node: NodeID) {
        barred.remove(node.key)
        shunned[node] = nil
    }

    /// Having been a member is consent enough to be reconnected.
    func joined(_ node: NodeID) {
        (shunned[node], declined[node.key]) = (nil, nil)
        agree(to: node)
    }

    /// What was said of a device before it was paired, or forgotten, counts no more.
    func trustChanged(paired: Set<KeyID>, forgotten: Set<KeyID>) {
        for node in shunned.keys where paired.contains(node.key) { (shunned[node], agreed[node]) = (nil, nil) }
        for node in agreed.keys where forgotten.contains(node.key) { agreed[node] = nil }
    }
}
