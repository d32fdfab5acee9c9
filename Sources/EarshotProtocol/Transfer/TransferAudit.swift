/// Follows a sender's records and refuses any that go beyond the offer that the user accepted.
package struct TransferAudit {
    /// A share names no more entries than this of those that it has left out.
    package static let mostLeftOut = 100

    private let offer: TransferOffer
    private let resumeAt: Int64
    private var items = 0
    private var files = 0
    private var leftOut = 0
    private var isAfterEmptyFile = false
    /// How many folders are open.
    package private(set) var depth = 0
    /// Files, folders and links so far.
    package private(set) var entries = 0
    /// The bytes of all files so far, with those that are not sent in the walk and those abandoned.
    package private(set) var position: Int64 = 0
    /// The bytes of the current file that are still to come.
    package private(set) var remaining: Int64 = 0
    package private(set) var hasEnded = false

    /// No data that lies before `resumeAt` is to come.
    package init(offer: TransferOffer, resumeAt: Int64) {
        self.offer = offer
        self.resumeAt = resumeAt
    }

    /// How much of a file the receiver has already, given where the file starts. Both sides go by this.
    package static func bytesKept(of size: Int64, startingAt start: Int64, resumeAt: Int64) -> Int64 {
        min(size, max(0, resumeAt - start))
    }

    package mutating func check(_ record: TransferRecord) throws(Violation) {
        guard !hasEnded else { throw Violation("a record after the end") }
        let followsEmptyFile = exchange(&isAfterEmptyFile, with: false)
        switch (record, remaining > 0) {
        case (.data(let bytes), true):
            guard bytes.count <= remaining else { throw Violation("a file is longer than announced") }
            advance(by: Int64(bytes.count))
        case (.abandon, let isInFile) where isInFile || followsEmptyFile:
            advance(by: remaining)
        case (.folder(let name, _), false):
            try count(name)
            depth += 1
            guard depth <= Limits.folderDepth else { throw Violation("folders are nested too deeply") }
        case (.origin, false) where depth == 0 && offer.canCompare:
            break
        case (.leftOut, false) where offer.canCompare && leftOut < Self.mostLeftOut:
            leftOut += 1
        case (.endOfFolder, false) where depth > 0:
            depth -= 1
        case (.file(let name, _, let size), false):
            try count(name)
            files += 1
            guard files <= offer.fileCount, size <= offer.byteCount - position else {
                throw Violation("it sends more than it offered")
            }
            remaining = size
            isAfterEmptyFile = size == 0
            advance(by: Self.bytesKept(of: size, startingAt: position, resumeAt: resumeAt))
        case (.link(let name, _, let target), false):
            try count(name)
            guard LinkTarget(target, depth: depth) != nil else { throw Violation("a link leads out of the folder") }
        case (.end, false):
            guard depth == 0,
                (items, files, entries, position) == (
                    offer.itemCount, offer.fileCount, offer.entryCount, offer.byteCount
                )
            else { throw Violation("it ended before it had sent all that it offered") }
            hasEnded = true
        default:
            throw Violation("a record out of turn")
        }
    }

    private mutating func advance(by count: Int64) {
        position += count
        remaining -= count
    }

    private mutating func count(_ name: FileName) throws(Violation) {
        entries += 1
        if depth == 0 {
            guard items >= offer.names.count || offer.names[items] == name else {
                throw Violation("a name is not the one offered")
            }
            items += 1
        }
        guard entries <= offer.entryCount, items <= offer.itemCount else {
            throw Violation("it sends more than it offered")
        }
    }
}
