import Earshot
import FoundationEssentials

/// The chat and file-drop app, with no face. The terminal and the page both drive it, and show its updates.
///
/// All connected devices are in one mesh session. Each also has a conversation of its own, whose lines go to it alone.
public actor Messenger {
    public struct Settings: Sendable {
        public let consent: Consent
        /// Where the history is kept; nil keeps none.
        public let home: String?
        /// Where received files go.
        public let folder: String
        public var largestTransfer: Int64?
        public var isVisible = true
        /// Whether to invite all who are found and need no prompt.
        public var joinsNearby = false
        /// A face that shows each line at once has none unread.
        public var countsUnread = true
        /// For a face that writes each line out as it is told of it: whether all so far have been.
        public var areLinesWrittenOut: (@Sendable () -> Bool)?
        /// How long another device's person gets to answer.
        public var patience = Duration.seconds(120)

        public init(consent: Consent, home: String?, folder: String) {
            self.consent = consent
            self.home = home
            self.folder = folder
        }
    }

    static let linesInOneCommit = 256
    /// Changes that come together make one overview.
    private static let overviewDelay = Duration.milliseconds(15)

    public nonisolated let node: Node
    public nonisolated let settings: Settings
    let history: History
    private let executor = QueueExecutor()
    private let startedAt = Date()
    private var observers: [Int: @Sendable (Update) -> Void] = [:]
    private var lastOverview: Overview?
    private var isOverviewDue = false
    private var lastSerial = 0
    private var isRunning = false
    /// Stopped first, and the reading of the chat last.
    private var services: [Task<Void, Never>] = []
    private var reading: Task<Void, Never>?
    private var doors: [Session] = []
    private var openChat: Session?

    var isVisible: Bool
    var nearby: [NearbyPeer] = []
    var openPrompts: [OpenPrompt] = []
    /// Entries that are not final yet.
    var live: [Entry.ID: LiveEntry] = [:]
    var jobs: [Int: Task<Void, Never>] = [:]
    var invitations: [PeerID: Task<Void, Never>] = [:]
    var pairing: Pairing?
    var guests: [ConversationID: Guest] = [:]
    var guestSession: Session?

    public nonisolated var unownedExecutor: UnownedSerialExecutor { executor.asUnownedSerialExecutor() }

    public init(node: Node, settings: Settings) throws {
        self.node = node
        self.settings = settings
        isVisible = settings.isVisible
        node.isHidden = !isVisible
        history = try History(folder: settings.home)
    }

    // MARK: Lifetime

    /// Opens the sessions, and shows this device. Observe first, to miss nothing.
    public func start() async throws {
        let chatGate = ChatGate(node: node) { await self.ask($0.peer, .chat, wish: $1, timeLeft: $0.timeLeft) }
        let admission = settings.consent.admission(asking: chatGate.admits, passingOver: { await self.tell($0) })
        let chat = try node.openSession(admitting: admission, options: Ability.chatOptions())
        openChat = chat
        isRunning = true
        let gate = FileGate(
            node: node, consent: settings.consent, largest: settings.largestTransfer,
            ask: { await self.ask($0.peer, .files, wish: $0.wish, timeLeft: $0.timeLeft) },
            warn: { text, _ in await self.tell(text, isProblem: true) })
        let senders = try gate.openSession()
        doors = [senders] + (try openPairingDoor())
        let browser = try node.browse()
        reading = Task { await readEvents(of: chat) }
        services =
            [
                Task { await follow(browser.peers) { self.nearby = $0 } },
                Task { await follow(chat.states) { _ in } },
                Task { await follow(chat.paths) { _ in } },
                Task { await follow(node.pairedDevices) { _ in } },
            ]
            + [chat, senders].map { session in
                Task { [offers = session.fileOffers()] in await takeFiles(offers, through: gate) }
            }
            + doors.map { door in Task { await Self.drain(door, telling: gate) } }
        try advertise()
        if settings.joinsNearby { try await chat.joinNearby(matching: Ability.chat.requiredInfo, advertising: false) }
        reportHistoryProblem()
    }

    /// Stops the transfers and says goodbye. Lines that are on their way get a few seconds.
    public func stop() async {
        guard exchange(&isRunning, with: false) else { return }
        node.stopAdvertising()
        for guest in guests.keys { guestLeft(guest, story: "was disconnected") }
        for entry in live.values { entry.cancel?() }
        for task in services + invitations.values + [pairing?.task].compactMap(\.self) { task.cancel() }
        for task in exchange(&services, with: []) { await task.value }
        for session in [openChat, guestSession].compactMap(\.self) + exchange(&doors, with: []) {
            try? await session.leave()
        }
        for job in jobs.values { await job.value }
        await reading?.value
    }

    public var chat: Session {
        get throws {
            guard isRunning, let openChat else { throw AppError("closed", "Earshot is stopping.") }
            return openChat
        }
    }

    /// The session that `earshot send` joins.
    public var senders: Session {
        get throws {
            guard isRunning, let door = doors.first else { throw AppError("closed", "Earshot is stopping.") }
            return door
        }
    }

    public func setVisible(_ isOn: Bool) throws {
        isVisible = isOn
        node.isHidden = !isOn
        try advertise()
    }

    func advertise() throws {
        defer { changed() }
        guard isVisible, isRunning else { return node.stopAdvertising() }
        let abilities: [Ability] = [.chat, .files] + (pairing?.isOpenToAnyone == true ? [.pair] : [])
        try node.advertise(info: Ability.info(abilities, since: startedAt))
    }

    private func follow<Value>(_ values: Latest<Value>, _ take: (Value) -> Void) async {
        for await value in values {
            take(value)
            changed()
        }
    }

    private static func drain(_ session: Session, telling gate: FileGate) async {
        var events = session.events.makeAsyncIterator()
        while let event = try? await events.next() {
            if case .left(let peer, _) = event { await gate.senderLeft(peer) }
        }
    }

    /// Runs work that ``stop()`` waits for.
    @discardableResult
    func startJob(_ work: @escaping @Sendable (isolated Messenger) async -> Void) -> Task<Void, Never> {
        let serial = nextSerial()
        let job = Task {
            await work(self)
            jobs[serial] = nil
        }
        jobs[serial] = job
        return job
    }

    func nextSerial() -> Int {
        lastSerial += 1
        return lastSerial
    }

    // MARK: Updates

    /// The observer gets the overview now, and then every update, in order. While it blocks, the app waits.
    /// - Returns: A number for ``stopObserving(_:)``.
    @discardableResult
    public func observe(_ observer: @escaping @Sendable (Update) -> Void) -> Int {
        publishOverview()
        let serial = nextSerial()
        observers[serial] = observer
        observer(.overview(lastOverview ?? overview))
        return serial
    }

    public func stopObserving(_ number: Int) { observers[number] = nil }

    func publish(_ update: Update) {
        for observer in observers.values { observer(update) }
    }

    func tell(_ text: String, isProblem: Bool = false) { publish(.notice(text, isProblem: isProblem)) }

    func reportHistoryProblem() {
        if let problem = history.takeProblem() { tell(problem, isProblem: true) }
    }

    func changed() {
        guard !exchange(&isOverviewDue, with: true) else { return }
        Task {
            try? await Task.sleep(for: Self.overviewDelay)
            isOverviewDue = false
            publishOverview()
        }
    }

    private func publishOverview() {
        let current = overview
        if exchange(&lastOverview, with: current) != current { publish(.overview(current)) }
    }
}
