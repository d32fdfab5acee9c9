import Earshot
import EarshotFoundation

/// What has been said. It goes to the disk if it may and can, and otherwise stays in memory for this run.
final class History {
    static let fileName = "history.sqlite"
    private static let inMemory = (entries: 2000, bytes: 128 << 20)

    private let path: String?
    private var disk: EntryStore?
    private let memory: EntryStore
    private var lastID: Entry.ID = 0
    private var addedToMemory = 0
    private var isDiskFailing = false
    private var wasKeeping = false
    private var problem: String?
    /// For the list of conversations.
    private(set) var headings: [ConversationID: EntryStore.Heading] = [:]

    /// - Parameter folder: Nil keeps nothing.
    init(folder: String?) throws {
        path = folder.map { "\($0)/\(Self.fileName)" }
        memory = try EntryStore(path: nil)
        openDisk()
    }

    var canKeep: Bool { disk != nil }
    /// Read each time, so that switching it off holds for every program that is running.
    var isKeeping: Bool {
        wasKeeping = disk?.isKnownToBeSwitchedOn ?? wasKeeping
        return wasKeeping
    }

    private func openDisk() {
        guard disk == nil, let path else { return }
        do {
            let opened = try EntryStore(path: path)
            headings.merge(try opened.headings()) { newer, _ in newer }
            disk = opened
        } catch {
            guard !exchange(&isDiskFailing, with: true) else { return }
            problem = "\(failure("open", error).message) Messages are not kept until it is mended or moved away."
        }
    }

    /// What the person should hear of, once.
    func takeProblem() -> String? { problem.take() }

    func isOn(_ setting: Switches.Switch) -> Bool { (try? disk?.isOn(setting)) ?? false }

    func set(_ setting: Switches.Switch, _ isOn: Bool) throws {
        guard let disk else { throw AppError("storage", "This run has no history file, so that is not kept.") }
        do { try disk.set(setting, isOn) } catch { throw failure("change", error) }
    }

    /// Gives the entries their IDs, and stores them with one wait for the disk. Notes are of this run only.
    /// - Returns: False if they should be on the disk and are not.
    func add(_ additions: inout [EntryStore.Addition]) -> Bool {
        for index in additions.indices {
            // By the clock, so that the entries of two programs, and those in memory, fall in order.
            let time = Int64(additions[index].entry.time.timeIntervalSince1970 * 1_000_000)
            lastID = max(time, min(lastID, .max - 1) + 1)
            additions[index].entry.id = lastID
        }
        let lasting = additions.indices.filter { additions[$0].entry.direction != .note }
        var isStored = false
        if !lasting.isEmpty {
            openDisk()
            // A setting that cannot be read is a failure to report, and not a history that is off.
            onDisk { disk in
                guard try disk.isOn(.keep) else { return }
                for (index, id) in zip(lasting, try disk.add(lasting.map { additions[$0] })) {
                    additions[index].entry.id = id
                }
                isStored = true
            }
        }
        for index in additions.indices {
            if !isStored || additions[index].entry.direction == .note { addToMemory(&additions[index]) }
            let new = additions[index]
            lastID = max(lastID, new.entry.id)
            guard new.entry.direction != .note else { continue }
            let unread = (headings[new.entry.conversation]?.unread ?? 0) + (new.isUnread ? 1 : 0)
            headings[new.entry.conversation] = EntryStore.Heading(name: new.name, unread: unread, last: new.entry)
        }
        return lasting.isEmpty || !isDiskFailing
    }

    private func addToMemory(_ addition: inout EntryStore.Addition) {
        if let id = try? memory.add([addition]).first { addition.entry.id = id }
        addedToMemory += 1
        guard addedToMemory.isMultiple(of: 100) else { return }
        try? memory.dropOldest(keeping: Self.inMemory.entries, bytes: Self.inMemory.bytes)
    }

    func update(_ entry: Entry) {
        if (try? memory.update(entry)) != true { onDisk { _ = try $0.update(entry) } }
    }

