import EarshotFoundation

/// Conversations and their entries in one database, on disk or in memory.
final class EntryStore {
    struct Heading {
        var name: String
        var unread: Int
        var last: Entry?
    }

    /// A new entry, with what it does to its conversation's heading.
    struct Addition {
        var entry: Entry
        /// The conversation's, for when its device is away.
        let name: String
        let isUnread: Bool
        var receipt: Receipts.Key?
    }

    private static let migrations = [
        schema, "ALTER TABLE entries ADD COLUMN delivered_to TEXT",
        "CREATE TABLE receipts (sender TEXT NOT NULL, job TEXT NOT NULL, UNIQUE (sender, job))",
    ]
    private static let schema = """
        CREATE TABLE entries (
            id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, time INTEGER NOT NULL, direction TEXT NOT NULL,
            sender TEXT NOT NULL, text TEXT NOT NULL, status TEXT NOT NULL, problem TEXT, transfer TEXT);
        CREATE INDEX entries_by_conversation ON entries (conversation, id);
        CREATE TABLE conversations (id TEXT PRIMARY KEY, name TEXT NOT NULL, unread INTEGER NOT NULL);
        CREATE TABLE settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
        """
    private static let columns =
        "id, conversation, time, direction, sender, text, status, problem, transfer, delivered_to"

    private let database: Database

    /// Nil is in memory.
    init(path: String?) throws {
        database = try Database(path: path, migrations: Self.migrations)
        // Format 1 has a write-ahead log, whose shared memory two machines cannot share over NFS. SQLite refuses the
        // change while another program has that file open, and then the next start makes it.
        try? database.run(script: "PRAGMA journal_mode = DELETE")
    }

    private func highestID() throws -> Entry.ID {
        try database.rows("SELECT max(id) FROM entries") { $0.number(0) }.first ?? 0
    }

    /// Adds all or none. Another program may have taken an ID, so they may be raised.
    func add(_ additions: [Addition]) throws -> [Entry.ID] {
        var ids: [Entry.ID] = []
        try database.transaction {
            for var new in additions {
                new.entry.id = max(new.entry.id, min(try highestID(), .max - 1) + 1)
                try insert(new.entry)
                ids.append(new.entry.id)
                if let receipt = new.receipt { try insert(receipt) }
                guard new.entry.direction != .note else { continue }
                try database.run(
                    "INSERT INTO conversations VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET name = ?2, unread = unread + ?3",
                    .text(new.entry.conversation.description), .text(new.name), .number(new.isUnread ? 1 : 0))
            }
        }
        return ids
    }

    /// Under the ID that it has.
    func insert(_ entry: Entry) throws {
        try database.run(
            "INSERT INTO entries (\(Self.columns)) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", .number(entry.id),
            .text(entry.conversation.description), .number(Int64(entry.time.timeIntervalSince1970 * 1000)),
            .text(entry.direction.rawValue), .text(entry.sender), .text(entry.text), .text(entry.status.rawValue),
            .text(entry.problem), try Self.encode(entry.transfer), try Self.encode(entry.deliveredTo))
    }

