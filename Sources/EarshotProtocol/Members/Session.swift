/// One of the app's sessions: its members, and all that has come and is still unread.
final class Session {
    let id: SessionID
    let settings: SessionSettings
    let losses = Losses()
    /// Those that are saying goodbye too.
    private(set) var members = OrderedTable<NodeID, Member>()
    private(set) var presentCount = 0
    var isOpen = true
    var isDiscarded = false

    var mailbox = Mailbox()
    var datagrams = DatagramQueues()
    /// Streams that wait for the app, with an entry for each kind that it takes.
    var waitingStreams: [StreamKind: [IncomingStream]] = [:]
    /// For requests and named streams, the only names that it takes.
    var streamNames: [StreamKind: Set<String>] = [:]
    /// Events other than messages, since it began.
    private(set) var noticeCount = 0
    var hasToldOfUnread = false

    private let context: Context

    init(settings: SessionSettings, context: Context) {
        id = context.crypto.randomID()
        self.settings = settings
        self.context = context
    }

    var present: [Member] { presentCount == members.count ? members.values : members.values.filter(\.isPresent) }

    func member(_ node: NodeID) -> Member? { members[node].flatMap { $0.isPresent ? $0 : nil } }

    /// The members that this peer would take the place of.
    func rivals(of node: NodeID) -> [Member] {
        settings.hasOneMemberPerDevice ? present.filter { $0.peer.id.key == node.key && $0.peer.id != node } : []
    }

    func add(_ member: Member) {
        members[member.peer.id] = member
        presentCount += 1
    }

    func markAsLeaving(_ member: Member) {
        if exchange(&member.isPresent, with: false) { presentCount -= 1 }
        context.signal(.roster(id))
    }

    func remove(_ member: Member) {
        markAsLeaving(member)
        members[member.peer.id] = nil
        member.hasLeft = true
    }

    func notify(_ event: CoreEvent, about member: Member?) {
        noticeCount += 1
        mailbox.append(event, about: member)
        if !mailbox.hasRoomForNotices { mailbox.dropWhatIsOver() }
        context.signal(.events(id))
        context.signal(.roster(id))
    }
}

/// The node's sessions, and their members by link.
final class SessionTable {
    var sessions = OrderedTable<SessionID, Session>()
    var members = OrderedTable<LinkID, Member>()

    subscript(id: SessionID) -> Session? { sessions[id] }

    func open(_ id: SessionID) -> Session? { sessions[id].flatMap { $0.isOpen ? $0 : nil } }
}
