import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// The files, folders and links that are landing, and their places in a ``Staging`` folder. Its calls block.
///
/// It is the one way in which anyone's bytes become files. A ``Publisher`` then gives them their names.
package final class StagedTree {
    /// What lies in the staging folder is not what was written there.
    package struct Damage: Error {
        package let path: String
    }

    package struct Entry: TreeEntry {
        enum State {
            case expected
            case staged
            /// The earlier copy has it already, as it was sent.
            case unchanged
            case skipped
        }

        package let name: FileName
        package let kind: FileStatus.Kind
        package let parent: Int?
        let attributes: FileAttributes
        package let size: Int64
        var state = State.expected
        /// Of a file's content, or of a link's target.
        var checksum: UInt128 = 0
        /// The file's time as the disk keeps it. While that stands, nothing has written to it. Nil if something may have.
        var stamp: FileStatus.Time?
        /// Its counterpart in the ``EarlierCopy``. A folder that has one is merged into that.
        var earlier: Int?

        package init(
            _ name: FileName, _ kind: FileStatus.Kind, in parent: Int?, _ attributes: FileAttributes, size: Int64 = 0
        ) {
            (self.name, self.kind, self.parent, self.attributes, self.size) = (name, kind, parent, attributes, size)
        }

        package var isSkipped: Bool { state == .skipped }
        var isMerged: Bool { kind == .folder && earlier != nil }
    }

    /// Up to this many entries are synced one by one. More are synced at once, with the whole file system.
    private static let syncedSingly = 16
    /// Each sync writes the folders again, so fewer files would not be worth one.
    private static let filesForEarlySync = 1000

    static let changedAtSender = "it changed, or the sender could not read it"

    package let staging: Staging
    let checksum: any Checksum
    package internal(set) var entries: [Entry] = []
    /// The top-level entries, each with its name in the staging folder and its origin at the sender.
    private(set) var items: [Int: (location: [UInt8], origin: UInt128)] = [:]
    /// Entries that have been skipped, with the reasons, for their sender to be told.
    package var newSkips: [(index: Int, reason: String)] = []
    private let hidesNames: Bool
    private let cursor = FolderCursor()
    private var filesSinceEarlySync = 0

    /// - Parameters:
    ///   - staging: Where it lies.
    ///   - hidesNames: Whether top-level entries lie under their numbers, so that nothing bears its final name too early.
    ///   - cryptography: For checksums.
    package init(in staging: Staging, hidesNames: Bool = true, cryptography: any Cryptography) {
        (self.staging, self.hidesNames, checksum) = (staging, hidesNames, cryptography.makeChecksum())
    }

    /// Gives its place in the list. Nothing is made yet.
    package func add(_ entry: Entry, origin: UInt128 = 0) -> Int {
        if entry.parent == nil {
            items[entries.count] = (hidesNames ? Array(String(items.count + 1).utf8) : entry.name.bytes, origin)
        }
        entries.append(entry)
        if let parent = entry.parent, entries[parent].state == .skipped {
            skip(entries.count - 1, "its folder could not be made")
        } else if entry.parent != nil, Staging.couldPassForOurs(entry.name) {
            skip(entries.count - 1, "its name is one that Earshot uses itself")
        }
        return entries.count - 1
    }

    func location(of index: Int) -> [UInt8] {
        entries[index].parent == nil ? items[index]?.location ?? [] : entries[index].name.bytes
    }

    func folder(_ index: Int?) throws(FileError) -> OpenFolder {
        guard let index else { return staging.folder }
        return try cursor.folder(index, of: entries) { index, holder throws(FileError) in
            try (holder ?? staging.folder).folder(location(of: index))
        }
    }

    func holder(of index: Int) throws(FileError) -> OpenFolder { try folder(entries[index].parent) }

    // MARK: Making

    package func makeFolder(_ index: Int) throws(FileError) {
        let permissions = entries[index].attributes.permissions | 0o700
        let made: Void? = try make(index) { folder, name throws(FileError) in
            try folder.makeFolder(name, permissions: permissions)
        }
        if made != nil { entries[index].state = .staged }
    }

    func makeLink(_ index: Int, to target: [UInt8]) throws(FileError) {
        let modified = entries[index].attributes.modified
        let made: Void? = try make(index) { folder, name throws(FileError) in
            try folder.makeLink(name, to: target, modified: modified)
        }
        if made != nil { (entries[index].state, entries[index].checksum) = (.staged, checksum.of(target)) }
    }

    /// Nil if it is skipped. Files that are written at the same time need a checksum each.
    package func beginFile(_ index: Int, using own: (any Checksum)? = nil) throws(FileError) -> StagedFile? {
        try makeFile(index).map { StagedFile(index, entries[index], file: $0, checksum: own ?? checksum) }
    }

    func makeFile(_ index: Int) throws(FileError) -> OpenFile? {
        let permissions = entries[index].attributes.permissions | 0o600
        return try make(index) { folder, name throws(FileError) in try folder.makeFile(name, permissions: permissions) }
    }

    /// For writing, even if an earlier try has made it read-only.
    func reopenFile(_ index: Int) throws -> OpenFile {
        let (folder, name) = (try holder(of: index), location(of: index))
        guard let status = try? folder.status(of: name) else { throw Damage(path: entries.path(of: index)) }
        if status.permissions & 0o200 == 0 { try? folder.setPermissions(of: name, to: 0o600) }
        return try folder.file(name, writing: true)
    }

    /// Nil, with the entry skipped, if the file system will not have it.
    private func make<Made>(_ index: Int, _ body: (OpenFolder, [UInt8]) throws(FileError) -> Made) throws(FileError)
        -> Made?
    {
        guard entries[index].state != .skipped else { return nil }
        let folder = try holder(of: index)
        do { return try body(folder, location(of: index)) } catch {
            guard error.isRefusedEntry else { throw error }
            let what = entries[index].kind == .link ? "symbolic links" : "that name"
            skip(
                index,
                error.alreadyExists ? "this disk takes its name for another's" : "this disk does not allow \(what)")
            return nil
        }
    }

    package func finish(_ staged: StagedFile) throws {
        let (checksum, isSuspect) = staged.finish()
        try finish(staged.index, staged.file, checksum: checksum, isKept: false)
        if isSuspect { entries[staged.index].stamp = nil }
    }

    /// Gives a whole file its time and its permissions, and closes it. One that `isKept` may have any permissions so far.
    func finish(_ index: Int, _ file: OpenFile, checksum: UInt128, isKept: Bool) throws {
        let attributes = entries[index].attributes
        // Some file systems keep neither, or let only their owner set them. The contents matter more.
        if isKept || attributes.permissions & 0o200 == 0 { try? file.setPermissions(permissions(of: index)) }
        do {
            // There, writes that are still under way would set the time again.
            if !staging.isNative { try file.flush() }
            let isExact = (try? file.setModified(attributes.modified)) != nil && staging.isNative
            entries[index].stamp = isExact ? attributes.modified : try file.status().modified
            try file.close()
        } catch {
            // Its bytes may still read back right from the cache.
            try? holder(of: index).remove(location(of: index))
            throw error
        }
        (entries[index].state, entries[index].checksum) = (.staged, checksum)
        filesSinceEarlySync += 1
        if filesSinceEarlySync == Self.filesForEarlySync {
            filesSinceEarlySync = 0
            try staging.beginSync()
        }
    }

    /// The owner can always read it, or it could not be checked.
    func permissions(of index: Int) -> UInt16 {
        entries[index].attributes.permissions & staging.allowedPermissions
            | (entries[index].kind == .folder ? 0o500 : 0o400)
    }

    func skip(_ index: Int, _ reason: String) {
        entries[index].state = .skipped
        newSkips.append((index, reason))
    }

    /// For a file that its sender could not finish. Close it first.
    package func abandon(_ index: Int) throws(FileError) {
        try holder(of: index).remove(location(of: index))
        skip(index, Self.changedAtSender)
    }

    // MARK: Making sure

    /// Checks that everything is still there as it was written. A file that may have been touched is read again.
    func check() throws {
        // Folders that are held open would not show that they have been moved or deleted.
        cursor.closeAll()
        for (index, entry) in entries.enumerated() where entry.state == .staged && !entry.isMerged {
            do {
                guard try isIntact(index, entry) else { throw Damage(path: entries.path(of: index)) }
            } catch let error as FileError where error.isMissing {
                throw Damage(path: entries.path(of: index))
            }
        }
    }

    private func isIntact(_ index: Int, _ entry: Entry) throws(FileError) -> Bool {
        let (folder, name) = (try holder(of: index), location(of: index))
        let status = try folder.status(of: name)
        guard status.kind == entry.kind else { return false }
        switch entry.kind {
        case .link: return checksum.of(try folder.target(ofLink: name)) == entry.checksum
        case .file where status.size != entry.size: return false
        case .file where status.modified != entry.stamp:
            let file = try folder.file(name)
            guard try file.checksum(ofFirst: entry.size, using: checksum) == entry.checksum else { return false }
            try? file.setModified(entry.attributes.modified)
            return true
        default: return true
        }
    }

    /// Gives the folders their times, and puts everything on the disk.
    func sync() throws {
        let staged = entries.indices.filter { entries[$0].state == .staged && !entries[$0].isMerged }
        let syncsSingly = !staging.isNative || staged.count <= Self.syncedSingly
        for index in staged where syncsSingly || entries[index].kind == .folder {
            guard (try? holder(of: index).status(of: location(of: index))) != nil else {
                throw Damage(path: entries.path(of: index))
            }
            let entry = entries[index]
            if entry.kind == .folder {
                let folder = try folder(index)
                try? folder.setModified(entry.attributes.modified)
                // A folder that is moved must be writable, so the publisher sees to those.
                let isMoved = entry.parent.map { entries[$0].isMerged } ?? true
                if !isMoved, entry.attributes.permissions & 0o200 == 0 {
                    try? folder.setPermissions(permissions(of: index))
                }
                if syncsSingly { try staging.syncing { try folder.sync() } }
            } else if entry.kind == .file, syncsSingly, staging.isNative {
                let file = try holder(of: index).file(location(of: index))
                try staging.syncing { try file.sync() }
            }
        }
        if !syncsSingly { try staging.syncAll() }
        if !staging.isNative { try staging.syncing { try staging.folder.sync() } }
    }

    func closeFolders() { cursor.closeAll() }
}
