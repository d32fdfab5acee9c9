import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// Makes the batches of one round of a transfer, from the disk. Its calls block.
///
/// The types that conform are unchecked `Sendable`, because a transfer uses each from one task, one call at a time.
package protocol BatchMaker: AnyObject, Sendable {
    /// True once ``next()`` has given the last batch.
    var hasEnded: Bool { get }
    /// The files that could not be read as they were listed, with the reasons.
    var abandoned: [Int: String] { get }

    /// It may be empty.
    func next() -> [UInt8]
}

/// Walks a listing depth first, with the data that the receiver does not have.
package final class Walker: BatchMaker, @unchecked Sendable {
    private let listing: Listing
    private let cryptography: any Cryptography
    private let checksum: any Checksum
    private let tellsOrigins: Bool
    /// No data before this position is sent. Nil sends none at all.
    private let resumeAt: Int64?
    private let sources = SourceFolders()
    private var untold: ArraySlice<Skip>
    private var nextIndex = 0
    private var position: Int64 = 0
    private var openFolders: [Int] = []
    private var reading: (file: SourceFile, kept: Int64)?
    package private(set) var hasEnded = false
    package private(set) var abandoned: [Int: String] = [:]

    package init(_ listing: Listing, method: TransferReply.Method, resumeAt: Int64, cryptography: any Cryptography) {
        self.listing = listing
        self.cryptography = cryptography
        self.resumeAt = method == .comparing ? nil : resumeAt
        tellsOrigins = method != .walk
        untold = listing.skipped.prefix(listing.tellsSkipped ? TransferAudit.mostLeftOut : 0)
        checksum = cryptography.makeChecksum()
    }

    package func next() -> [UInt8] {
        var batch: [UInt8] = []
        batch.reserveCapacity(Int(min(Int64(Limits.batch), listing.offer.byteCount)) + (8 << 10))
        while batch.count < Limits.batch, !hasEnded {
            let hasNext = nextIndex < listing.entries.count
            if let (file, kept) = reading.take() {
                read(file, after: kept, into: &batch)
            } else if openFolders.last != (hasNext ? listing.entries[nextIndex].parent : nil) {
                openFolders.removeLast()
                TransferRecord.endOfFolder.encode(into: &batch)
            } else if hasNext {
                begin(listing.entries[nextIndex], into: &batch)
                nextIndex += 1
            } else if let skip = untold.popFirst() {
                TransferRecord.leftOut(path: skip.path, reason: skip.reason).encode(into: &batch)
            } else {
                TransferRecord.end(skipped: listing.skipped.count).encode(into: &batch)
                hasEnded = true
            }
        }
        return batch
    }

    private func begin(_ entry: Listing.Entry, into batch: inout [UInt8]) {
        if tellsOrigins, entry.parent == nil {
            let digest = cryptography.sha256(entry.extra + [0] + entry.name.bytes)
            TransferRecord.origin(digest.prefix(16).reduce(0) { $0 << 8 | UInt128($1) }).encode(into: &batch)
        }
        let attributes = FileAttributes(entry.status)
        switch entry.status.kind {
        case .folder:
            TransferRecord.folder(entry.name, attributes).encode(into: &batch)
            openFolders.append(nextIndex)
        case .link, .special:
            TransferRecord.link(entry.name, attributes, target: entry.extra).encode(into: &batch)
        case .file:
            TransferRecord.file(entry.name, attributes, size: entry.size).encode(into: &batch)
            guard let resumeAt else { return }
            let kept = TransferAudit.bytesKept(of: entry.size, startingAt: position, resumeAt: resumeAt)
            position += entry.size
            guard kept < entry.size || entry.size == 0 else { return }
            do {
                var file = try SourceFile(nextIndex, of: listing, in: sources, checksum: checksum)
                if kept > 0 { try file.requireAsListed(in: listing) }
                reading = (file, kept)
            } catch {
                abandon(nextIndex, error, in: &batch)
            }
        }
    }

    /// The last bytes go only once the file is known to be good, since a whole file cannot be abandoned.
    private func read(_ current: SourceFile, after kept: Int64, into batch: inout [UInt8]) {
        var file = current
        let start = batch.count
        do throws(SourceFile.Trouble) {
            for block in (file.offset..<max(file.offset, kept)).blocks {
                var unsent: [UInt8] = []
                try file.read(block.count, appendingTo: &unsent)
            }
            // A small file is read in one call, which no write can come between.
            let count = Int(min(file.remaining, Int64(max(Limits.block, Limits.batch - batch.count))))
            if count > 0 { TransferRecord.encodeDataHeader(size: count, into: &batch) }
            try file.read(count, appendingTo: &batch)
            if file.remaining > 0 { reading = (file, 0) } else { _ = try file.finish() }
        } catch {
            batch.removeLast(batch.count - start)
            abandon(file.index, error, in: &batch)
        }
    }

    private func abandon(_ index: Int, _ trouble: SourceFile.Trouble, in batch: inout [UInt8]) {
        TransferRecord.abandon.encode(into: &batch)
        abandoned[index] = trouble.reason
    }
}
