internal import CEarshotLibC
import EarshotLibC

// What Linux has beyond POSIX to sync files sooner, and to read them only once.
extension OpenFile {
    private static let (startWriting, writeAndWait): (UInt32, UInt32) = (2, 7)
    private static let (setSignal, setLease): (Int32, Int32) = (10, 1024)
    /// ext4, XFS, Btrfs, F2FS, tmpfs, overlayfs and bcachefs.
    private static let nativeFileSystems: Set<UInt32> = [
        0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010, 0x0102_1994, 0x794C_7630, 0xCA45_1A4E,
    ]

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

    /// One call for any number of files, at the price of waiting for other programs' writes too.
    package func syncFileSystem() throws(FileError) { try checked(syncfs(descriptor)) }

    /// Whether its file system keeps Linux's promises: exact times, and a `syncfs` that reaches the disk.
    package var isOnNativeFileSystem: Bool {
        var facts = statfs()
        return fstatfs(descriptor, &facts) == 0
            && Self.nativeFileSystems.contains(UInt32(truncatingIfNeeded: facts.f_type))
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
}