    /// Says whether the entry is here.
    func update(_ entry: Entry) throws -> Bool {
        try database.run(
            "UPDATE entries SET status = ?, problem = ?, transfer = ?, delivered_to = ? WHERE id = ?",
            .text(entry.status.rawValue),
            .text(entry.problem), try Self.encode(entry.transfer), try Self.encode(entry.deliveredTo), .number(entry.id)
        )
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

    /// Those of any conversation that have every word in their text, their sender or a file's name. Newest first.
    func entries(with words: [String], before: Entry.ID, limit: Int) throws -> [Entry] {
        let conditions = (3..<3 + words.count).map { place in
            """
             AND (text GLOB ?\(place) OR sender GLOB ?\(place) OR (transfer IS NOT NULL AND json_valid(transfer) AND EXISTS (
                SELECT 1 FROM json_each(transfer, '$.items') WHERE json_extract(value, '$.name') GLOB ?\(place))))
            """
        }
        return try database.rows(
            "SELECT \(Self.columns) FROM entries WHERE id < ?1 AND direction != 'note'\(conditions.joined()) ORDER BY id DESC LIMIT ?2",
            [.number(before), .number(Int64(limit))] + words.map { .text(Self.pattern(for: $0)) }, read: Self.entry)
    }

    /// SQLite's `LIKE` knows the cases of ASCII only, so each letter becomes a set of its own. So does each wildcard.
    private static func pattern(for word: String) -> String {
        let sets = word.unicodeScalars.map { scalar in
            let forms = Set([String(scalar), scalar.properties.lowercaseMapping, scalar.properties.uppercaseMapping])
                .filter { $0.unicodeScalars.count == 1 }
            if "'’".unicodeScalars.contains(scalar) { return "['’]" }
            return forms.count > 1 || "*?[".unicodeScalars.contains(scalar) ? "[\(forms.joined())]" : String(scalar)
        }
        return "*\(sets.joined())*"
    }

    func failUnfinished() throws {
        try database.run(
            "UPDATE entries SET status = 'failed', problem = ? WHERE status IN ('waiting', 'sending')",
            .text(Entry.stoppedEarly))
    }

    func delete(_ id: Entry.ID) throws { try database.run("DELETE FROM entries WHERE id = ?", .number(id)) }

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

    /// Until then, the file still holds the words that were cleared.
    func overwriteCleared() throws {
        // `secure_delete` misses the stale copies of rows that SQLite has moved between pages. The file still has a
        // write-ahead log if another program had it open at our start.
        try database.run(script: "PRAGMA temp_store = MEMORY; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    }

    func dropOldest(keeping count: Int, bytes: Int) throws {
        try database.run(
            """
            DELETE FROM entries WHERE id IN (SELECT id FROM (
                SELECT id, row_number() OVER newest AS place, sum(length(CAST(text AS BLOB))) OVER newest AS bytes
                FROM entries WINDOW newest AS (ORDER BY id DESC)) WHERE place > ? OR bytes > ?)
            """, .number(Int64(count)), .number(Int64(bytes)))
    }

    func contains(_ receipt: Receipts.Key) throws -> Bool {
        try !database.rows(
            "SELECT 1 FROM receipts WHERE sender = ? AND job = ?", [.text(receipt.sender), .text(receipt.job)]
        ) { _ in () }.isEmpty
    }

    func insert(_ receipt: Receipts.Key) throws {
        try database.run("INSERT OR IGNORE INTO receipts VALUES (?, ?)", .text(receipt.sender), .text(receipt.job))
        try database.run(
            "DELETE FROM receipts WHERE rowid IN (SELECT rowid FROM receipts WHERE sender = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            .text(receipt.sender), .number(Receipts.keptOfEachSender))
    }

    func isOn(_ setting: Switches.Switch) throws -> Bool {
        try database.rows("SELECT value FROM settings WHERE name = ?", [.text(setting.rawValue)]) { $0.number(0) != 0 }
            .first
            ?? (setting == .keep)
    }

    /// Whether history is kept. Nil while another program has the file locked.
    var isKnownToBeSwitchedOn: Bool? { try? database.withoutWaiting { try isOn(.keep) } }

    func set(_ setting: Switches.Switch, _ isOn: Bool) throws {
        try database.run(
            "INSERT OR REPLACE INTO settings VALUES (?, ?)", .text(setting.rawValue), .number(isOn ? 1 : 0))
    }

    private static func decode<Value: Decodable>(_ json: String?) -> Value? {
        json.flatMap { try? JSONDecoder().decode(Value.self, from: Data($0.utf8)) }
    }

    private static func encode(_ value: (some Encodable)?) throws -> Database.Value {
        .text(try value.map { String(decoding: try JSONEncoder().encode($0), as: UTF8.self) })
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
            transfer: decode(row.text(8)), deliveredTo: decode(row.text(9)))
    }
}
