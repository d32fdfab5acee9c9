import EarshotPlatform
import EarshotProtocol
import EarshotSystem
import Synchronization

/// Files and folders as they were when they were looked through, ready to be sent to any number of members.
public struct FileSelection: Sendable {
    struct Entry {
        let name: FileName
        let status: FileStatus
        /// The index of its folder; nil at the top.
        let parent: Int32?
        /// A link's target, or the real path of a top-level entry.
        var extra: [UInt8] = []
    }

    /// Depth first.
    let entries: [Entry]
    let offer: TransferOffer
    /// What cannot be sent: special and unreadable files, private keys of Earshot's, and links that lead out of their folder.
    public let skipped: [SkippedFile]

    /// What the receiver is shown.
    public var summary: FileSummary { FileSummary(offer) }

    func path(of index: Int) -> String {
        Self.path(of: entries[index].name.bytes, in: entries[index].parent, among: entries)
    }

    fileprivate static func path(of name: [UInt8], in parent: Int32?, among entries: [Entry]) -> String {
        let folders =
            parent.map { Array(sequence(first: entries[Int($0)]) { $0.parent.map { entries[Int($0)] } }) } ?? []
        return (folders.reversed().map(\.name.text) + [String(decoding: name, as: UTF8.self)]).joined(separator: "/")
    }
}

extension Node {
    /// Looks through files and folders. It leaves out every identity file, of this node or another.
    ///
    /// A path that is itself a symbolic link is followed. One inside a folder never is.
    /// It changes nothing, and cancelling stops it.
    /// - Throws: `storage` if one of the paths cannot be read; `notPermitted` if one is an identity file;
    ///   `tooLarge` beyond 10 million entries or 200 levels.
    public func selectFiles(_ paths: [String]) async throws -> FileSelection {
        try await selectFiles(bytePaths: paths.map { Array($0.utf8) })
    }

    /// As ``selectFiles(_:)``, for paths that may not be UTF-8.
    public func selectFiles(bytePaths paths: [[UInt8]]) async throws -> FileSelection {
        guard !paths.isEmpty else { throw EarshotError.invalid("Give at least one path.") }
        guard paths.count <= Limits.items else {
            throw EarshotError(.tooLarge, "Give at most \(Limits.items) paths, or their folder.")
        }
        let scan = Scan(cryptography: engine.platform.cryptography, home: engine.homeFolder)
        return try await withTaskCancellationHandler {
            try await engine.scheduler.runBlocking { try scan.run(paths) }
        } onCancel: {
            scan.isCancelled.store(true, ordering: .relaxed)
        }
    }
}

/// Unchecked because one thread runs it, and others touch only the atomic flag.
private final class Scan: @unchecked Sendable {
    let isCancelled = Atomic(false)
    private let cryptography: any Cryptography
    private let home: String?
    private lazy var keys = KeyGuard(home: home)
    private var entries: [FileSelection.Entry] = []
    private var skipped: [SkippedFile] = []
    private var byteCount: Int64 = 0
    private var fileCount = 0
    /// Folded into a digest whenever it has grown.
    private var version: [UInt8] = []

    init(cryptography: any Cryptography, home: String?) { (self.cryptography, self.home) = (cryptography, home) }

    func run(_ paths: [[UInt8]]) throws -> FileSelection {
        for path in paths {
            do {
                try addTopLevel(path)
            } catch let error as FileError {
                throw EarshotError(
                    .storage, "Cannot send \(String(decoding: path, as: UTF8.self).escapedForDisplay): \(error).",
                    cause: error)
            }
        }
        let items = entries.filter { $0.parent == nil }
        let offer = TransferOffer(
            source: cryptography.sha256(items.flatMap { $0.extra + [0] }), version: cryptography.sha256(version),
            names: items.prefix(Limits.namesOffered).map(\.name), itemCount: items.count, fileCount: fileCount,
            entryCount: entries.count, byteCount: byteCount)
        return FileSelection(entries: entries, offer: offer, skipped: skipped)
    }

