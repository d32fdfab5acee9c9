import EarshotApp
import EarshotHTTP

// What the routes for entries have in common on both pages.

struct EntryPage: Encodable {
    let entries: [Entry]
    let hasMore: Bool

    init(_ found: (entries: [Entry], hasMore: Bool)) { (entries, hasMore) = found }
}

struct AboutEntry: Decodable {
    let entry: Entry.ID
}

extension HTTPRequest {
    var entryBefore: Entry.ID? { text("before").flatMap { Entry.ID($0) } }

    /// For `GET api/files/ENTRY/INDEX`.
    var namedFile: (entry: Entry.ID, index: Int)? {
        let parts = Array(path)
        guard method == "GET", parts.count == 4, parts.starts(with: ["api", "files"]), let entry = Entry.ID(parts[2]),
            let index = Int(parts[3])
        else { return nil }
        return (entry, index)
    }
}

extension HTTPError {
    init(inApp error: any Error) {
        self = (error as? AppError).map { HTTPError($0.code, $0.message) } ?? HTTPError(error)
    }
}
