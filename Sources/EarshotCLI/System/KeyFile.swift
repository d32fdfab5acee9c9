import Earshot
import EarshotApp
import EarshotLibC

/// A group key as one line of text. Keys stay in files because other users can read a command line.
enum KeyFile {
    private static let largest = 4096

    static func read(_ path: String) throws -> GroupKey {
        let file = open(path, O_RDONLY | O_CLOEXEC)
        guard file >= 0 else { throw failure("Cannot read", path, describe(errno: errno)) }
        defer { close(file) }
        do {
            var bytes: [UInt8] = []
            while bytes.count < largest, case let more = try readSome(from: file, limit: largest), !more.isEmpty {
                bytes += more
            }
            // Windows editors may save UTF-16. A key is ASCII, so dropping the marks and the zeros reads that too.
            let text = String(decoding: bytes.filter { ![0, 0xFE, 0xFF].contains($0) }, as: UTF8.self)
            return try GroupKey(text: text)
        } catch {
            throw CommandError(
                code: "invalidKey",
                message: "The key file \(path.escapedForDisplay) cannot be used. \(CommandError(error).message)")
        }
    }

    /// It never replaces a file: that would lock this device out of its group.
    static func write(_ key: GroupKey, to path: String) throws {
        let file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
        guard file >= 0 else { throw failure("Cannot make", path, describe(errno: errno)) }
        defer { close(file) }
        if let code = writeAll(Array("\(key.text)\n".utf8), to: file) ?? (syncToDisk(file) == 0 ? nil : errno) {
            unlink(path)
            throw failure("Cannot write", path, describe(errno: code))
        }
    }

    private static func failure(_ action: String, _ path: String, _ cause: String) -> CommandError {
        CommandError(code: "storage", message: "\(action) the key file \(path.escapedForDisplay): \(cause).")
    }
}
