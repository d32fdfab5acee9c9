import EarshotLibC

/// A call on a file that has failed.
package struct FileError: Error, Equatable, CustomStringConvertible {
    let code: Int32

    package var description: String { describe(errno: code) }
    package var isDiskFull: Bool { code == ENOSPC || code == EDQUOT }
    package var isMissing: Bool { code == ENOENT }
    package var alreadyExists: Bool { code == EEXIST || code == ENOTEMPTY }
    /// In going down a path, on which links are not followed.
    package var isNoFolder: Bool { code == ENOTDIR || code == ELOOP }
    package var isForbidden: Bool { code == EACCES }
    /// In making an entry: this file system will not have that name or that kind, though others would. Drivers for FAT
    /// and for Windows shares say so in many ways.
    package var isRefusedEntry: Bool {
        [EEXIST, EINVAL, EILSEQ, ENAMETOOLONG, EPERM, EOPNOTSUPP, ENOTSUP, ENOSYS, ENOENT].contains(code)
    }
}

@discardableResult
func checked<Result: SignedInteger>(_ call: @autoclosure () -> Result) throws(FileError) -> Result {
    while true {
        let result = call()
        if result >= 0 { return result }
        guard errno == EINTR else { throw FileError(code: errno) }
    }
}
