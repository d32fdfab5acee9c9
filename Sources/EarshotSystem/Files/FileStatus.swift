import EarshotLibC

/// What the file system says of an entry. Only its kind and size are facts: the rest differs by file system.
package struct FileStatus: Equatable, Sendable {
    package enum Kind: Sendable {
        case file
        case folder
        case link
        case special
    }

    package struct Time: Comparable, Sendable {
        package let seconds: Int64
        package let nanoseconds: UInt32

        package init(seconds: Int64, nanoseconds: UInt32) {
            self.seconds = seconds
            self.nanoseconds = nanoseconds
        }

        package static func < (first: Time, second: Time) -> Bool {
            (first.seconds, first.nanoseconds) < (second.seconds, second.nanoseconds)
        }

        /// As `utimensat` takes it: the time of access is left alone.
        var asModification: [timespec] {
            [
                timespec(tv_sec: 0, tv_nsec: unchangedTime),
                timespec(tv_sec: Int(clamping: seconds), tv_nsec: Int(nanoseconds)),
            ]
        }
    }

    package let kind: Kind
    package let permissions: UInt16
    package let size: Int64
    package let inode: UInt64
    package let owner: UInt32
    package let hasOtherNames: Bool
    package let modified: Time
    /// Unlike `modified`, no program can set it back.
    package let changed: Time

    package var isOurs: Bool { owner == geteuid() }

    /// Whether nothing shows a write between the two. Inode numbers are left out, since they do not last on FAT.
    package func showsNoWrite(since earlier: FileStatus) -> Bool {
        (kind, size, modified, changed) == (earlier.kind, earlier.size, earlier.modified, earlier.changed)
    }

    init(_ status: stat) {
        switch status.st_mode & S_IFMT {
        case S_IFREG: kind = .file
        case S_IFDIR: kind = .folder
        case S_IFLNK: kind = .link
        default: kind = .special
        }
        permissions = UInt16(status.st_mode & 0o777)
        size = Int64(status.st_size)
        owner = status.st_uid
        hasOtherNames = status.st_nlink > 1
        inode = UInt64(status.st_ino)
        modified = Time(seconds: Int64(status.modified.tv_sec), nanoseconds: UInt32(clamping: status.modified.tv_nsec))
        changed = Time(seconds: Int64(status.changed.tv_sec), nanoseconds: UInt32(clamping: status.changed.tv_nsec))
    }
}
