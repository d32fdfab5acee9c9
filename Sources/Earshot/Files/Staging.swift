import EarshotProtocol
import EarshotSystem
import FoundationEssentials

/// Where a transfer lies until it is whole: a hidden folder in its destination, with a journal. Its calls block.
///
/// Top-level entries lie there under their numbers, so nothing bears its final name before it is moved out.
final class Staging {
    private static let prefix = Array(".earshot-partial-".utf8)
    private static let journalName = Array("journal".utf8)

    let folder: OpenFolder
    let hadOtherVersion: Bool
    private let destination: OpenFolder
    private let name: [UInt8]
    private let journalFile: OpenFile
    private var journal: Journal
    private var earlySync: EarlySync?

    var position: Int64 { journal.written }

    /// Nil if another transfer or another user has it.
    init?(id: String, offer: TransferOffer, in destination: OpenFolder) throws {
        self.destination = destination
        name = Self.prefix + id.utf8
        var isNew = true
        do { try destination.makeFolder(name, permissions: 0o700) } catch {
            guard error.alreadyExists else { throw error }
            isNew = false
        }
        // In a shared folder, another user could have prepared it.
        guard try isNew || destination.status(of: name).isOurs else { return nil }
        folder = try destination.folder(name)
        guard folder.tryLock() else { return nil }
        do {
            journalFile = try folder.file(Self.journalName, writing: true)
        } catch {
            guard error.isMissing else { throw error }
            journalFile = try folder.makeFile(Self.journalName, permissions: 0o600)
        }
        var bytes: [UInt8] = []
        _ = try journalFile.read(Journal.size, at: 0, appendingTo: &bytes)
        let old = try Journal(decoding: bytes)
        journal = Journal(
            version: offer.version.hex, boot: bootID.map { String(decoding: $0.prefix(36), as: UTF8.self) })
        hadOtherVersion = old.map { [version = journal.version] in $0.version != version && $0.written > 0 } ?? false
        if let old { journal.carryOn(from: old, byteCount: offer.byteCount) }
        try save()
        guard journal.written == 0 else { return }
        // The old journal must not outlive its data.
        if old?.synced ?? 0 > 0 { try journalFile.sync() }
        for entry in try folder.names() where entry != Self.journalName { try folder.remove(entry) }
    }

    static func name(ofItem number: Int) -> [UInt8] { Array(String(number).utf8) }

    func checkpoint(at position: Int64) throws {
        journal.written = position
        journal.synced = min(journal.synced, position)
        try save()
    }

    /// Puts everything on the disk, and with that the data up to the checkpoint.
    func sync() throws {
        try syncing { try folder.syncFileSystem() }
        journal.synced = journal.written
        try save()
    }

    /// Lets the disk start on many small files, while more are being made. One such sync runs at a time.
    func beginSync() throws {
        try syncing { if try earlySync?.hasEnded() ?? true { earlySync = try? EarlySync(of: name, in: destination) } }
    }

    /// Before the data is left for a later try, which would not hear of a failure that an early sync has met.
    func endEarlySync() { if earlySync.take() != nil { try? sync() } }

    /// A write that failed on its way to the disk is reported only once, so no later try may trust what it covered.
    func syncing(_ sync: () throws -> Void) throws {
        do { try sync() } catch {
            if (try? checkpoint(at: journal.synced)) == nil { discard() }
            throw error
        }
    }

    /// Gives each item its name, or the first free numbered one, and gives those names. The data must be synced already.
    func publish(_ items: [(number: Int, name: FileName, isFolder: Bool)]) throws -> [FileName] {
        // If we die halfway, the next try starts over, and does not take a half-emptied folder for whole.
        let before = journal
        try checkpoint(at: 0)
        if before.synced > 0 { try journalFile.sync() }
        var names: [FileName] = []
        var nextNumbers: [FileName: Int] = [:]
        do {
            for item in items { names.append(try publish(item, nextNumbers: &nextNumbers)) }
            try destination.sync()
        } catch {
            // All or nothing: what has been moved comes back, and a later try goes on from there.
            for (item, name) in zip(items, names) {
                try destination.move(name.bytes, to: folder, as: Self.name(ofItem: item.number))
            }
            journal = before
            try save()
            throw error
        }
        discard()
        return names
    }

    private func publish(_ item: (number: Int, name: FileName, isFolder: Bool), nextNumbers: inout [FileName: Int])
        throws(FileError) -> FileName
    {
        var wanted = item.name
        // A sender must not be able to plant what would later pass for a transfer of ours.
        if wanted.bytes.map({ $0 | 0x20 }).starts(with: Self.prefix) {
            wanted = FileName(wanted.bytes.dropFirst()) ?? wanted
        }
        while true {
            let number = nextNumbers[wanted, default: 0]
            nextNumbers[wanted] = number + 1
            let name = number == 0 ? wanted : wanted.numbered(number, isFolder: item.isFolder)
            do {
                try folder.move(Self.name(ofItem: item.number), to: destination, as: name.bytes)
                return name
            } catch {
                if error.alreadyExists { continue }
                guard error.isRefusedEntry, wanted.portable != wanted else { throw error }
                wanted = wanted.portable
            }
        }
    }

    func discard() { try? destination.remove(name) }

    /// Removes what no transfer has touched for a week.
    static func removeAbandoned(in destination: OpenFolder) {
        let oldest = Int64(Date().timeIntervalSince1970) - Timing.abandonedTransfer.components.seconds
        for name in (try? destination.names()) ?? [] where name.starts(with: prefix) {
            guard let folder = try? destination.folder(name),
                let status = (try? folder.status(of: journalName)) ?? (try? folder.status()),
                status.modified.seconds < oldest, folder.tryLock()
            else { continue }
            try? destination.remove(name)
        }
    }

    private func save() throws { try journalFile.write(journal.encoded()[...], at: 0) }
}
