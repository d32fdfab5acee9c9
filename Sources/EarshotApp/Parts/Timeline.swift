import Earshot

/// The entries of conversations: making them, following them to their end, and reading them back.
@MainActor
public final class Timeline {
    /// An entry that is still to be added.
    struct New {
        let entry: Entry
        /// The conversation's, where only the caller knows it.
        var name: String?
        /// Stored with it in one commit.
        var receipt: Receipts.Key?
    }

    /// An entry that may still change.
    private struct Live {
        var entry: Entry
        var cancel: (@MainActor () -> Void)?
        var lastShown = ContinuousClock.now
    }

    public nonisolated static let entriesInPage = 100
    private static let progressInterval = Duration.milliseconds(100)

    private let history: History
    private let neighbours: Neighbours
    private let updates: Updates
    private let countsUnread: Bool
    private var live: [Entry.ID: Live] = [:]

    init(history: History, neighbours: Neighbours, updates: Updates, settings: Messenger.Settings) {
        (self.history, self.neighbours, self.updates, countsUnread) = (
            history, neighbours, updates, settings.countsUnread
        )
    }

    // MARK: Reading

    /// The newest entries before one, oldest first.
    public func entries(in conversation: ConversationID, before: Entry.ID? = nil, withNotes: Bool = true) throws -> (
        entries: [Entry], hasMore: Bool
    ) {
        page(
            try history.entries(
                in: conversation, before: before ?? .max, limit: Self.entriesInPage + 1, withNotes: withNotes))
    }

    /// As ``entries(in:before:withNotes:)``, for those of any conversation that have all the words.
    public func search(for words: String, before: Entry.ID? = nil) throws -> (entries: [Entry], hasMore: Bool) {
        page(try history.search(for: words, before: before ?? .max, limit: Self.entriesInPage + 1))
    }

    public func entry(_ id: Entry.ID) throws -> Entry? { try live[id]?.entry ?? history.entry(id).map(current) }

    public var underWay: [Entry] { live.values.map(\.entry).filter { !$0.status.isFinal } }

    var isKept: Bool { history.isKeeping }

    private func page(_ found: [Entry]) -> (entries: [Entry], hasMore: Bool) {
        (found.suffix(Self.entriesInPage).map(current), found.count > Self.entriesInPage)
    }

    /// An entry that no run follows any more will never be confirmed, unless the outbox has it.
    private func current(_ stored: Entry) -> Entry {
        if let entry = live[stored.id]?.entry { return entry }
        guard !stored.status.isFinal, stored.status != .queued else { return stored }
        var entry = stored
        (entry.status, entry.problem) = (.failed, Entry.stoppedEarly)
        return entry
    }

    // MARK: What the person does

    /// From this device's history only. Files stay where they are.
    public func delete(_ id: Entry.ID) throws {
        if live[id]?.entry.status.isFinal == true { cancel(id) }
        guard live[id] == nil else { throw AppError("busy", "That is still on its way. Cancel it first.") }
        guard let entry = try history.entry(id) else { return }
        try history.delete(entry)
        try cleared(entry.conversation)
    }

    public func markRead(_ conversation: ConversationID) {
        history.markRead(conversation)
        updates.changed()
    }

    /// While it is off, what is said lasts only for this run. What is stored stays until it is cleared.
    public func keepHistory(_ isOn: Bool) throws {
        try history.set(.keep, isOn)
        updates.changed()
    }

    /// Nil clears every conversation. Received files stay where they are.
    ///
    /// What is still on its way stays in sight for this run, so that it can be cancelled, and its failure seen.
    public func clear(_ conversation: ConversationID? = nil) throws {
        let isMeant = { (entry: Entry) in conversation == nil || entry.conversation == conversation }
        for entry in live.values.map(\.entry) where entry.status.isFinal && isMeant(entry) { cancel(entry.id) }
        try history.clear(conversation, sparing: underWay.filter(isMeant))
        try cleared(conversation)
    }

