import EarshotFoundation
import EarshotProtocol
import EarshotSystem

/// Where files lie until all of them are whole: a hidden, locked folder in their destination. Its calls block.
///
/// Nothing in it is trusted. What an earlier try has left counts only once its sender has vouched for it.
package final class Staging {
    package struct LaterFormat: Error {
        package let format: Int
    }

    private struct Journal: Codable {
        static let name = Array("journal".utf8)
        static let latestFormat = 2

        var format = latestFormat
    }

    private static let partialPrefix = Array(".earshot-partial-".utf8)
    private static let temporaryPrefix = Array(".earshot-upload-".utf8)
    private static let probeName = Array("probe".utf8)
    static let planName = Array("plan".utf8)

    let folder: OpenFolder
    package let destination: OpenFolder
    /// Whether the disk keeps Linux's promises. If not, each file is synced by itself.
    let isNative: Bool
    private let name: [UInt8]
    private var earlySync: EarlySync?
    private var isDiscarded = false

    /// The permission bits that a new file gets to keep here, after the umask.
    private(set) lazy var allowedPermissions = Self.probe(in: folder)?.permissions ?? 0o700

    /// For a transfer that may go on later. Nil if another transfer or another user has it.
    package convenience init?(resumable id: String, in destination: OpenFolder) throws {
        try self.init(name: Self.partialPrefix + id.utf8, in: destination)
        let journal = try? folder.file(Journal.name).contents(limit: 4096)
        let format = journal.flatMap { try? JSONDecoder().decode(Journal.self, from: Data($0)).format }
        if let format, format > Journal.latestFormat { throw LaterFormat(format: format) }
        guard format != Journal.latestFormat else {
            touch()
            return
        }
        do {
            try folder.remove(Journal.name)
            let file = try folder.makeFile(Journal.name, permissions: 0o600)
            try file.write(Array(try JSONEncoder().encode(Journal()))[...], at: 0)
            try file.close()
        } catch {
            giveUp(keepingData: true)
            throw error
        }
    }

    /// For files that are of no use once their process has ended.
    package convenience init?(temporary id: String, in destination: OpenFolder) throws {
        try self.init(name: Self.temporaryPrefix + id.utf8, in: destination)
    }

    private init?(name: [UInt8], in destination: OpenFolder) throws {
        (self.name, self.destination, isNative) = (name, destination, destination.isOnNativeFileSystem)
        do { try destination.makeFolder(name, permissions: 0o700) } catch {
            guard error.alreadyExists else { throw error }
            // In a shared folder, another user could have prepared it. Some mounts show all that we make as another's.
            let found = try destination.status(of: name)
            guard found.kind == .folder,
                found.isOurs || found.owner == (try? destination.folder(name)).flatMap(Self.probe)?.owner
            else { return nil }
        }
        folder = try destination.folder(name)
        guard folder.tryLock() else { return nil }
    }

    /// What a file looks like that we have just made.
    private static func probe(in folder: OpenFolder) -> FileStatus? {
        try? folder.remove(probeName)
        guard let file = try? folder.makeFile(probeName, permissions: 0o777), (try? file.close()) != nil else {
            return nil
        }
        defer { try? folder.remove(probeName) }
        return try? folder.status(of: probeName)
    }

    package var folderName: String { String(decoding: name, as: UTF8.self) }

    /// What earlier tries have left of the top-level entries.
    func leftOvers() throws(FileError) -> [[UInt8]] {
        try folder.names().filter { $0 != Journal.name && $0 != Self.planName }
    }

    /// Whether a name is one that only such a folder has.
    static func isOurs(_ name: [UInt8]) -> Bool {
        [partialPrefix, temporaryPrefix].contains { name.count == $0.count + 32 && name.starts(with: $0) }
    }

    /// Also where letter case is ignored.
    static func couldPassForOurs(_ name: FileName) -> Bool {
        name.bytes.first == UInt8(ascii: ".") && isOurs(name.bytes.map { $0 | 0x20 })
    }

    /// A sender must not be able to plant what would later pass for ours.
    static func harmless(_ name: FileName) -> FileName {
        let folded = name.bytes.map { $0 | 0x20 }
        let isLikeOurs = folded.starts(with: partialPrefix) || folded.starts(with: temporaryPrefix)
        return isLikeOurs ? FileName(name.bytes.dropFirst()) ?? name : name
    }

    // MARK: Syncing

    /// Lets the disk start on many small files, while more are being made. One such sync runs at a time.
    func beginSync() throws {
        guard isNative else { return }
        try syncing { if try earlySync?.hasEnded() ?? true { earlySync = try? EarlySync(of: name, in: destination) } }
    }

    func syncAll() throws {
        earlySync = nil
        try syncing { try folder.syncFileSystem() }
    }

    /// A write that failed on its way to the disk is reported only once, and its bytes still read back right from the
    /// cache. So no later try may use anything that it may have been part of.
    func syncing(_ sync: () throws -> Void) throws {
        do { try sync() } catch {
            discard()
            throw error
        }
    }

    // MARK: Ending

    /// After a failure. The data is kept only if there is any.
    package func giveUp(keepingData: Bool) {
        // A later try would not hear of a failure that an early sync has met.
        if keepingData, earlySync != nil { try? syncAll() }
        if keepingData, (try? folder.names().contains { $0 != Journal.name }) != false { touch() } else { discard() }
        folder.unlock()
    }

    /// Only once: after that, the name may be another transfer's.
    package func discard() { if !exchange(&isDiscarded, with: true) { try? destination.remove(name) } }

    private func touch() {
        let now = FileStatus.Time(seconds: Int64(Date().timeIntervalSince1970), nanoseconds: 0)
        try? folder.file(Journal.name).setModified(now)
    }

    /// Removes what no transfer has touched for a week and, if asked, temporary folders whose process has gone.
    package static func removeAbandoned(in destination: OpenFolder, includingTemporary: Bool) {
        let oldest = Int64(Date().timeIntervalSince1970) - Timing.abandonedTransfer.components.seconds
        for name in (try? destination.names()) ?? [] where isOurs(name) {
            guard let folder = try? destination.folder(name),
                let status = (try? folder.status(of: Journal.name)) ?? (try? folder.status()),
                (includingTemporary && name.starts(with: temporaryPrefix)) || status.modified.seconds < oldest,
                folder.tryLock()
            else { continue }
            try? destination.remove(name)
        }
    }
}
