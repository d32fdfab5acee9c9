import Earshot
import FoundationEssentials

/// What has been said. It goes to the disk if it may and can, and otherwise stays in memory for this run.
final class History {
    static let fileName = "history.sqlite"
    private static let entriesInMemory = 2000

    private let path: String?
    private var disk: Ledger?
    private let memory: Ledger
    private var lastID: Entry.ID = 0
    private var addedToMemory = 0
    private var isDiskFailing = false
    private var problem: String?
    /// For the list of conversations.
    private(set) var headings: [ConversationID: Ledger.Heading] = [:]

    /// - Parameter folder: Nil keeps nothing.
    init(folder: String?) throws {
        path = folder.map { "\($0)/\(Self.fileName)" }
        memory = try Ledger(path: nil)
        guard let path else { return }
        do {
            let disk = try Ledger(path: path)
            headings = Dictionary(try disk.headings()) { first, _ in first }
            self.disk = disk
        } catch {
            problem = "\(failure("open", error).message) Messages are not kept until it is mended or moved away."
        }
    }

    var canKeep: Bool { disk != nil }
    /// Read each time, so that switching it off holds for every program that is running.
    var isKeeping: Bool { (try? disk?.isSwitchedOn()) ?? false }

    /// What the person should hear of, once.
    func takeProblem() -> String? { problem.take() }

    func keep(_ isOn: Bool) throws {
        guard let disk else { throw AppError("storage", "This run has no history file, so nothing is kept.") }
        do { try disk.switchOn(isOn) } catch { throw failure("change", error) }
    }

    /// Gives the entry its ID. Notes are of this run only.
    func add(_ entry: inout Entry, name: String, isUnread: Bool) {
        // By the clock, so that the entries of two programs, and those in memory, fall in order.
        entry.id = max(Int64(entry.time.timeIntervalSince1970 * 1_000_000), min(lastID, .max - 1) + 1)
        var isStored = false
        if entry.direction != .note {
            // A setting that cannot be read is a failure to report, and not a history that is off.
            onDisk { disk in
                guard try disk.isSwitchedOn() else { return }
                try disk.add(&entry, name: name, isUnread: isUnread)
                isStored = true
            }
        }
        if !isStored {
            try? memory.add(&entry, name: name, isUnread: isUnread)
            addedToMemory += 1
            if addedToMemory.isMultiple(of: 100) { try? memory.dropOldest(keeping: Self.entriesInMemory) }
        }
        lastID = entry.id
        guard entry.direction != .note else { return }
        let unread = (headings[entry.conversation]?.unread ?? 0) + (isUnread ? 1 : 0)
        headings[entry.conversation] = Ledger.Heading(name: name, unread: unread, last: entry)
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
            for ledger in [disk, memory] { try ledger?.clear(conversation) }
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

    private func read<Result>(_ body: (Ledger) throws -> Result) throws -> [Result] {
        do { return try [memory, disk].compactMap { try $0.map(body) } } catch { throw failure("read", error) }
    }

    private func onDisk(_ write: (Ledger) throws -> Void) {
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
