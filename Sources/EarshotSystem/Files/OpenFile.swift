internal import CEarshotUV
import EarshotLibC

/// An open file or folder, closed when it is released. Its calls block.
package class OpenFile {
    private(set) var descriptor: Int32

    init(descriptor: Int32) { self.descriptor = descriptor }

    deinit { if descriptor >= 0 { EarshotLibC.close(descriptor) } }

    /// Call it after writing: FUSE and network file systems report a full disk only here.
    package func close() throws(FileError) {
        guard EarshotLibC.close(exchange(&descriptor, with: -1)) == 0 || errno == EINTR else {
            throw FileError(code: errno)
        }
    }

    package func status() throws(FileError) -> FileStatus {
        var status = stat()
        try checked(fstat(descriptor, &status))
        return FileStatus(status)
    }

    /// Appends up to `count` bytes, and gives how many. They are fewer only at the end of the file.
    @discardableResult
    package func read(_ count: Int, at offset: Int64, appendingTo bytes: inout [UInt8]) throws(FileError) -> Int {
        // Appending nothing would write to the storage that all empty arrays share.
        guard count > 0 else { return 0 }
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

    package func truncate(to size: Int64) throws(FileError) { try checked(ftruncate(descriptor, off_t(size))) }
    package func setModified(_ time: FileStatus.Time) throws(FileError) {
        try checked(futimens(descriptor, time.asModification))
    }
    package func setPermissions(_ bits: UInt16) throws(FileError) { try checked(fchmod(descriptor, mode_t(bits))) }
    package func sync() throws(FileError) { try checked(syncToDisk(descriptor)) }
    /// Gives the file to the drive, which may keep it in its cache until the next ``sync()`` of anything on it.
    package func flush() throws(FileError) { try checked(fsync(descriptor)) }

    /// Nil if the file system does not say.
    package var freeBytes: Int64? {
        var facts = statvfs()
        guard fstatvfs(descriptor, &facts) == 0, facts.f_blocks > 0 else { return nil }
        return Int64(clamping: Int128(facts.f_bavail) * Int128(min(facts.f_frsize, 1 << 30)))
    }

    /// False if another holder has it. The lock ends with this value, or with the process.
    package func tryLock() -> Bool { flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK }
    package func unlock() { flock(descriptor, LOCK_UN) }
}