    private func addTopLevel(_ path: [UInt8]) throws {
        let real = try OpenFolder.realPath(of: path)
        let lastComponent = { (bytes: [UInt8]) in bytes.split(separator: UInt8(ascii: "/")).last.flatMap(FileName.init)
        }
        // For "." and "..", the folder's real name is the only one that it has.
        guard let name = lastComponent(path) ?? lastComponent(real) else {
            throw EarshotError.invalid("The root folder cannot be sent whole. Name the folders in it.")
        }
        let root = try OpenFolder(path: "/")
        let status = try root.status(of: real)
        guard status.kind == .file || status.kind == .folder else {
            throw EarshotError(
                .storage,
                "Cannot send \(String(decoding: path, as: UTF8.self).escapedForDisplay): it is not a file or a folder.")
        }
        guard try !keys.isKey(real, with: status, in: root) else {
            throw EarshotError(
                .notPermitted,
                "Cannot send \(String(decoding: path, as: UTF8.self).escapedForDisplay): \(KeyGuard.reason).")
        }
        try add(.init(name: name, status: status, parent: nil, extra: real), at: real, in: root, depth: 0)
    }

    private func add(_ entry: FileSelection.Entry, at location: [UInt8], in folder: OpenFolder, depth: Int) throws {
        if isCancelled.load(ordering: .relaxed) { throw CancellationError() }
        guard entry.status.kind == .folder else {
            if entry.status.kind == .file { try folder.checkReadable(location) }
            return try record(entry)
        }
        guard depth < Limits.folderDepth else {
            throw EarshotError(
                .tooLarge, "Folders are nested more than \(Limits.folderDepth) deep. Pack them into an archive.")
        }
        let inner = try folder.folder(location)
        let names = try inner.names()
        let index = Int32(entries.count)
        try record(entry)
        for name in names {
            do {
                if let reason = try addChild(name, of: index, in: inner, depth: depth + 1) {
                    skip(name, in: index, reason)
                }
            } catch let error as FileError {
                skip(name, in: index, error.description)
            }
        }
    }

    /// Gives the reason if it cannot be sent.
    private func addChild(_ bytes: [UInt8], of parent: Int32, in folder: OpenFolder, depth: Int) throws -> String? {
        guard let name = FileName(bytes) else { return "its name is too long" }
        var entry = FileSelection.Entry(name: name, status: try folder.status(of: bytes), parent: parent)
        if entry.status.kind == .special { return "it is a device, a pipe or a socket" }
        if try keys.isKey(bytes, with: entry.status, in: folder) { return KeyGuard.reason }
        if entry.status.kind == .link {
            guard let target = LinkTarget(try folder.target(ofLink: bytes), depth: depth) else {
                return "it is a link that may lead out of the folder"
            }
            entry.extra = target.bytes
        }
        try add(entry, at: bytes, in: folder, depth: depth)
        return nil
    }

    private func skip(_ name: [UInt8], in parent: Int32, _ reason: String) {
        skipped.append(SkippedFile(path: FileSelection.path(of: name, in: parent, among: entries), reason: reason))
    }

    private func record(_ entry: FileSelection.Entry) throws {
        let status = entry.status
        let size = status.kind == .file ? status.size : 0
        guard entries.count < Limits.entries, size <= Limits.transferBytes - byteCount else {
            throw EarshotError(.tooLarge, "A transfer may have at most \(Limits.entries) entries. Send it in parts.")
        }
        entries.append(entry)
        byteCount += size
        version += entry.name.bytes + [0] + entry.extra + [0]
        var facts = [Int64(entry.parent ?? -1), status.kind == .folder ? -1 : size]
        if status.kind == .file {
            fileCount += 1
            facts +=
                [Int64(truncatingIfNeeded: status.inode)]
                + [status.modified, status.changed].flatMap { [$0.seconds, Int64($0.nanoseconds)] }
        }
        for fact in facts { version.put(UInt64(bitPattern: fact)) }
        if version.count > Limits.batch { version = cryptography.sha256(version) }
    }
}
