import EarshotProtocol
import EarshotSystem

/// Writes a sender's batches into their staging folder. Its calls block.
///
/// Unchecked because a transfer uses it from one task, one call at a time.
final class BatchStorer: @unchecked Sendable {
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

    private struct Level {
        /// Nil when this file system would not have it.
        let folder: OpenFolder?
        let name: FileName
        let attributes: FileAttributes
        var leftOver: Set<[UInt8]>
    }

    /// Up to this many entries are synced one by one. More are synced at once, with the whole file system.
    private static let syncedSingly = 16
    /// Each sync writes the folders again, so fewer files would not be worth one.
    private static let entriesForEarlySync = 1000
    /// A sender can make any number of entries fail, so not all are listed.
    private static let skippedListed = 10_000

    private let staging: Staging
    private let syncsSingly: Bool
    private var audit: TransferAudit
    private var folders: [Level] = []
    private var leftOverItems: Set<[UInt8]>
    /// An empty file is whole at once, and may still be abandoned by the next record.
    private var lastEmptyFile: Writing?
    private var isCheckpointHeld = false
    private var writing: Writing?
    private var items: [(number: Int, name: FileName, isFolder: Bool)] = []
    private var itemsSeen = 0
    private var replies: [TransferReply] = []
    private var lastSync: Duration
    private var entriesAtEarlySync = 0
    private var result: TransferResult
    let resumeAt: Int64

    var hasEnded: Bool { audit.hasEnded }
    var position: Int64 { max(audit.position, resumeAt) }
    var acceptance: TransferReply { .accepted(position: resumeAt, hadOtherVersion: result.startedOver) }

    init(_ offer: TransferOffer, staging: Staging, now: Duration) throws {
        self.staging = staging
        leftOverItems = Set(try staging.folder.names())
        resumeAt = staging.position
        syncsSingly = offer.entryCount <= Self.syncedSingly && resumeAt == 0
        audit = TransferAudit(offer: offer, resumeAt: resumeAt)
        lastSync = now
        result = TransferResult(
            fileCount: offer.fileCount, byteCount: offer.byteCount, resumedByteCount: resumeAt,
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
        if !isCheckpointHeld, audit.position > staging.position { try staging.checkpoint(at: audit.position) }
        if now - lastSync >= Timing.durableCheckpoint {
            try staging.sync()
            lastSync = now
        } else if audit.entries - entriesAtEarlySync >= Self.entriesForEarlySync, !hasEnded {
            try staging.beginSync()
            entriesAtEarlySync = audit.entries
        }
        return exchange(&replies, with: []) + [.progress(position: position)]
    }

    func publish(in path: String) throws -> TransferResult {
        if !syncsSingly { try staging.sync() }
        result.paths = try staging.publish(items).map { path + (path.hasSuffix("/") ? "" : "/") + $0.text }
        return result
    }

    /// After a failure, keeps the data only if another try could use it.
    func giveUp(keepingData: Bool) {
        if !keepingData || staging.position == 0 { staging.discard() } else { staging.endEarlySync() }
        staging.folder.unlock()
    }

    private func apply(_ record: TransferRecord) throws {
        let emptyFile = lastEmptyFile.take()
        switch record {
        case .folder(let name, let attributes):
            try enter(name, attributes)
        case .endOfFolder:
            let level = folders.removeLast()
            if let inner = level.folder { try complete(inner, level.attributes) }
        case .file(let name, let attributes, let size):
            try begin(Writing(name: name, location: place(name, isFolder: false), attributes: attributes, size: size))
        case .data(let bytes):
            guard let writing else { return }
            let offset = writing.size - audit.remaining - Int64(bytes.count)
            try writing.file?.write(bytes, at: offset)
            if writing.size > Limits.batch { writing.file?.beginSync(of: bytes.count, at: offset) }
            try completeIfWhole()
        case .abandon:
            guard let abandoned = writing.take() ?? emptyFile, abandoned.file != nil else { return }
            // A later try would take all before the checkpoint for stored, so it stays before this file.
            isCheckpointHeld = true
            try staging.checkpoint(at: min(staging.position, audit.position - abandoned.size))
            try folder?.remove(abandoned.location)
            skip(abandoned.name, fileSize: abandoned.size, "it changed, or the sender could not read it")
        case .link(let name, let attributes, let target):
            if takeLeftOver(name.bytes) { try folder?.remove(name.bytes) }
            try make(name, fileSize: nil) { try $0.makeLink(name.bytes, to: target, modified: attributes.modified) }
        case .end(let skipped):
            result.skippedCount += skipped
        }
    }

    /// Nil inside a folder that this file system would not have.
    private var folder: OpenFolder? { folders.isEmpty ? staging.folder : folders.last?.folder }

    /// Whether an earlier try left exactly this name. Asking the file system would not do: it may ignore case.
    private func takeLeftOver(_ location: [UInt8]) -> Bool {
        (folders.isEmpty ? leftOverItems.remove(location) : folders[folders.count - 1].leftOver.remove(location)) != nil
    }

    /// Nil, with the entry reported, if the file system will not have it.
    @discardableResult
    private func make<Made>(_ name: FileName, fileSize: Int64?, _ body: (OpenFolder) throws -> Made) throws -> Made? {
        var reason = "its folder could not be made"
        do {
            if let folder { return try body(folder) }
        } catch let error as FileError where error.isRefusedEntry {
            reason = error.description
        }
        replies.append(.skipped(entry: audit.entries - 1, reason: reason))
        skip(name, fileSize: fileSize, reason)
        return nil
    }

    private func enter(_ name: FileName, _ attributes: FileAttributes) throws {
        let location = place(name, isFolder: true)
        let isLeftOver = takeLeftOver(location)
        let inner = try make(name, fileSize: nil) { folder in
            if !isLeftOver { try folder.makeFolder(location, permissions: attributes.permissions | 0o700) }
            return try folder.folder(location)
        }
        folders.append(
            Level(
                folder: inner, name: name, attributes: attributes,
                leftOver: Set(isLeftOver ? try inner?.names() ?? [] : [])))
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
        let isLeftOver = takeLeftOver(new.location)
        if kept > 0, isLeftOver, let folder {
            let status = try folder.status(of: new.location)
            guard status.kind == .file, status.size >= kept else { throw PartialDataIsDamaged() }
            if status.size == new.size, kept == new.size { return }
            new.file = try folder.file(new.location, writing: true)
            try new.file?.truncate(to: kept)
        } else {
            // An earlier try may have got further than its journal.
            if isLeftOver { try folder?.remove(new.location) }
            new.file = try make(new.name, fileSize: new.size) { [new] in
                try $0.makeFile(new.location, permissions: new.attributes.permissions | 0o600)
            }
            // It was not refused the last time either, so it should be there.
            if kept > 0, new.file != nil { throw PartialDataIsDamaged() }
        }
        writing = new
        if new.size == 0 { lastEmptyFile = new }
        try completeIfWhole()
    }

    private func completeIfWhole() throws {
        guard audit.remaining == 0, let whole = writing.take(), let file = whole.file else { return }
        try complete(file, whole.attributes)
    }

    private func complete(_ entry: OpenFile, _ attributes: FileAttributes) throws {
        // Some file systems keep no times, or let only their owner set them. The contents matter more.
        try? entry.setModified(attributes.modified)
        if syncsSingly { try staging.syncing { try entry.sync() } }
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
