import EarshotPlatform
import EarshotSystem

/// A node's private key on disk: a line with the format's version, and then PKCS #8 in PEM.
enum IdentityFile {
    static let name = "identity"
    static let heading = "Earshot identity, format "
    private static let version = 1

    /// It blocks. Processes that start together all get the key of the one that was first.
    static func loadOrCreate<Key: IdentityKey>(in path: String) throws -> Key {
        let folder = PrivateFolder(path: path)
        do {
            if try folder.read(name) == nil {
                try folder.update(name) { existing in
                    existing == nil ? Array("\(heading)\(version)\n".utf8) + (try Key().pem()) : nil
                }
            }
            return try key(from: try folder.read(name) ?? [], at: folder.path(of: name))
        } catch let error as PlatformError {
            throw EarshotError(.storage, error)
        }
    }

    static func key<Key: IdentityKey>(from contents: [UInt8], at path: String) throws -> Key {
        let firstLine = String(decoding: contents, as: UTF8.self).drop { $0 == "\u{FEFF}" || $0.isWhitespace }.prefix {
            !$0.isNewline
        }
        if firstLine.hasPrefix(heading), let found = Int(firstLine.dropFirst(heading.count)), found > version {
            throw EarshotError.laterFormat(of: path, found)
        }
        guard let key = Key(pem: contents) else {
            throw EarshotError(
                .storage,
                "The identity file \(path.escapedForDisplay) is damaged. Restore it from a backup, or delete it to get a new identity and pair your devices again."
            )
        }
        return key
    }
}

extension EarshotError {
    static func laterFormat(of path: String, _ version: Int) -> EarshotError {
        EarshotError(
            .storage, "\(path.escapedForDisplay) has format \(version), from a later Earshot. Update this one.")
    }
}