    func entry(_ id: Entry.ID) throws -> Entry? { try read { try $0.entry(id) }.compactMap(\.self).first }

    /// The newest before an entry, oldest first.
    func entries(in conversation: ConversationID, before: Entry.ID, limit: Int, withNotes: Bool) throws -> [Entry] {
        try read { try $0.entries(in: conversation, before: before, limit: limit, withNotes: withNotes) }
            .joined().sorted { $0.id < $1.id }.suffix(limit)
    }

    /// The newest before an entry, oldest first. With no words, all are found.
    func search(for typed: String, before: Entry.ID, limit: Int) throws -> [Entry] {
        let words = typed.split { $0.isWhitespace || $0 == "\0" }.map(String.init)
        guard words.count <= 16, typed.utf8.count <= 1000 else {
            throw AppError("invalidArgument", "Search for up to 16 words, and 1,000 bytes.")
        }
        return try read { try $0.entries(with: words, before: before, limit: limit) }
            .joined().sorted { $0.id < $1.id }.suffix(limit)
    }

    /// Follow it with ``overwriteCleared()``.
    func delete(_ entry: Entry) throws {
        do { for store in [disk, memory] { try store?.delete(entry.id) } } catch { throw failure("change", error) }
        let last = try entries(in: entry.conversation, before: .max, limit: 1, withNotes: false).last
        headings[entry.conversation]?.last = last
    }

    /// For what a run that was killed has left. A program that still follows such an entry will store its real end.
    func failUnfinished() { onDisk { try $0.failUnfinished() } }

    func markRead(_ conversation: ConversationID) {
        guard headings[conversation]?.unread ?? 0 > 0 else { return }
        headings[conversation]?.unread = 0
        onDisk { try $0.markRead(conversation) }
    }

    /// Follow it with ``overwriteCleared()``.
    /// - Parameters:
    ///   - conversation: Nil clears them all.
    ///   - spared: Entries of it that stay, for this run only.
    func clear(_ conversation: ConversationID?, sparing spared: [Entry] = []) throws {
        do {
            for store in [disk, memory] { try store?.clear(conversation) }
            for entry in spared { try memory.insert(entry) }
        } catch {
            throw failure("clear", error)
        }
        headings = headings.filter { conversation != nil && $0.key != conversation }
    }

    func overwriteCleared() throws {
        do { try disk?.overwriteCleared() } catch {
            throw AppError(
                "storage",
                "\(failure("overwrite", error).message) The words are still on the disk. Close any program that reads it, and clear again."
            )
        }
    }

    private func read<Result>(_ body: (EntryStore) throws -> Result) throws -> [Result] {
        do { return try [memory, disk].compactMap { try $0.map(body) } } catch { throw failure("read", error) }
    }

    private func onDisk(_ write: (EntryStore) throws -> Void) {
        guard let disk else { return }
        do {
            try write(disk)
            isDiskFailing = false
        } catch {
            if !exchange(&isDiskFailing, with: true) {
                problem = "\(failure("write", error).message) Meanwhile, messages are kept only until Earshot stops."
            }
        }
    }

    private func failure(_ action: String, _ error: any Error) -> AppError {
        let cause = (error as? Database.Failure)?.message ?? AppError(error).message
        return AppError("storage", "Cannot \(action) the history \(path ?? "in memory"): \(cause).".escapedForDisplay)
    }
}

/// Searches what a home folder has stored, with no node. It blocks.
/// - Returns: The entries, oldest first, each with the name of its conversation.
public func searchHistory(in home: String, for words: String) throws -> [(entry: Entry, conversation: String)] {
    guard FileManager.default.fileExists(atPath: "\(home)/\(History.fileName)") else { return [] }
    let history = try History(folder: home)
    if let problem = history.takeProblem() { throw AppError("storage", problem) }
    return try history.search(for: words, before: .max, limit: .max).map {
        ($0, history.headings[$0.conversation]?.name ?? "")
    }
}
