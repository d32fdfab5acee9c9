import EarshotLibC

/// This user's home folder in the system's list of users. Nil for a user who is not listed, as in many containers.
package func loginFolder() -> String? {
    var (entry, buffer) = (passwd(), [CChar](repeating: 0, count: 64 << 10))
    var found: UnsafeMutablePointer<passwd>?
    return buffer.withUnsafeMutableBufferPointer { buffer in
        guard let start = buffer.baseAddress, getpwuid_r(geteuid(), &entry, start, buffer.count, &found) == 0,
            found != nil
        else { return nil }
        return entry.pw_dir.map { String(cString: $0) }
    }
}
