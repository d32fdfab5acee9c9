import EarshotLibC

/// An open folder. Names are single components, as bytes, and no call follows a symbolic link unless it says so.
package final class OpenFolder: OpenFile {
    package typealias Name = [UInt8]

    /// Opens a path that the user gave, so links on the way are followed.
    package init(path: String, creatingWith permissions: UInt16? = nil) throws(FileError) {
        if let permissions { try Self.create(path, permissions: mode_t(permissions)) }
        super.init(descriptor: try checked(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)))
    }

    private override init(descriptor: Int32) { super.init(descriptor: descriptor) }

    static func create(_ path: String, permissions: mode_t) throws(FileError) {
        var ancestor: Name = path.utf8.first == UInt8(ascii: "/") ? [] : Array(".".utf8)
        for component in path.utf8.split(separator: UInt8(ascii: "/")) {
            ancestor += [UInt8(ascii: "/")] + component
            guard mkdir(terminated(ancestor), permissions) == 0 || errno == EEXIST else { throw FileError(code: errno) }
        }
    }

    /// The absolute path with no links in it.
    package static func realPath(of path: [UInt8]) throws(FileError) -> [UInt8] {
        guard !path.contains(0) else { throw FileError(code: EINVAL) }
        guard let resolved = realpath(terminated(path), nil) else { throw FileError(code: errno) }
        defer { free(resolved) }
        return Array(UnsafeRawBufferPointer(start: resolved, count: strlen(resolved)))
    }

    /// Where it is now, even if it has been moved.
    package var realPath: [UInt8]? { path(ofFolder: descriptor).flatMap { try? Self.realPath(of: $0) } }

    /// The folder at the end of these names, good only for reaching its entries. That needs no right to list it.
    package func descending(_ names: some Sequence<Name>) throws(FileError) -> OpenFolder {
        var folder = self
        for name in names { folder = OpenFolder(descriptor: try folder.openEntry(name, searchOnly | O_DIRECTORY)) }
        return folder
    }

    // MARK: Reading

    /// In the order of their bytes.
    package func names() throws(FileError) -> [Name] {
        let own = try checked(openat(descriptor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC))
        guard let listing = fdopendir(own) else {
            defer { EarshotLibC.close(own) }
            throw FileError(code: errno)
        }
        defer { closedir(listing) }
        var names: [Name] = []
        while true {
            errno = 0
            guard let entry = readdir(listing) else { break }
            // An entry is only as long as its name, so it is read in place and not copied.
            let start = UnsafeRawPointer(entry).advanced(by: MemoryLayout<dirent>.offset(of: \.d_name) ?? 0)
            let name = Array(
                UnsafeRawBufferPointer(start: start, count: strlen(start.assumingMemoryBound(to: CChar.self))))
            if name != [0x2E], name != [0x2E, 0x2E] { names.append(name) }
        }
        guard errno == 0 else { throw FileError(code: errno) }
        return names.sorted { memcmp($0, $1, min($0.count, $1.count)).nonzero.map { $0 < 0 } ?? ($0.count < $1.count) }
    }

    package func status(of name: Name) throws(FileError) -> FileStatus {
        var status = stat()
        try checked(fstatat(descriptor, terminated(name), &status, AT_SYMLINK_NOFOLLOW))
        return FileStatus(status)
    }

    package func checkReadable(_ name: Name) throws(FileError) {
        try checked(faccessat(descriptor, terminated(name), R_OK, 0))
    }

    package func checkWritable() throws(FileError) { try checked(faccessat(descriptor, ".", W_OK, 0)) }

    package func folder(_ name: Name) throws(FileError) -> OpenFolder {
        OpenFolder(descriptor: try openEntry(name, O_RDONLY | O_DIRECTORY))
    }

    /// It does not wait even if a pipe has taken the file's place.
    package func file(_ name: Name, writing: Bool = false) throws(FileError) -> OpenFile {
        OpenFile(descriptor: try openEntry(name, (writing ? O_RDWR : O_RDONLY) | O_NONBLOCK | O_NOCTTY))
    }

    package func target(ofLink name: Name) throws(FileError) -> [UInt8] {
        var target = [CChar](repeating: 0, count: Int(PATH_MAX))
        let count = try checked(readlinkat(descriptor, terminated(name), &target, Int(PATH_MAX)))
        return target.prefix(count).map { UInt8(truncatingIfNeeded: $0) }
    }

    // MARK: Changing. Only `replace` touches what exists under the new name.

    /// Some file systems cannot sync a folder, and say so. They have nothing more to write then.
    package override func sync() throws(FileError) {
        do { try super.sync() } catch {
            guard [EINVAL, ENOSYS, EOPNOTSUPP, ENOTSUP, EBADF, EISDIR, EPERM, EACCES].contains(error.code) else {
                throw error
            }
        }
    }

    package func setPermissions(of name: Name, to bits: UInt16) throws(FileError) {
        try checked(fchmodat(descriptor, terminated(name), mode_t(bits), AT_SYMLINK_NOFOLLOW))
    }

    package func makeFile(_ name: Name, permissions: UInt16) throws(FileError) -> OpenFile {
        OpenFile(descriptor: try openEntry(name, O_RDWR | O_CREAT | O_EXCL, mode_t(permissions)))
    }

    package func makeFolder(_ name: Name, permissions: UInt16) throws(FileError) {
        try checked(mkdirat(descriptor, terminated(name), mode_t(permissions)))
    }

    package func makeLink(_ name: Name, to target: [UInt8], modified: FileStatus.Time) throws(FileError) {
        try checked(symlinkat(terminated(target), descriptor, terminated(name)))
        utimensat(descriptor, terminated(name), modified.asModification, AT_SYMLINK_NOFOLLOW)
    }

    package func move(_ name: Name, to folder: OpenFolder, as newName: Name) throws(FileError) {
        let (old, new) = (terminated(name), terminated(newName))
        if renameExclusively(descriptor, old, folder.descriptor, new) == 0 { return }
        guard [EINVAL, ENOSYS, ENOTSUP].contains(errno) else { throw FileError(code: errno) }
        // FUSE and network file systems lack that call. A hard link cannot replace anything either.
        if linkat(descriptor, old, folder.descriptor, new, 0) == 0 { return try remove(name) }
        // With neither, all that is left is to look first. Claiming the name would leave an empty file after a kill.
        guard errno != EEXIST, (try? folder.status(of: newName)) == nil else { throw FileError(code: EEXIST) }
        try checked(renameat(descriptor, old, folder.descriptor, new))
    }

    /// In one step, so that the name always has the old or the new.
    package func replace(_ old: Name, with name: Name, of folder: OpenFolder) throws(FileError) {
        try checked(renameat(folder.descriptor, terminated(name), descriptor, terminated(old)))
    }

    /// Removes an entry with all that is under it, read-only or not. One that is missing is no error.
    package func remove(_ name: Name) throws(FileError) {
        if unlinkat(descriptor, terminated(name), 0) == 0 || errno == ENOENT { return }
        let failure = FileError(code: errno)
        guard let status = try? status(of: name), status.kind == .folder else { throw failure }
        if status.permissions & 0o700 != 0o700 { try? setPermissions(of: name, to: 0o700) }
        let inner = try folder(name)
        for child in try inner.names() { try inner.remove(child) }
        // FUSE hears of a closed file a moment late, and until then keeps it under a hidden name.
        for _ in 0..<50 {
            if unlinkat(descriptor, terminated(name), AT_REMOVEDIR) == 0 || errno == ENOENT { return }
            guard errno == ENOTEMPTY || errno == EPERM else { break }
            usleep(10_000)
        }
        try checked(unlinkat(descriptor, terminated(name), AT_REMOVEDIR))
    }

    private func openEntry(_ name: Name, _ flags: Int32, _ mode: mode_t = 0) throws(FileError) -> Int32 {
        try checked(openat(descriptor, terminated(name), flags | O_NOFOLLOW | O_CLOEXEC, mode))
    }
}

private func terminated(_ bytes: [UInt8]) -> [CChar] {
    Array(unsafeUninitializedCapacity: bytes.count + 1) { buffer, count in
        UnsafeMutableRawBufferPointer(buffer).copyBytes(from: bytes)
        buffer[bytes.count] = 0
        count = bytes.count + 1
    }
}

extension Int32 {
    fileprivate var nonzero: Int32? { self == 0 ? nil : self }
}
