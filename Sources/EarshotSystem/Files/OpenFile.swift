internal import CEarshotUV
import Glibc

/// An open file or folder, closed when it is released. Its calls block.
package class OpenFile {
    private static let (startWriting, writeAndWait): (UInt32, UInt32) = (2, 7)
    private static let (setSignal, setLease): (Int32, Int32) = (10, 1024)
    /// ext4, XFS, Btrfs, F2FS, tmpfs, overlayfs and bcachefs.
    private static let nativeFileSystems: Set<UInt32> = [
        0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010, 0x0102_1994, 0x794C_7630, 0xCA45_1A4E,
    ]

    private(set) var descriptor: Int32

    init(descriptor: Int32) { self.descriptor = descriptor }

    deinit { if descriptor >= 0 { Glibc.close(descriptor) } }

    /// Call it after writing: FUSE and network file systems report a full disk only here.
    package func close() throws(FileError) {
        guard Glibc.close(exchange(&descriptor, with: -1)) == 0 || errno == EINTR else { throw FileError(code: errno) }
    }

    package func status() throws(FileError) -> FileStatus {
        var status = stat()
        try checked(fstat(descriptor, &status))
        return FileStatus(status)
    }

    /// Appends up to `count` bytes, and gives how many. They are fewer only at the end of the file.
    @discardableResult
    package func read(_ count: Int, at offset: Int64, appendingTo bytes: inout [UInt8]) throws(FileError) -> Int {
        let start = bytes.count
        try bytes.append(addingCapacity: count) { output throws(FileError) in
            try output.withUnsafeMutableBufferPointer { buffer, done throws(FileError) in
                while done < count {
                    let more = try checked(
                        pread(
                            descriptor, buffer.baseAddress?.advanced(by: done), count - done,
                            off_t(offset) + off_t(done)))
                    if more == 0 { break }
                    done += more
                }
            }
        }
        return bytes.count - start
    }

    /// From its start, up to `limit` bytes.
    package func contents(limit: Int = .max) throws(FileError) -> [UInt8] {
        var bytes: [UInt8] = []
        try read(min(limit, Int(clamping: status().size)), at: 0, appendingTo: &bytes)
        return bytes
    }

    package func write(_ bytes: ArraySlice<UInt8>, at offset: Int64) throws(FileError) {
        var done = 0
        while done < bytes.count {
            done += try checked(
                bytes.dropFirst(done).withUnsafeBytes {
                    pwrite(descriptor, $0.baseAddress, $0.count, off_t(offset) + off_t(done))
                })
        }
    }

    /// Has the kernel begin on the way to the disk, so that the sync at the end has little left to do.
    package func beginSync(of count: Int, at offset: Int64) {
        sync_file_range(descriptor, .init(offset), .init(count), Self.startWriting)
    }

    /// Waits until these bytes are written, and takes them out of the cache. Copying a large file then uses the same
    /// memory again and again, and pushes nothing else out.
    package func writeOut(_ range: Range<Int64>) throws(FileError) {
        guard
            sync_file_range(descriptor, .init(range.lowerBound), .init(range.count), Self.writeAndWait) == 0
                || errno == ENOSYS
        else { throw FileError(code: errno) }
        posix_fadvise(descriptor, .init(range.lowerBound), .init(range.count), POSIX_FADV_DONTNEED)
    }

    package func truncate(to size: Int64) throws(FileError) { try checked(ftruncate(descriptor, off_t(size))) }
    package func setModified(_ time: FileStatus.Time) throws(FileError) {
        try checked(futimens(descriptor, time.asModification))
    }
    package func setPermissions(_ bits: UInt16) throws(FileError) { try checked(fchmod(descriptor, mode_t(bits))) }
    package func sync() throws(FileError) { try checked(fsync(descriptor)) }
    /// One call for any number of files, at the price of waiting for other programs' writes too.
    package func syncFileSystem() throws(FileError) { try checked(syncfs(descriptor)) }

    /// Whether its file system keeps Linux's promises: exact times, and a `syncfs` that reaches the disk.
    package var isOnNativeFileSystem: Bool {
        var facts = statfs()
        return fstatfs(descriptor, &facts) == 0
            && Self.nativeFileSystems.contains(UInt32(truncatingIfNeeded: facts.f_type))
    }

    /// Nil if the file system does not say.
    package var freeBytes: Int64? {
        var facts = statvfs()
        guard fstatvfs(descriptor, &facts) == 0, facts.f_blocks > 0 else { return nil }
        return Int64(clamping: Int128(facts.f_bavail) * Int128(min(facts.f_frsize, 1 << 30)))
    }

    /// Whether any program has it open or mapped for writing; nil if the system will not tell. A write through a
    /// mapping need not change the file's times.
    package var hasWriters: Bool? {
        // The kernel grants a read lease only if there are none. A writer that comes in this instant sends us a signal,
        // so that is made one which is ignored.
        guard fcntl(descriptor, Self.setSignal, SIGURG) == 0 else { return nil }
        guard fcntl(descriptor, Self.setLease, F_RDLCK) == 0 else { return errno == EAGAIN ? true : nil }
        _ = fcntl(descriptor, Self.setLease, F_UNLCK)
        return false
    }

    /// False if another holder has it. The lock ends with this value, or with the process.
    package func tryLock() -> Bool { flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK }
    package func unlock() { flock(descriptor, LOCK_UN) }
}
