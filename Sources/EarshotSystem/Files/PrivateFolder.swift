internal import CEarshotUV
import EarshotLibC
import EarshotPlatform

/// A folder of small files that only this user can read, and that several processes may use at once. Its calls block.
package struct PrivateFolder: Sendable {
    /// Far above any real identity or trust file.
    private static let largestFile = 16 << 20

    package let path: String

    package init(path: String) { self.path = path }

    package func path(of name: String) -> String { path.hasSuffix("/") ? path + name : "\(path)/\(name)" }

    /// Nil when there is no such file. A reader needs no lock, since files are only ever replaced whole.
    package func read(_ name: String) throws(PlatformError) -> [UInt8]? {
        let file = open(path(of: name), O_RDONLY | O_CLOEXEC | O_NONBLOCK)
        guard file >= 0 else {
            var status = stat()
            let code = errno
            // A dangling link stands for a file that should be there. Anything else has been made only just now.
            if code == ENOENT, lstat(path(of: name), &status) != 0 || status.st_mode & S_IFMT != S_IFLNK { return nil }
            throw PlatformError("read \(path(of: name))", code: code)
        }
        defer { close(file) }
        var contents: [UInt8] = []
        var block = [UInt8](repeating: 0, count: 16 << 10)
        while contents.count <= Self.largestFile {
            let count = EarshotLibC.read(file, &block, block.count)
            if count == 0 { return contents }
            guard count > 0 else { throw PlatformError("read \(path(of: name))", code: errno) }
            contents += block[..<count]
        }
        throw PlatformError("read \(path(of: name))", code: EFBIG)
    }

    /// Replaces a file with what `change` makes of it, unless that is nil. A crash leaves the old or the new, whole.
    package func update(_ name: String, _ change: ([UInt8]?) throws -> [UInt8]?) throws {
        try create()
        let folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
        guard folder >= 0 else { throw PlatformError("open \(path)", code: errno) }
        defer { close(folder) }
        while flock(folder, LOCK_EX) != 0 {
            guard errno == EINTR else { throw PlatformError("lock \(path)", code: errno) }
        }
        guard let contents = try change(read(name)) else { return }

        // The lock makes one fixed name safe, and what a crash left under it is cleared here.
        let temporary = ".\(name).new"
        unlinkat(folder, temporary, 0)
        let file = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
        guard file >= 0 else { throw PlatformError("write in \(path)", code: errno) }
        defer { close(file) }
        guard Self.write(contents[...], to: file), syncToDisk(file) == 0,
            renameat(folder, temporary, folder, name) == 0,
            syncToDisk(folder) == 0
        else {
            defer { unlinkat(folder, temporary, 0) }
            throw PlatformError("write \(path(of: name))", code: errno)
        }
    }

    /// Yields after any file in the folder has been replaced, written or deleted, by any process.
    package func changes() throws(PlatformError) -> AsyncStream<Void> {
        try create()
        return try watchFolder(at: path)
    }

    private func create() throws(PlatformError) {
        do { try OpenFolder.create(path, permissions: 0o700) } catch {
            throw PlatformError("make the folder \(path)", code: error.code)
        }
    }

    private static func write(_ bytes: ArraySlice<UInt8>, to file: Int32) -> Bool {
        var rest = bytes
        while !rest.isEmpty {
            let count = rest.withUnsafeBytes { EarshotLibC.write(file, $0.baseAddress, $0.count) }
            guard count > 0 else { return false }
            rest = rest.dropFirst(count)
        }
        return true
    }
}
