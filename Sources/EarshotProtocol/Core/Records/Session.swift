/// One of the app's sessions: its links, what it has unread, and whom it would let in.
final class Session {
    enum Shun {
        /// We do not dial it by ourselves any more.
        case leftAlone
        /// The app said no, so it is not asked again either when that peer dials by itself.
        case declined
    }

    let id: SessionID
    let settings: SessionSettings
    var links = OrderedTable<NodeID, Link>()
    var mailbox = Mailbox()
    /// Events other than messages, since it began.
    var noticeCount = 0
    var hasToldOfUnread = false
    var isOpen = true
    var isDiscarded = false
    var prospects = OrderedTable<NodeID, Prospect>()
    /// Set while the session invites whom it finds.
    var nearby: (service: String, sightings: [Sighting])?
    var shunned = OrderedTable<NodeID, Shun>()
    /// Devices that the app has said no to. An introduction does not get them in unasked.
    var declined = OrderedTable<KeyID, Bool>()
    /// Removed devices. They stay out until we invite them.
    var barred: Set<KeyID> = []
    var losses = Losses()
    /// Streams that wait for the app, with an entry for each kind that it takes.
    var arrivals: [StreamKind: [Stream]] = [:]
    var requestKinds: Set<String> = []
    var datagrams = DatagramQueues()
    var introduceAt: Instant?
    var lastIntroducedAt: Instant?
    /// On the scale of the links' `introductionSerial`.
    var lastDepartureSerial = 0

    init(id: SessionID, settings: SessionSettings) {
        self.id = id
        self.settings = settings
    }

    var groupKey: [UInt8]? { if case .groupKey(let key) = settings.policy { key } else { nil } }
    var members: [Link] { links.values.filter(\.isMember) }

    /// Whether the app has opted into letting this device in on a member's word alone.
    func trustsIntroduction(of key: KeyID) -> Bool {
        settings.policy == .invitedOrIntroduced
            || (settings.policy == .asking(includingIntroduced: false) && declined[key] == nil)
    }

    func member(_ node: NodeID) -> Link? { links[node].flatMap { $0.isMember ? $0 : nil } }
}
