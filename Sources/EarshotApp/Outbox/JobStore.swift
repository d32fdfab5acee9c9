import Earshot
import EarshotFoundation

/// The outbox on the disk: its jobs, and the copies of files that were dropped on the page.
final class JobStore {
    private static let migrations = [
        "CREATE TABLE jobs (place INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, job TEXT NOT NULL)"
    ]

    let copies: String
    private let path: String
    private let database: Database

    init(home: String) throws {
        let path = "\(home)/outbox.sqlite"
        (self.path, copies) = (path, "\(home)/outbox")
        do { database = try Database(path: path, migrations: Self.migrations) } catch {
            throw Self.failure("open", path, error)
        }
    }

    /// Oldest first.
    func jobs() throws -> [Job] {
        try attempt("read") {
            try database.rows("SELECT job FROM jobs ORDER BY place") { $0.text(0) }
                .map { try JSONDecoder().decode(Job.self, from: Data($0.utf8)) }
        }
    }

    /// As ``jobs()``, and removes the copies that belong to none of them.
    func load() throws -> [Job] {
        let jobs = try jobs()
        for name in Set((try? FileManager.default.contentsOfDirectory(atPath: copies)) ?? []).subtracting(
            jobs.compactMap(\.copy))
        {
            removeCopy(name)
        }
        return jobs
    }

    func save(_ job: Job) throws {
        try attempt("write") {
            try database.run(
                "INSERT INTO jobs (id, job) VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET job = ?2", .text(job.id),
                .text(String(decoding: try JSONEncoder().encode(job), as: UTF8.self)))
        }
    }

    func remove(_ job: Job) throws {
        try attempt("write") { try database.run("DELETE FROM jobs WHERE id = ?", .text(job.id)) }
        if let copy = job.copy { removeCopy(copy) }
    }

    private func removeCopy(_ name: String) { try? FileManager.default.removeItem(atPath: "\(copies)/\(name)") }

    private func attempt<Result>(_ action: String, _ body: () throws -> Result) throws -> Result {
        do { return try body() } catch { throw Self.failure(action, path, error) }
    }

    private static func failure(_ action: String, _ path: String, _ error: any Error) -> AppError {
        let cause = (error as? Database.Failure)?.message ?? "it is damaged; move it away to start with an empty one"
        return AppError("storage", "Cannot \(action) the outbox \(path): \(cause).".escapedForDisplay)
    }
}

/// Reads what a home folder's outbox holds, with no node. It blocks.
public func storedJobs(in home: String) throws -> [Job] {
    FileManager.default.fileExists(atPath: "\(home)/outbox.sqlite") ? try JobStore(home: home).jobs() : []
}

/// Cancels a job while no service runs. It blocks.
public func cancelStoredJob(_ job: Job, in home: String) throws {
    try JobStore(home: home).remove(job)
    let history = try History(folder: home)
    guard var entry = try? history.entry(job.entry), !entry.status.isFinal else { return }
    (entry.status, entry.problem) = (.cancelled, nil)
    history.update(entry)
}
