import Earshot

/// The chat and file-drop app, with no face. The terminal, a pipe, the page and the service all drive it, and show its updates.
///
/// It puts the parts together, starts and stops them, and chooses the way for what is sent. It is on the main actor and keeps
/// time by the node's clock, so it runs in the simulator as it is.
@MainActor
public final class Messenger {
    public nonisolated let node: Node
    public nonisolated let settings: Settings
    public nonisolated let updates: Updates
    public nonisolated let questions: Questions
    public nonisolated let neighbours: Neighbours
    public nonisolated let timeline: Timeline
    public nonisolated let chat: ChatSession
    public nonisolated let transfers: Transfers
    public nonisolated let outbox: Outbox
    public nonisolated let pairing: Pairing
    public nonisolated let guests: GuestDesk
    public nonisolated let localSend: LocalSendDesk
    public nonisolated let switches: Switches
    private let history: History
    private let lines: IncomingLines
    private let textDoor: TextDoor
    private var services: [Task<Void, Never>] = []
    private var isRunning = false

    /// Opens the sessions. Observe next, to miss nothing, and then start it.
    public init(node: Node, settings: Settings) throws {
        (self.node, self.settings) = (node, settings)
        history = try History(folder: settings.isForPerson ? settings.home : nil)
        if settings.isService { history.failUnfinished() }
        let (updates, receipts) = (Updates(clock: node.clock), Receipts(home: settings.home))
        let questions = Questions(node: node, updates: updates)
        (self.updates, self.questions) = (updates, questions)
        let session = try ChatSession.open(on: node, settings: settings, questions: questions, updates: updates)
        questions.company = { session.members.current }
        switches = Switches(history: history, isService: settings.isService)
        neighbours = Neighbours(
            chat: session, settings: settings, history: history, switches: switches, updates: updates)
        timeline = Timeline(history: history, neighbours: neighbours, updates: updates, settings: settings)
        lines = IncomingLines(node: node, settings: settings, timeline: timeline, receipts: receipts, updates: updates)
        chat = ChatSession(session, settings: settings, neighbours: neighbours, timeline: timeline, updates: updates)
        transfers = try Transfers(
            chat: chat, settings: settings, receipts: receipts, questions: questions, timeline: timeline,
            updates: updates)
        textDoor = try TextDoor(node: node, consent: settings.consent) {
            await questions.ask(about: $0, .text, wish: TextDoor.wish)
        }
        localSend = LocalSendDesk(
            settings: settings, neighbours: neighbours, questions: questions, lines: lines, timeline: timeline,
            updates: updates)
        outbox = try Outbox(
            settings: settings,
            courier: try Courier(chat: chat, transfers: transfers, localSend: localSend, settings: settings),
            neighbours: neighbours, timeline: timeline, updates: updates)
        pairing = try Pairing(
            chat: session, settings: settings, neighbours: neighbours, questions: questions, updates: updates)
        guests = GuestDesk(node: node, questions: questions, timeline: timeline, updates: updates)
        localSend.devicesChanged = { [weak outbox] in outbox?.lookForDevices() }
        updates.makeOverview = { [weak self] in self?.overview }
    }

    /// Shows this device, and begins to take what comes.
    public func start() async throws {
        isRunning = true
        lines.start(chat: chat.session, door: textDoor)
        transfers.start()
        let browser = try node.browse()
        services = [
            Task { await follow(browser.peers) { self.neighbours.nearby = $0 } },
            Task { await follow(chat.session.states) { _ in } },
            Task { await follow(chat.session.paths) { _ in } },
            Task { await follow(node.pairedDevices) { _ in } },
            Task { await pairing.run() },
        ]
        try neighbours.start()
        if settings.joinsNearby {
            try await chat.session.joinNearby(matching: Ability.chat.requiredInfo, advertising: false)
        }
        outbox.start()
        if settings.usesLocalSend == true {
            try await localSend.set(true)
        } else if settings.usesLocalSend == nil, settings.consent.groupKey == nil, switches.isOn(.localsend) {
            do { try await localSend.set(true) } catch { updates.tell(AppError(error).message, isProblem: true) }
        }
        timeline.reportHistoryProblem()
    }

    /// Stops the transfers and says goodbye. Lines that are on their way get a few seconds, and the outbox keeps its jobs.
    public func stop() async {
        guard exchange(&isRunning, with: false) else { return }
        neighbours.stop()
        for task in services { task.cancel() }
        await outbox.stop()
        await guests.stop()
        try? await localSend.set(false)
        await transfers.stop()
        for task in exchange(&services, with: []) { await task.value }
        await chat.stop()
        try? await textDoor.session.leave()
        await lines.waitUntilEnded()
    }

    public var isStopping: Bool { !isRunning }

    public var overview: Overview {
        let conversations = ConversationList(
            chat: chat, neighbours: neighbours, guests: guests, history: history, outbox: outbox,
            allowsPlainHTTP: settings.allowsPlainHTTP)
        return Overview(
            me: .init(id: node.peer.id, shortID: node.peer.id.short, name: node.peer.name),
            isVisible: neighbours.isVisible,
            isListedByAnotherProgram: neighbours.hasSibling, usesLocalSend: localSend.isOn,
            keepsHistory: history.isKeeping,
            canKeepHistory: history.canKeep,
            folder: settings.folder, conversations: conversations.all, prompts: questions.prompts,
            pairing: pairing.progress,
            outbox: outbox.jobs.map(\.summary))
    }

    /// The entry that it adds tells when the text is delivered, or has failed.
    /// - Parameters:
    ///   - text: What to say.
    ///   - conversation: A device gets it as a private line. Nil is the chat's `everyone`, where no line is private.
    public func send(_ text: String, to conversation: ConversationID?) throws {
        try Entry.check(text)
        switch conversation {
        case .guest(let number):
            try guests.send(text, to: .guest(number))
        case .device(let id)
        where outbox.waits(for: id) || localSend.device(id) != nil
            || (node.isPaired(id) && chat.members(in: .device(id)).isEmpty):
            try outbox.add(.text(text), for: id)
        default:
            try chat.send(text, to: conversation)
        }
    }

    /// Offers files, and returns once their entries are there. A device need not be in the chat.
    /// - Parameters:
    ///   - paths: Files and folders, by their whole paths.
    ///   - conversation: In the group, each device gets an entry of its own.
    ///   - copy: What holds the files, if they are a copy that is to go when it is needed no more.
    public func send(_ paths: [String], to conversation: ConversationID, copy: Outbox.Copy? = nil) async throws {
        let selection = try await node.selectFiles(paths)
        guard case .device(let id) = conversation else {
            return try transfers.send(selection, to: conversation, keeping: copy)
        }
        try outbox.add(.files(paths, selection.summary), for: id, copy: copy)
    }

    private func follow<Value>(_ values: Latest<Value>, _ take: (Value) -> Void) async {
        for await value in values {
            take(value)
            outbox.lookForDevices()
            updates.changed()
        }
    }
}
