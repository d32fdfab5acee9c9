import EarshotProtocol
import EarshotSystem

/// Reads a selection from the disk into batches of records. Its calls block.
///
/// Unchecked because a transfer uses it from one task, one call at a time.
final class BatchMaker: @unchecked Sendable {
    private struct Reading {
        let index: Int
        let file: OpenFile
        var offset: Int64
    }

    private let selection: FileSelection
    private let resumeAt: Int64
    private var nextIndex = 0
    private var position: Int64 = 0
    private var folders: [(index: Int32, folder: Result<OpenFolder, FileError>)] = []
    private var reading: Reading?
    private var hasEnded = false
    /// Files that could not be read as they were when selected.
    private(set) var abandoned: [(index: Int, reason: String)] = []

    init(_ selection: FileSelection, resumeAt: Int64) {
        self.selection = selection
        self.resumeAt = resumeAt
    }

    /// Nil after the last.
    func next() -> [UInt8]? {
        guard !hasEnded else { return nil }
        var batch: [UInt8] = []
        batch.reserveCapacity(Int(min(Int64(Limits.batch), selection.offer.byteCount)) + (8 << 10))
        while batch.count < Limits.batch, !hasEnded {
            let entry = selection.entries.indices.contains(nextIndex) ? selection.entries[nextIndex] : nil
            if let current = reading.take() {
                read(current, into: &batch)
            } else if folders.last?.index != entry?.parent {
                folders.removeLast()
                TransferRecord.endOfFolder.encode(into: &batch)
            } else if let entry {
                begin(entry, into: &batch)
                nextIndex += 1
            } else {
                TransferRecord.end(skipped: selection.skipped.count).encode(into: &batch)
                hasEnded = true
            }
        }
        return batch
    }

    private func begin(_ entry: FileSelection.Entry, into batch: inout [UInt8]) {
        let (attributes, size) = (FileAttributes(entry.status), entry.status.size)
        switch entry.status.kind {
        case .folder:
            TransferRecord.folder(entry.name, attributes).encode(into: &batch)
            folders.append(
                (
                    Int32(nextIndex),
                    Result { () throws(FileError) in
                        try open(entry) { folder, name throws(FileError) in try folder.folder(name) }
                    }
                ))
        case .link, .special:
            TransferRecord.link(entry.name, attributes, target: entry.extra).encode(into: &batch)
        case .file:
            TransferRecord.file(entry.name, attributes, size: size).encode(into: &batch)
            let kept = TransferAudit.bytesKept(of: size, startingAt: position, resumeAt: resumeAt)
            position += size
            guard kept < size || size == 0 else { return }
            do {
                reading = Reading(
                    index: nextIndex, file: try open(entry) { folder, name throws(FileError) in try folder.file(name) },
                    offset: kept)
            } catch {
                abandon(nextIndex, error.description, in: &batch)
            }
        }
    }

    private func open<Opened>(
        _ entry: FileSelection.Entry, with opener: (OpenFolder, [UInt8]) throws(FileError) -> Opened
    ) throws(FileError) -> Opened {
        guard let folder = folders.last?.folder else { return try opener(OpenFolder(path: "/"), entry.extra) }
        return try opener(folder.get(), entry.name.bytes)
    }

    /// The file is looked at again after each read, so that no byte of a newer version is ever sent.
    private func read(_ current: Reading, into batch: inout [UInt8]) {
        let expected = selection.entries[current.index].status
        let count = Int(min(expected.size - current.offset, Int64(Limits.batch - batch.count)))
        let start = batch.count
        if count > 0 { TransferRecord.encodeDataHeader(size: count, into: &batch) }
        var reason = "it changed while it was being sent"
        do {
            // Some files, as in /proc, claim to be empty and are not.
            if try current.file.read(max(1, count), at: current.offset, appendingTo: &batch) == count,
                try current.file.status() == expected
            {
                let offset = current.offset + Int64(count)
                if offset < expected.size {
                    reading = Reading(index: current.index, file: current.file, offset: offset)
                }
                return
            }
        } catch {
            reason = error.description
        }
        batch.removeLast(batch.count - start)
        abandon(current.index, reason, in: &batch)
    }

    private func abandon(_ index: Int, _ reason: String, in batch: inout [UInt8]) {
        TransferRecord.abandon.encode(into: &batch)
        abandoned.append((index, reason))
    }
}