    /// Says whether it could be cancelled.
    @discardableResult
    public func cancel(_ id: Entry.ID) -> Bool { live[id]?.cancel?() != nil }

    /// Says whether there were any. Those that wait for a device that is away stay.
    public func cancelTransfers() -> Bool {
        underWay.filter { $0.transfer != nil && $0.status != .queued }.count { cancel($0.id) } > 0
    }

    private func cleared(_ conversation: ConversationID?) throws {
        updates.publish(.cleared(conversation))
        updates.changed()
        try history.overwriteCleared()
    }

    // MARK: What the parts do

    @discardableResult
    func add(_ entry: Entry, name: String? = nil) -> Entry.ID { add([New(entry: entry, name: name)]).ids[0] }

    func add(_ new: [New]) -> (ids: [Entry.ID], areKept: Bool) {
        var additions = new.map {
            EntryStore.Addition(
                entry: $0.entry, name: $0.name ?? neighbours.name(of: $0.entry.conversation),
                isUnread: countsUnread && $0.entry.direction == .incoming, receipt: $0.receipt)
        }
        let areKept = history.add(&additions)
        for entry in additions.map(\.entry) {
            if !entry.status.isFinal { live[entry.id] = Live(entry: entry) }
            updates.publish(.entry(entry))
        }
        reportHistoryProblem()
        updates.changed()
        return (additions.map(\.entry.id), areKept)
    }

    func note(_ text: String, in conversation: ConversationID) { add(Entry(note: text, in: conversation)) }

    /// Follows an entry of an earlier run again. False if the history does not have it.
    func resume(_ id: Entry.ID) -> Bool {
        live[id] = (try? history.entry(id)).map { Live(entry: $0) }
        return live[id] != nil
    }

    /// Nil makes it past cancelling.
    func whenCancelled(_ id: Entry.ID, _ cancel: (@MainActor () -> Void)?) { live[id]?.cancel = cancel }

    /// Shows a change that is not the last. It is stored only if it says that the entry has failed, or no longer has.
    func change(_ id: Entry.ID, _ change: (inout Entry) -> Void) {
        guard let before = live[id]?.entry else { return }
        var entry = before
        change(&entry)
        live[id]?.entry = entry
        if entry.status.isFinal != before.status.isFinal { history.update(entry) }
        if entry != before { updates.publish(.entry(entry)) }
    }

    /// Progress is shown now and then, and never stored.
    func advance(_ id: Entry.ID, _ change: (inout Transfer) -> Void) {
        guard var running = live[id], var transfer = running.entry.transfer else { return }
        change(&transfer)
        let isDue = running.entry.status != .sending || running.lastShown.duration(to: .now) >= Self.progressInterval
        (running.entry.transfer, running.entry.status) = (transfer, .sending)
        if isDue { running.lastShown = .now }
        live[id] = running
        if isDue { updates.publish(.entry(running.entry)) }
    }

    @discardableResult
    func finish(
        _ id: Entry.ID, _ status: Entry.Status, problem: String? = nil, transfer: Transfer? = nil,
        deliveredTo: [String]? = nil
    ) -> Entry? {
        guard var entry = live.removeValue(forKey: id)?.entry else { return nil }
        (entry.status, entry.problem, entry.transfer) = (status, problem, transfer ?? entry.transfer)
        (entry.deliveredTo, entry.job) = (deliveredTo, nil)
        if status == .delivered, let total = entry.transfer?.total { entry.transfer?.bytes = total }
        history.update(entry)
        updates.publish(.entry(entry))
        reportHistoryProblem()
        return entry
    }

    func finish(_ id: Entry.ID, throwing error: any Error) {
        if error is CancellationError {
            finish(id, .cancelled)
        } else {
            finish(id, .failed, problem: AppError(error).message)
        }
    }

    func reportHistoryProblem() {
        if let problem = history.takeProblem() { updates.tell(problem, isProblem: true) }
    }
}
