internal import CEarshotSQLite
import EarshotLibC

/// One SQLite connection. Its calls block.
final class Database {
    struct Failure: Error {
        let message: String
    }

    enum Value {
        case number(Int64)
        case text(String?)
    }

    struct Row {
        fileprivate let statement: OpaquePointer

        func number(_ column: Int32) -> Int64 { sqlite3_column_int64(statement, column) }

        func text(_ column: Int32) -> String? {
            sqlite3_column_text(statement, column).map {
                let bytes = UnsafeBufferPointer(start: $0, count: Int(sqlite3_column_bytes(statement, column)))
                return String(decoding: bytes, as: UTF8.self)
            }
        }
    }

    /// Another Earshot may be writing.
    private static let patienceInMilliseconds: Int32 = 5000

    private var handle: OpaquePointer?
    private var statements: [String: OpaquePointer] = [:]

    /// Nil is a database in memory.
    init(path: String?) throws(Failure) {
        try check(sqlite3_open_v2(path ?? ":memory:", &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nil))
        sqlite3_busy_timeout(handle, Self.patienceInMilliseconds)
    }

    /// Opens one of the app's files. One that is damaged, or of a later format, is left as it is.
    /// - Parameters:
    ///   - path: Nil is in memory.
    ///   - migrations: Each brings the format before it up to its own, the first from nothing.
    convenience init(path: String?, migrations: [String]) throws {
        // SQLite would make it readable by everyone. Its side files take after this one.
        if let path {
            // Only a new one is opened: closing any descriptor of a file ends the locks that SQLite holds on it.
            let file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
            guard file >= 0 ? EarshotLibC.close(file) == 0 : errno == EEXIST else {
                throw Failure(message: describe(errno: errno))
            }
        }
        try self.init(path: path)
        // A commit must survive a power cut, since someone is told that it is stored. What is deleted is overwritten.
        try run(script: "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON")
        try transaction {
            let found = try rows("PRAGMA user_version") { Int($0.number(0)) }.first ?? 0
            guard (0...migrations.count).contains(found) else {
                throw Failure(message: "it has format \(found), from a later Earshot; update this one")
            }
            for (version, script) in zip(1..., migrations).dropFirst(found) {
                try run(script: "\(script); PRAGMA user_version = \(version)")
            }
        }
    }

    deinit {
        for statement in statements.values { sqlite3_finalize(statement) }
        sqlite3_close(handle)
    }

    var changedRowCount: Int { Int(sqlite3_changes(handle)) }

    func run(script: String) throws(Failure) { try check(sqlite3_exec(handle, script, nil, nil, nil)) }

    func run(_ sql: String, _ values: Value...) throws(Failure) { _ = try rows(sql, values) { _ in () } }

    /// Rows for which `read` gives nil are left out.
    func rows<Result>(_ sql: String, _ values: [Value] = [], read: (Row) -> Result?) throws(Failure) -> [Result] {
        var prepared = statements[sql]
        if prepared == nil { try check(sqlite3_prepare_v2(handle, sql, -1, &prepared, nil)) }
        guard let statement = prepared else { return [] }
        statements[sql] = statement
        defer {
            sqlite3_reset(statement)
            sqlite3_clear_bindings(statement)
        }
        for (index, value) in zip(Int32(1)..., values) {
            switch value {
            case .number(let number): try check(sqlite3_bind_int64(statement, index, number))
            case .text(let text?): try check(earshot_bind_text(statement, index, text, Int32(text.utf8.count)))
            case .text(nil): break
            }
        }
        var results: [Result] = []
        while case let status = sqlite3_step(statement), status != SQLITE_DONE {
            if status != SQLITE_ROW { try check(status) }
            if let result = read(Row(statement: statement)) { results.append(result) }
        }
        return results
    }

    func transaction(_ body: () throws -> Void) throws {
        try run(script: "BEGIN IMMEDIATE")
        do {
            try body()
            try run(script: "COMMIT")
        } catch {
            try? run(script: "ROLLBACK")
            throw error
        }
    }

    /// For a read that has an answer to fall back on, and must not hold everything up while the file is locked.
    func withoutWaiting<Result>(_ body: () throws -> Result) rethrows -> Result {
        sqlite3_busy_timeout(handle, 0)
        defer { sqlite3_busy_timeout(handle, Self.patienceInMilliseconds) }
        return try body()
    }

    private func check(_ status: Int32) throws(Failure) {
        guard status != SQLITE_OK else { return }
        throw Failure(message: String(cString: sqlite3_errmsg(handle)))
    }
}
