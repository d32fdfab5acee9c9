internal import CEarshotMicroHTTPD
import Earshot
import EarshotApp
import FoundationEssentials
import Glibc

/// A private, hidden folder for what a browser uploads. It goes when it is released.
///
/// It is locked meanwhile, so one that a killed program has left can be told from one that is in use.
final class HoldingFolder: Sendable {
    private static let prefix = ".earshot-upload-"
    private static let noReplace: UInt32 = 1

    let path: String
    private let lock: Int32

    init(in parent: String) throws {
        try? FileManager.default.createDirectory(atPath: parent, withIntermediateDirectories: true)
        path = "\(parent)/\(Self.prefix)\(Secret().text)"
        lock = mkdir(path, 0o700) == 0 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1
        guard lock >= 0 else { throw storageError("make a folder in \(parent)") }
        flock(lock, LOCK_EX)
    }

    deinit {
        remove()
        close(lock)
    }

    func remove() { try? FileManager.default.removeItem(atPath: path) }

    static func removeAbandoned(in parent: String) {
        for name in (try? FileManager.default.contentsOfDirectory(atPath: parent)) ?? [] where isOurs(name) {
            let folder = open("\(parent)/\(name)", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
            guard folder >= 0 else { continue }
            if flock(folder, LOCK_EX | LOCK_NB) == 0 {
                try? FileManager.default.removeItem(atPath: "\(parent)/\(name)")
            }
            close(folder)
        }
    }

    /// Syncs the items, and moves them to the folder above. Nothing is replaced: a name that is taken gets a number.
    /// - Returns: Their new paths.
    func publish(_ names: [String], in parent: String) throws -> [String] {
        // A guest sees these errors in its conversation, so they name no folder.
        guard syncfs(lock) == 0 else { throw storageError("store the files") }
        let paths = try names.map { name in
            // A sender must not be able to plant what would later pass for ours.
            let wanted = name.lowercased().hasPrefix(".earshot-") ? String(name.dropFirst()) : name
            var number = 0
            while case let target = "\(parent)/\(Self.numbered(wanted, number))", !move(name, to: target) {
                guard errno == EEXIST else { throw storageError("store \(name)") }
                number += 1
            }
            return "\(parent)/\(Self.numbered(wanted, number))"
        }
        guard syncfs(lock) == 0 else { throw storageError("store the files") }
        return paths
    }

    private static func isOurs(_ name: String) -> Bool {
        name.hasPrefix(prefix) && name.utf8.count == prefix.utf8.count + 32
    }

    private func move(_ name: String, to target: String) -> Bool {
        if renameat2(lock, name, AT_FDCWD, target, Self.noReplace) == 0 { return true }
        // Some file systems cannot promise it, so look first.
        guard errno == EINVAL else { return false }
        var status = stat()
        guard lstat(target, &status) != 0 else {
            errno = EEXIST
            return false
        }
        return renameat(lock, name, AT_FDCWD, target) == 0
    }

    static func numbered(_ name: String, _ number: Int) -> String {
        guard number > 0 else { return name }
        let dot =
            name.dropFirst().lastIndex(of: ".").flatMap { name[$0...].utf8.count <= 16 ? $0 : nil } ?? name.endIndex
        var stem = name[..<dot]
        let ending = " (\(number))\(name[dot...])"
        while stem.utf8.count + ending.utf8.count > 255 { stem.removeLast() }
        return stem + ending
    }
}

/// For the call that has just failed.
func storageError(_ action: String, code: Int32 = errno) -> AppError {
    AppError(
        code == ENOSPC || code == EDQUOT ? "diskFull" : "storage",
        "Cannot \(action): \(describe(errno: code)).".escapedForDisplay)
}
