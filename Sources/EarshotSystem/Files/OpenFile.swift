internal import CEarshotUV
import Glibc

package struct FileError: Error, Equatable, CustomStringConvertible {
    let code: Int32

    package var description: String { describe(errno: code) }
    package var isDiskFull: Bool { code == ENOSPC || code == EDQUOT }
    package var isMissing: Bool { code == ENOENT }
    package var alreadyExists: Bool { code == EEXIST || code == ENOTEMPTY }
    /// This file system will not have that name or that kind of entry, though others would.
    package var isRefusedEntry: Bool { [EEXIST, EINVAL, EILSEQ, ENAMETOOLONG, EPERM, EOPNOTSUPP].contains(code) }
}

@discardableResult
func checked<Result: SignedInteger>(_ call: @autoclosure () -> Result) throws(FileError) -> Result {
    while true {
        let result = call()
        if result >= 0 { return result }
        guard errno == EINTR else { throw FileError(code: errno) }
    }
}

package struct FileStatus: Equatable, Sendable {
    package enum Kind: Sendable {
        case file
        case folder
        case link
        case special
    }

    package struct Time: Equatable, Sendable {
        package let seconds: Int64
        package let nanoseconds: UInt32

        package init(seconds: Int64, nanoseconds: UInt32) {
            self.seconds = seconds
            self.nanoseconds = nanoseconds
        }

        /// As `utimensat` takes it: the time of access is left alone.
        var asModification: [timespec] {
            [
                timespec(tv_sec: 0, tv_nsec: (1 << 30) - 2),
                timespec(tv_sec: Int(clamping: seconds), tv_nsec: Int(nanoseconds)),
            ]
        }
    }

    package let kind: Kind
    package let permissions: UInt16
    package let size: Int64
    package let inode: UInt64
    package let isOurs: Bool
    package let modified: Time
    /// Unlike `modified`, no program can set it back.
    package let changed: Time

    init(_ status: stat) {
        switch status.st_mode & S_IFMT {
        case S_IFREG: kind = .file
        case S_IFDIR: kind = .folder
        case S_IFLNK: kind = .link
        default: kind = .special
        }
        permissions = UInt16(status.st_mode & 0o777)
        size = Int64(status.st_size)
        isOurs = status.st_uid == geteuid()
        inode = UInt64(status.st_ino)
        modified = Time(seconds: Int64(status.st_mtim.tv_sec), nanoseconds: UInt32(clamping: status.st_mtim.tv_nsec))
        changed = Time(seconds: Int64(status.st_ctim.tv_sec), nanoseconds: UInt32(clamping: status.st_ctim.tv_nsec))
    }
}

/// An open file or folder, closed when it is released. Its calls block.
package class OpenFile {
    private static let startWriting: UInt32 = 2
    /// Copied to make room. A debug build would append a `repeatElement` byte by byte, at 2 MiB/s.
    private static let zeros = [UInt8](repeating: 0, count: 16 << 10)

    let descriptor: Int32

    init(descriptor: Int32) { self.descriptor = descriptor }

    deinit { close(descriptor) }

    package func status() throws(FileError) -> FileStatus {
        var status = stat()
        try checked(fstat(descriptor, &status))
        return FileStatus(status)
    }

    /// Appends up to `count` bytes, and gives how many. They are fewer only at the end of the file.
    package func read(_ count: Int, at offset: Int64, appendingTo bytes: inout [UInt8]) throws(FileError) -> Int {
        let start = bytes.count
        var done = 0
        while bytes.count < start + count { bytes += Self.zeros.prefix(start + count - bytes.count) }
        defer { bytes.removeLast(count - done) }
        while done < count {
            let more = try checked(
                bytes.withUnsafeMutableBytes {
                    pread(
                        descriptor, $0.baseAddress?.advanced(by: start + done), count - done,
                        off_t(offset) + off_t(done))
                })
            if more == 0 { break }
            done += more
        }
        return done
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

    package func truncate(to size: Int64) throws(FileError) { try checked(ftruncate(descriptor, off_t(size))) }
    package func setModified(_ time: FileStatus.Time) throws(FileError) {
        try checked(futimens(descriptor, time.asModification))
    }
    package func sync() throws(FileError) { try checked(fsync(descriptor)) }
    /// One call for any number of files, at the price of waiting for other programs' writes too.
    package func syncFileSystem() throws(FileError) { try checked(syncfs(descriptor)) }

    /// False if another holder has it. The lock ends with this value, or with the process.
    package func tryLock() -> Bool { flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK }
    package func unlock() { flock(descriptor, LOCK_UN) }
}

/// Differs after each start of the system. While it is the same, what was written is there, synced or not.
package let bootID: [UInt8]? = try? PrivateFolder(path: "/proc/sys/kernel/random").read("boot_id")
