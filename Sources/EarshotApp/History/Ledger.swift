import FoundationEssentials
import Glibc

/// Conversations and their entries in one database, on disk or in memory.
final class Ledger {
    struct Heading {
        var name: String
        var unread: Int
        var last: Entry?
    }

    private static let version: Int64 = 1
    private static let schema = """
        CREATE TABLE entries (
            id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, time INTEGER NOT NULL, direction TEXT NOT NULL,
            sender TEXT NOT NULL, text TEXT NOT NULL, status TEXT NOT NULL, problem TEXT, transfer TEXT);
        CREATE INDEX entries_by_conversation ON entries (conversation, id);
        CREATE TABLE conversations (id TEXT PRIMARY KEY, name TEXT NOT NULL, unread INTEGER NOT NULL);
        CREATE TABLE settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
        PRAGMA user_version = \(version);
        """
    private static let columns = "id, conversation, time, direction, sender, text, status, problem, transfer"

    private let database: Database

    /// Nil is in memory. A file that is damaged, or of a later version, is left as it is.
    init(path: String?) throws {
        // SQLite would make it readable by everyone. Its side files take after this one.
        if let path, mknod(path, S_IFREG | 0o600, 0) != 0, errno != EEXIST {
            throw AppError("storage", describe(errno: errno))
        }
        database = try Database(path: path)
        try database.transaction {
            let found = try database.rows("PRAGMA user_version") { $0.number(0) }.first ?? 0
            guard found <= Self.version else {
                throw AppError("storage", "it has format \(found), from a later Earshot; update this one")
            }
            if found == 0 { try database.run(script: Self.schema) }
        }
        // Of two programs that ask for a log at once, SQLite refuses one, which then finds the other's.
        try? database.run(script: "PRAGMA journal_mode = WAL")
        // With a log, a commit survives a kill with no wait for the disk. What is deleted is overwritten.
        try database.run(script: "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
    }

    private func highestID() throws -> Entry.ID {
        try database.rows("SELECT max(id) FROM entries") { $0.number(0) }.first ?? 0
    }

    /// Another program may have taken the ID, so it may be raised.
    /// - Parameters:
    ///   - entry: A new one.
    ///   - name: The conversation's, for when its device is away.
    ///   - isUnread: Whether it counts as such.
    func add(_ entry: inout Entry, name: String, isUnread: Bool) throws {
        try database.transaction {
            entry.id = max(entry.id, min(try highestID(), .max - 1) + 1)
            try insert(entry)
            guard entry.direction != .note else { return }
            try database.run(
                "INSERT INTO conversations VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET name = ?2, unread = unread + ?3",
                .text(entry.conversation.description), .text(name), .number(isUnread ? 1 : 0))
        }
    }

    /// Under the ID that it has.
    func insert(_ entry: Entry) throws {
        try database.run(
            "INSERT INTO entries (\(Self.columns)) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", .number(entry.id),
            .text(entry.conversation.description), .number(Int64(entry.time.timeIntervalSince1970 * 1000)),
            .text(entry.direction.rawValue), .text(entry.sender), .text(entry.text), .text(entry.status.rawValue),
            .text(entry.problem), try Self.encode(entry.transfer))
    }

    /// Says whether the entry is here.
    func update(_ entry: Entry) throws -> Bool {
        try database.run(
            "UPDATE entries SET status = ?, problem = ?, transfer = ? WHERE id = ?", .text(entry.status.rawValue),
            .text(entry.problem), try Self.encode(entry.transfer), .number(entry.id))
        return database.changedRowCount > 0
    }

    func entry(_ id: Entry.ID) throws -> Entry? {
        try database.rows("SELECT \(Self.columns) FROM entries WHERE id = ?", [.number(id)], read: Self.entry).first
    }

    /// Newest first.
    func entries(in conversation: ConversationID, before: Entry.ID, limit: Int, withNotes: Bool) throws -> [Entry] {
        try database.rows(
            "SELECT \(Self.columns) FROM entries WHERE conversation = ? AND id < ? AND direction != ? ORDER BY id DESC LIMIT ?",
            [.text(conversation.description), .number(before), .text(withNotes ? "" : "note"), .number(Int64(limit))],
            read: Self.entry)
    }

    func headings() throws -> [(id: ConversationID, heading: Heading)] {
        try database.rows("SELECT id, name, unread FROM conversations") { row in
            row.text(0).flatMap(ConversationID.init).map {
                ($0, row.text(1) ?? "", Int(Int32(clamping: row.number(2))))
            }
        }
        .map { id, name, unread in
            let last = try entries(in: id, before: .max, limit: 1, withNotes: false).first
            return (id, Heading(name: name, unread: unread, last: last))
        }
    }

    func markRead(_ conversation: ConversationID) throws {
        try database.run("UPDATE conversations SET unread = 0 WHERE id = ?", .text(conversation.description))
    }

    /// Nil clears them all.
    func clear(_ conversation: ConversationID?) throws {
        try database.transaction {
            try database.run(
                "DELETE FROM entries WHERE ?1 IS NULL OR conversation = ?1", .text(conversation?.description))
            try database.run("DELETE FROM conversations WHERE ?1 IS NULL OR id = ?1", .text(conversation?.description))
        }
    }

    /// Until then, the file and its log still hold the words that were cleared.
    func overwriteCleared() throws {
        // `secure_delete` misses the stale copies of rows that SQLite has moved between pages.
        try database.run(script: "PRAGMA temp_store = MEMORY; VACUUM")
        try database.emptyLog()
    }

    func dropOldest(keeping count: Int) throws {
        try database.run(
            "DELETE FROM entries WHERE id <= (SELECT id FROM entries ORDER BY id DESC LIMIT 1 OFFSET ?)",
            .number(Int64(count)))
    }

    func isSwitchedOn() throws -> Bool {
        try database.rows("SELECT value FROM settings WHERE name = 'keep'") { $0.number(0) }.first != 0
    }

    func switchOn(_ isOn: Bool) throws {
        try database.run("INSERT OR REPLACE INTO settings VALUES ('keep', ?)", .number(isOn ? 1 : 0))
    }

    private static func encode(_ transfer: Transfer?) throws -> Database.Value {
        .text(try transfer.map { String(decoding: try JSONEncoder().encode($0), as: UTF8.self) })
    }

    private static func entry(from row: Database.Row) -> Entry? {
        guard let conversation = row.text(1).flatMap(ConversationID.init),
            let direction = row.text(3).flatMap(Entry.Direction.init)
        else { return nil }
        return Entry(
            id: row.number(0), conversation: conversation,
            time: Date(timeIntervalSince1970: Double(row.number(2)) / 1000), direction: direction,
            sender: row.text(4) ?? "", text: row.text(5) ?? "",
            status: row.text(6).flatMap(Entry.Status.init) ?? .failed,
            problem: row.text(7),
            transfer: row.text(8).flatMap { try? JSONDecoder().decode(Transfer.self, from: Data($0.utf8)) })
    }
}
