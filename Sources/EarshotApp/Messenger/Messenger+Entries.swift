import Earshot

/// An entry that is not final yet.
struct LiveEntry {
    var entry: Entry
    var cancel: (@Sendable () -> Void)?
    /// Asked to stop, which takes a moment.
    var isCancelled = false
    /// A guest's upload that is whole, and past stopping.
    var isBeingStored = false
    /// The items that a guest has downloaded.
    var fetched: Set<Int> = []
    var lastShown = ContinuousClock.now
}

// The entries of conversations: making them, following them to their end, and reading them back.
extension Messenger {
    public static let entriesInPage = 100
    private static let progressInterval = Duration.milliseconds(100)

    /// The newest entries before one, oldest first.
    public func entries(in conversation: ConversationID, before: Entry.ID? = nil, withNotes: Bool = true) throws -> (
        entries: [Entry], hasMore: Bool
    ) {
        let found = try history.entries(
            in: conversation, before: before ?? .max, limit: Self.entriesInPage + 1, withNotes: withNotes)
        return (found.suffix(Self.entriesInPage).map(current), found.count > Self.entriesInPage)
    }

    public func entry(_ id: Entry.ID) throws -> Entry? { try live[id]?.entry ?? history.entry(id).map(current) }

    public func markRead(_ conversation: ConversationID) {
        history.markRead(conversation)
        changed()
    }

    /// While it is off, what is said lasts only for this run. What is stored stays until it is cleared.
    public func keepHistory(_ isOn: Bool) throws {
        try history.keep(isOn)
        changed()
    }

    /// Nil clears every conversation. Received files stay where they are.
    ///
    /// What is still on its way stays in sight for this run, so that it can be cancelled, and its failure seen.
    public func clearHistory(of conversation: ConversationID? = nil) throws {
        let underWay = live.values.map(\.entry).filter { conversation == nil || $0.conversation == conversation }
        try history.clear(conversation, sparing: underWay)
        publish(.cleared(conversation))
        changed()
        try history.overwriteCleared()
    }

    /// Says whether that transfer was under way.
    @discardableResult
    public func cancel(_ id: Entry.ID) -> Bool {
        guard let cancel = live[id]?.cancel else { return false }
        live[id]?.isCancelled = true
        cancel()
        return true
    }

    /// An entry that no run follows any more will never be confirmed.
    private func current(_ stored: Entry) -> Entry {
        guard !stored.status.isFinal else { return stored }
        var entry = stored
        (entry.status, entry.problem) = (.failed, "Earshot stopped before this was confirmed.")
        return live[entry.id]?.entry ?? entry
    }

    @discardableResult
    func add(_ new: Entry, name: String? = nil) -> Entry.ID { add([(new, name)]).ids[0] }

    /// A name stands for the conversation's, where that is not known yet.
    func add(_ new: [(entry: Entry, name: String?)]) -> (ids: [Entry.ID], areKept: Bool) {
        var additions = new.map { entry, name in
            EntryStore.Addition(
                entry: entry, name: name ?? self.name(of: entry.conversation),
                isUnread: settings.countsUnread && entry.direction == .incoming)
        }
        let areKept = history.add(&additions)
        for entry in additions.map(\.entry) {
            if !entry.status.isFinal { live[entry.id] = LiveEntry(entry: entry) }
            publish(.entry(entry))
        }
        reportHistoryProblem()
        changed()
        return (additions.map(\.entry.id), areKept)
    }

    func note(_ text: String, in conversation: ConversationID) { add(Entry(note: text, in: conversation)) }

    /// Progress is shown now and then, and never stored.
    func advance(_ id: Entry.ID, _ change: (inout Transfer) -> Void) {
        guard var running = live[id], var transfer = running.entry.transfer else { return }
        change(&transfer)
        let isDue = running.entry.status == .waiting || running.lastShown.duration(to: .now) >= Self.progressInterval
        (running.entry.transfer, running.entry.status) = (transfer, .sending)
        if isDue { running.lastShown = .now }
        live[id] = running
        if isDue { publish(.entry(running.entry)) }
    }

    @discardableResult
    func finish(_ id: Entry.ID, _ status: Entry.Status, problem: String? = nil, transfer: Transfer? = nil) -> Entry? {
        guard var entry = live.removeValue(forKey: id)?.entry else { return nil }
        (entry.status, entry.problem, entry.transfer) = (status, problem, transfer ?? entry.transfer)
        if status == .delivered, let total = entry.transfer?.total { entry.transfer?.bytes = total }
        history.update(entry)
        publish(.entry(entry))
        reportHistoryProblem()
        return entry
    }
}
