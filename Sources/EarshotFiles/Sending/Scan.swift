import EarshotFoundation
import EarshotPlatform
import EarshotProtocol
import EarshotSystem
import Synchronization

/// Looks through files and folders, once, to make a ``Listing``. Its calls block.
///
/// Unchecked because one thread runs it, and others touch only the atomic flag.
package final class Scan: @unchecked Sendable {
    /// A top-level entry.
    package struct Item {
        let name: FileName
        /// Absolute, and with no link in it.
        let realPath: [UInt8]
        /// What the user calls it.
        let label: [UInt8]

        package init(name: FileName, realPath: [UInt8], label: [UInt8]) {
            (self.name, self.realPath, self.label) = (name, realPath, label)
        }

        /// An entry under this folder. What is still arriving there is nobody's file yet.
        package func descending(_ path: [FileName], label: [UInt8]) throws -> Item {
            guard !path.contains(where: { Staging.isOurs($0.bytes) }) else { throw Problem.notAFile(label) }
            return Item(
                name: path.last ?? name, realPath: realPath + path.flatMap { [UInt8(ascii: "/")] + $0.bytes },
                label: label)
        }
    }

    package enum Problem: Error {
        case unreadable([UInt8], FileError)
        case notAFile([UInt8])
        /// It is a link, or lies behind one.
        case link([UInt8])
        case privateKey([UInt8])
        case tooDeep
        case tooLarge
    }

    /// Files that were written to in the last day are read as they are listed, newest first, up to this many and this
    /// much. That costs a few hundredths of a second at most.
    private static let mostRecent = (files: 256, bytes: Int64(64 << 20), seconds: Int64(24 * 3600))

    package let isCancelled = Atomic(false)
    private let cryptography: any Cryptography
    private let folders = SourceFolders()
    private var entries: [Listing.Entry] = []
    private var skipped: [Skip] = []
    private var byteCount: Int64 = 0
    private var fileCount = 0
    /// Folded into a digest whenever it has grown.
    private var version: [UInt8] = []

    package init(cryptography: any Cryptography) { self.cryptography = cryptography }

    package func run(_ items: [Item], sparing keys: KeyGuard) throws -> Listing {
        for item in items {
            do { try add(item, sparing: keys) } catch let error as FileError {
                throw error.isNoFolder ? Problem.link(item.label) : Problem.unreadable(item.label, error)
            }
        }
        var offer = TransferOffer(
            source: cryptography.sha256(items.flatMap { $0.realPath + [0] }), version: cryptography.sha256(version),
            names: items.prefix(Limits.namesOffered).map(\.name), itemCount: items.count, fileCount: fileCount,
            entryCount: entries.count, byteCount: byteCount)
        offer.canCompare = true
        return Listing(entries: entries, offer: offer, skipped: skipped, checksums: checksumsOfRecentFiles())
    }

    private func add(_ item: Item, sparing keys: KeyGuard) throws {
        let (folder, location) = try folders.location(of: item.realPath)
        let status = try folder.status(of: location)
        guard status.kind != .link else { throw Problem.link(item.label) }
        guard status.kind == .file || status.kind == .folder else { throw Problem.notAFile(item.label) }
        guard try !keys.isKey(location, with: status, in: folder) else { throw Problem.privateKey(item.label) }
        // There an edit may leave no trace, so a receiver that goes by the version must not use what it has kept.
        if try !folder.file(location).isOnNativeFileSystem { version += cryptography.random(count: 16) }
        let entry = Listing.Entry(name: item.name, status: status, parent: nil, extra: item.realPath)
        try add(entry, at: location, in: folder, depth: 0, sparing: keys)
    }

    private func add(
        _ entry: Listing.Entry, at location: [UInt8], in folder: OpenFolder, depth: Int, sparing keys: KeyGuard
    ) throws {
        if isCancelled.load(ordering: .relaxed) { throw CancellationError() }
        guard entry.status.kind == .folder else {
            if entry.status.kind == .file { try folder.checkReadable(location) }
            return try record(entry)
        }
        guard depth < Limits.folderDepth else { throw Problem.tooDeep }
        let inner = try folder.folder(location)
        let names = try inner.names()
        let index = entries.count
        try record(entry)
        // What is still arriving there is nobody's file yet.
        for name in names where !Staging.isOurs(name) {
            do {
                if let reason = try addChild(name, of: index, in: inner, depth: depth + 1, sparing: keys) {
                    skip(name, in: index, reason)
                }
            } catch let error as FileError {
                skip(name, in: index, error.description)
            }
        }
    }

    /// Gives the reason if it cannot be sent.
    private func addChild(_ bytes: [UInt8], of parent: Int, in folder: OpenFolder, depth: Int, sparing keys: KeyGuard)
        throws -> String?
    {
        guard let name = FileName(bytes) else { return "its name is too long" }
        var entry = Listing.Entry(name: name, status: try folder.status(of: bytes), parent: parent)
        if entry.status.kind == .special { return "it is a device, a pipe or a socket" }
        if try keys.isKey(bytes, with: entry.status, in: folder) { return KeyGuard.reason }
        if entry.status.kind == .link {
            guard let target = LinkTarget(try folder.target(ofLink: bytes), depth: depth) else {
                return "it is a link that may lead out of the folder"
            }
            entry.extra = target.bytes
        }
        try add(entry, at: bytes, in: folder, depth: depth, sparing: keys)
        return nil
    }

    private func skip(_ name: [UInt8], in parent: Int, _ reason: String) {
        skipped.append(
            Skip(path: "\(entries.path(of: parent))/\(String(decoding: name, as: UTF8.self))", reason: reason))
    }

    private func record(_ entry: Listing.Entry) throws {
        let status = entry.status
        guard entries.count < Limits.entries, entry.size <= Limits.transferBytes - byteCount else {
            throw Problem.tooLarge
        }
        entries.append(entry)
        byteCount += entry.size
        version += entry.name.bytes
        version.append(0)
        version += entry.extra
        version.append(0)
        add(fact: Int64(entry.parent ?? -1))
        add(fact: status.kind == .folder ? -1 : entry.size)
        if status.kind == .file {
            fileCount += 1
            add(fact: Int64(truncatingIfNeeded: status.inode))
            add(status.modified)
            add(status.changed)
        }
        if version.count > Limits.batch { version = cryptography.sha256(version) }
    }

    private func add(fact: Int64) { version.put(UInt64(bitPattern: fact)) }

    private func add(_ time: FileStatus.Time) {
        add(fact: time.seconds)
        add(fact: Int64(time.nanoseconds))
    }

    /// One that is open for writing, or has grown already, is read whatever its size.
    private func checksumsOfRecentFiles() -> [Int: UInt128] {
        let (now, checksum) = (Int64(Date().timeIntervalSince1970), cryptography.makeChecksum())
        let recent = entries.indices.filter {
            entries[$0].size > 0 && entries[$0].status.modified.seconds > now - Self.mostRecent.seconds
        }
        let newest = recent.sorted { entries[$0].status.modified > entries[$1].status.modified }
        var (checksums, room) = ([Int: UInt128](), Self.mostRecent.bytes)
        for index in newest.prefix(Self.mostRecent.files) where !isCancelled.load(ordering: .relaxed) {
            let entry = entries[index]
            guard let file = try? folders.file(index, of: entries) else { continue }
            if entry.size <= room {
                room -= entry.size
            } else if file.hasWriters != true, (try? file.status().size) == entry.size {
                continue
            }
            checksums[index] = try? file.checksum(ofFirst: entry.size, using: checksum)
        }
        return checksums
    }
}
