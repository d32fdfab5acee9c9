import Earshot
import EarshotFoundation
import EarshotHTTP

// The JSON of LocalSend's protocol, version 2. What a peer sends is read leniently, and checked before it is used.

enum Wire {
    static let group = "224.0.0.167"
    static let port: UInt16 = 53317
    static let api = ["api", "localsend", "v2"]
}

/// What a device says of itself: by multicast, in `register`, and with an offer. None of it is proved.
struct DeviceInfo: Codable, Sendable {
    var alias: String?
    var version: String?
    var deviceModel: String?
    var deviceType: String?
    var fingerprint: String?
    var port: UInt16?
    var `protocol`: String?
    var download: Bool?
    /// Asks for an answer. Version 1 has the second name for it.
    var announce: Bool?
    var announcement: Bool?
    /// The service type of an Earshot node, which others of that type reach by their own protocol.
    var earshot: String?

    /// The alias as one of Earshot's names, of 1 to 63 bytes.
    var name: String {
        var name = String((alias ?? "").unicodeScalars.filter { $0 != "\0" }.prefix(63).map(Character.init))
        while name.utf8.count > 63 { name.unicodeScalars.removeLast() }
        return name.allSatisfy(\.isWhitespace) ? "LocalSend" : name
    }
}

struct FileInfo: Codable, Sendable {
    struct Times: Codable, Sendable {
        var modified: String?
    }

    var id: String?
    var fileName: String
    var size: Int64
    var fileType: String?
    var sha256: String?
    var preview: String?
    var metadata: Times?
}

struct UploadRequest: Codable, Sendable {
    var info: DeviceInfo
    var files: [String: FileInfo]
}

struct UploadPermit: Codable, Sendable {
    var sessionId: String
    /// A token for each file that is wanted, by its ID.
    var files: [String: String]
}

/// An offer whose every name and number has been checked.
struct CheckedOffer: Sendable {
    struct File: Sendable {
        let path: [String]
        let size: Int64
        let sha256: String?
        let modified: Date?
    }

    static let mostFiles = 20_000
    static let mostBytes = 8 << 20
    private static let mostEntries = 100_000
    /// JSON values, and the names in all paths together. Each costs far more memory and time than its bytes.
    private static let mostParts = 400_000

    let info: DeviceInfo
    /// Set if it is a message, and no file.
    private(set) var text: String?
    /// By their IDs.
    private(set) var files: [String: File] = [:]
    /// The top-level ones.
    private(set) var names: [String] = []
    private(set) var byteCount: Int64 = 0
    private(set) var entryCount = 0

