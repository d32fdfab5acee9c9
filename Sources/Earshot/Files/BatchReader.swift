import EarshotLinux
import EarshotProtocol

/// Writes a sender's batches into their staging folder. Its calls block.
///
/// Unchecked because a transfer uses it from one task, one call at a time.
final class BatchReader: @unchecked Sendable {
    /// What an earlier try left is not as its journal says.
    struct PartialDataIsDamaged: Error {}

    private struct Writing {
        let name: FileName
        let location: [UInt8]
        let attributes: FileAttributes
        let size: Int64
        /// Nil when this file system would not have it.
        var file: OpenFile?
    }

    /// Up to this many entries are synced one by one. More are synced at once, with the whole file system.
    private static let syncedSingly = 16
    /// A sender can make any number of entries fail, so not all are listed.
    private static let skippedListed = 10_000

    private let staging: Staging
    private let syncsSingly: Bool
    private var audit: TransferAudit
    private var folders: [(folder: OpenFolder, name: FileName, attributes: FileAttributes)] = []
    private var writing: Writing?
    private var items: [(number: Int, name: FileName, isFolder: Bool)] = []
    private var itemsSeen = 0
    private var replies: [TransferReply] = []
    private var lastSync: Duration
    private var result: TransferResult
    let resumeAt: Int64

    var hasEnded: Bool { audit.hasEnded }
    var position: Int64 { max(audit.position, resumeAt) }
    var acceptance: TransferReply { .accepted(position: resumeAt, hadOtherVersion: result.startedOver) }

    init(_ offer: TransferOffer, staging: Staging, now: Duration) {
        self.staging = staging
        resumeAt = staging.position
        syncsSingly = offer.entryCount <= Self.syncedSingly && resumeAt == 0
        audit = TransferAudit(offer: offer, resumeAt: resumeAt)
        lastSync = now
        result = TransferResult(
            fileCount: offer.fileCount, byteCount: offer.byteCount, resumedBytes: resumeAt,
            startedOver: staging.hadOtherVersion)
    }

    /// Gives what to tell the sender.
    func apply(_ batch: [UInt8], now: Duration) throws -> [TransferReply] {
        var rest = batch[...]
        while !rest.isEmpty {
            let record = try TransferRecord(from: &rest)
            try audit.check(record)
            try apply(record)
        }
        // A later try would take everything before the checkpoint for stored, so it never passes what was skipped.
        if result.skippedCount == 0, audit.position > staging.position, !hasEnded {
            let isSyncDue = now - lastSync >= Timing.durableCheckpoint
            try staging.checkpoint(at: audit.position, syncing: isSyncDue)
            if isSyncDue { lastSync = now }
        }
        return exchange(&replies, with: []) + [.progress(position: position)]
    }

    func publish(in path: String) throws -> TransferResult {
        if !syncsSingly { try staging.folder.syncFileSystem() }
        result.paths = try staging.publish(items).map { path + (path.hasSuffix("/") ? "" : "/") + $0.text }
        return result
    }

    /// After a failure, keeps the data only if another try could use it.
    func giveUp(keepingData: Bool) {
        if !keepingData || staging.position == 0 { staging.discard() }
    }

    private var folder: OpenFolder { folders.last?.folder ?? staging.folder }

    private func apply(_ record: TransferRecord) throws {
        switch record {
        case .folder(let name, let attributes):
            let location = place(name, isFolder: true)
            do { try folder.makeFolder(location, permissions: attributes.permissions | 0o700) } catch {
                guard error.alreadyExists, resumeAt > 0 else { throw error }
            }
            folders.append((try folder.folder(location), name, attributes))
        case .endOfFolder:
            let (inner, _, attributes) = folders.removeLast()
            try complete(inner, attributes)
        case .file(let name, let attributes, let size):
            try begin(Writing(name: name, location: place(name, isFolder: false), attributes: attributes, size: size))
        case .data(let bytes):
            guard let writing else { return }
            let offset = writing.size - audit.remaining - Int64(bytes.count)
            try writing.file?.write(bytes, at: offset)
            if writing.size > Limits.batch { writing.file?.beginSync(of: bytes.count, at: offset) }
            try completeIfWhole()
        case .abandon:
            guard let abandoned = writing.take(), abandoned.file != nil else { return }
            try staging.checkpoint(at: min(staging.position, audit.position - abandoned.size), syncing: false)
            try folder.remove(abandoned.location)
            skip(abandoned.name, fileSize: abandoned.size, "it changed, or the sender could not read it")
        case .link(let name, let attributes, let target):
            if resumeAt > 0 { try folder.remove(name.bytes) }
            do { try folder.makeLink(name.bytes, to: target, modified: attributes.modified) } catch {
                guard error.isRefusedEntry else { throw error }
                refuse(name, fileSize: nil, error)
            }
        case .end(let skipped):
            result.skippedCount += skipped
        }
    }

    private func place(_ name: FileName, isFolder: Bool) -> [UInt8] {
        guard folders.isEmpty else { return name.bytes }
        itemsSeen += 1
        items.append((itemsSeen, name, isFolder))
        return Staging.name(ofItem: itemsSeen)
    }

    private func begin(_ new: Writing) throws {
        var new = new
        let kept = new.size - audit.remaining
        if kept > 0 {
            guard let status = try? folder.status(of: new.location), status.kind == .file, status.size >= kept else {
                throw PartialDataIsDamaged()
            }
            if status.size == new.size, kept == new.size { return }
            new.file = try folder.file(new.location, writing: true)
            try new.file?.truncate(to: kept)
        } else {
            // An earlier try may have got further than its journal.
            if resumeAt > 0 { try folder.remove(new.location) }
            do { new.file = try folder.makeFile(new.location, permissions: new.attributes.permissions | 0o600) } catch {
                guard error.isRefusedEntry else { throw error }
                refuse(new.name, fileSize: new.size, error)
            }
        }
        writing = new
        try completeIfWhole()
    }

    private func completeIfWhole() throws {
        guard audit.remaining == 0, let whole = writing.take(), let file = whole.file else { return }
        try complete(file, whole.attributes)
    }

    private func complete(_ entry: OpenFile, _ attributes: FileAttributes) throws {
        // Some file systems keep no times, or let only their owner set them. The contents matter more.
        try? entry.setModified(attributes.modified)
        if syncsSingly { try entry.sync() }
    }

    private func refuse(_ name: FileName, fileSize: Int64?, _ error: FileError) {
        replies.append(.skipped(entry: audit.entries - 1, reason: error.description))
        skip(name, fileSize: fileSize, error.description)
    }

    private func skip(_ name: FileName, fileSize: Int64?, _ reason: String) {
        if folders.isEmpty { items.removeLast() }
        if let fileSize { (result.fileCount, result.byteCount) = (result.fileCount - 1, result.byteCount - fileSize) }
        result.skippedCount += 1
        guard result.skipped.count < Self.skippedListed else { return }
        let path = (folders.map(\.name) + [name]).map(\.text).joined(separator: "/")
        result.skipped.append(SkippedFile(path: path.prefix(utf8Count: 4096), reason: reason))
    }
}