    init(_ json: Data) throws {
        guard Self.countValues(in: json) <= Self.mostParts else {
            throw HTTPError("tooLarge", "The offer has too many fields.")
        }
        guard let request = try? JSONDecoder().decode(UploadRequest.self, from: json), !request.files.isEmpty else {
            throw HTTPError("invalidArgument", "The offer is not JSON with \"info\" and at least one of \"files\".")
        }
        guard request.files.count <= Self.mostFiles else {
            throw HTTPError("tooLarge", "An offer may have \(Self.mostFiles) files.")
        }
        info = request.info
        // A preview that is only the start of a file must not be taken for all of it.
        if request.files.count == 1, let file = request.files.values.first, let preview = file.preview,
            file.fileType?.hasPrefix("text") == true, !preview.isEmpty, file.size <= preview.utf8.count
        {
            guard file.sha256.map({ ["", Secret.digest(of: preview)].contains($0.lowercased()) }) ?? true else {
                throw HTTPError(422, "invalidData", "Checksum mismatch")
            }
            (text, byteCount) = (preview, Int64(preview.utf8.count))
            return
        }
        let depths = request.files.values.map { $0.fileName.utf8.count { $0 == UInt8(ascii: "/") } + 1 }
        guard depths.reduce(0, +) <= Self.mostParts else { throw HTTPError("tooLarge", "The offer is too deep.") }
        let paths = try request.files.map { id, file in
            let path = try UploadPath(Array(file.fileName.utf8))
            guard !path.isFolder, id.utf8.count <= 256 else {
                throw HTTPError("invalidArgument", "A file needs a name, and a short ID.")
            }
            return (id: id, path: path.parts, file: file)
        }
        var tree = NameTree()
        for each in paths {
            tree.addFolders(each.path.dropLast())
            guard tree.count <= Self.mostEntries else { throw HTTPError("tooLarge", "The offer has too many folders.") }
        }
        for (id, path, file) in paths.sorted(by: { ($0.file.fileName, $0.id) < ($1.file.fileName, $1.id) }) {
            guard (0...Int64.max - byteCount).contains(file.size) else {
                throw HTTPError("invalidArgument", "A size is impossible.")
            }
            let sum = file.sha256.flatMap { $0.isEmpty ? nil : $0.lowercased() }
            guard sum.map({ $0.utf8.count == 64 && $0.allSatisfy(\.isHexDigit) }) ?? true else {
                throw HTTPError("invalidArgument", "A checksum is not a SHA-256 in hex.")
            }
            byteCount += file.size
            let modified = file.metadata?.modified.flatMap {
                $0.utf8.count < 64 ? try? Date($0, strategy: .iso8601) : nil
            }
            files[id] = File(path: tree.addFile(path), size: file.size, sha256: sum, modified: modified)
        }
        (names, entryCount) = (tree.topNames.sorted(), tree.count)
    }

    /// Roughly, by the commas and brackets outside of strings.
    private static func countValues(in json: Data) -> Int {
        var (isInString, isEscaped) = (false, false)
        return json.count { byte in
            if exchange(&isEscaped, with: false) { return false }
            isEscaped = byte == UInt8(ascii: "\\")
            if byte == UInt8(ascii: "\"") { isInString.toggle() }
            return !isInString && (byte == UInt8(ascii: ",") || byte == UInt8(ascii: "[") || byte == UInt8(ascii: "{"))
        }
    }
}

/// The names of an offer. A phone may send several files under one name, so those get numbers.
private struct NameTree {
    private struct Place: Hashable {
        let folder: Int
        let name: String
    }

    /// Each with its number as a folder; the top is 0.
    private var entries: [Place: Int] = [:]
    private var lastNumbers: [Place: Int] = [:]

    var count: Int { entries.count }
    var topNames: [String] { entries.keys.filter { $0.folder == 0 }.map(\.name) }

    @discardableResult
    mutating func addFolders(_ names: ArraySlice<String>) -> Int {
        names.reduce(0) { folder, name in
            let place = Place(folder: folder, name: name)
            entries[place] = entries[place] ?? entries.count + 1
            return entries[place] ?? 0
        }
    }

    mutating func addFile(_ path: [String]) -> [String] {
        let wanted = Place(folder: addFolders(path.dropLast()), name: path[path.count - 1])
        let dot = wanted.name.dropFirst().lastIndex(of: ".").flatMap { wanted.name[$0...].utf8.count <= 16 ? $0 : nil }
        var (stem, place) = (wanted.name[..<(dot ?? wanted.name.endIndex)].unicodeScalars, wanted)
        let ending = dot.map { wanted.name[$0...] } ?? ""
        while Substring(stem).utf8.count > 220 { stem.removeLast() }
        // Long names that differ only in what is cut off share their numbers, or each would try all that are taken.
        let series = Place(folder: wanted.folder, name: "\(Substring(stem))\(ending)")
        while entries[place] != nil {
            lastNumbers[series, default: 0] += 1
            place = Place(folder: wanted.folder, name: "\(Substring(stem)) (\(lastNumbers[series] ?? 0))\(ending)")
        }
        entries[place] = entries.count + 1
        return path.dropLast() + [place.name]
    }
}
