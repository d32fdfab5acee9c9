import Earshot
import EarshotFoundation
import EarshotLibC

/// A message, a transfer or a note in a conversation.
public struct Entry: Equatable, Sendable, Encodable {
    /// Ascending, and exact as a JavaScript number.
    public typealias ID = Int64

    public enum Direction: String, Sendable, Encodable {
        case incoming, outgoing, note
    }

    public enum Status: String, Sendable, Encodable {
        /// Offered, and not yet taken.
        case waiting
        /// In the outbox, until its device is there.
        case queued
        case sending, delivered, failed, cancelled

        public var isFinal: Bool { [.delivered, .failed, .cancelled].contains(self) }
    }

    /// The most text that a person can send in one message.
    public static let largestText = 64 << 10
    /// A longer line, as a program may send, becomes no entry. None is ever cut.
    public static let largestIncomingText = 1 << 20

    public internal(set) var id: ID = 0
    public let conversation: ConversationID
    public internal(set) var time = Date()
    public var direction: Direction
    public let sender: String
    public internal(set) var text = ""
    public internal(set) var status: Status
    public internal(set) var problem: String?
    public var transfer: Transfer?
    /// For a line to all, once it is final: the names of those who have it.
    public internal(set) var deliveredTo: [String]?

    /// While the outbox has it: the job's ID.
    public internal(set) var job: String?

    /// For a list of conversations.
    var preview: String { String((transfer?.items.first?.name ?? text).unicodeScalars.prefix(100)) }
}

public struct Transfer: Equatable, Sendable, Codable {
    public struct Item: Equatable, Sendable, Codable {
        private static let pictureEndings = [".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif"]

        public var name: String
        public var size: Int64?
        public var isFolder = false
        public var isPicture = false
        public var canDownload = false
        public var path: String?
        /// The name that a guest gave, if it is stored under another.
        public var sentAs: String?

        public init(name: String) { self.name = name }

        /// Something that lies on this device's disk.
        public init(path: String, name: String? = nil) {
            var status = stat()
            let kind = lstat(path, &status) == 0 ? status.st_mode & S_IFMT : 0
            let lastPart = path.utf8.split(separator: UInt8(ascii: "/")).last
            self.name = name ?? lastPart.map { String(decoding: $0, as: UTF8.self) } ?? path
            self.path = path
            size = kind == S_IFREG ? Int64(status.st_size) : nil
            isFolder = kind == S_IFDIR
            canDownload = kind == S_IFREG
            isPicture = canDownload && Self.pictureEndings.contains(where: path.lowercased().hasSuffix)
        }
    }

    /// More are counted, and not listed.
    public static let itemsListed = 200

    public var fileCount: Int
    public var itemCount: Int
    public var bytes: Int64 = 0
    public var total: Int64
    public var items: [Item]

    public init(fileCount: Int, itemCount: Int, total: Int64, items: [Item]) {
        self.fileCount = fileCount
        self.itemCount = itemCount
        self.total = total
        self.items = Array(items.prefix(Self.itemsListed))
    }

    /// Files that have arrived here. Nil if there are no paths.
    init?(fileCount: Int, total: Int64, storedAt paths: [String]) {
        guard !paths.isEmpty else { return nil }
        self.init(
            fileCount: fileCount, itemCount: paths.count, total: total,
            items: paths.prefix(Self.itemsListed).map { Item(path: $0) })
    }

    init(_ summary: FileSummary) {
        self.init(
            fileCount: summary.fileCount, itemCount: summary.itemCount, total: summary.byteCount,
            items: summary.names.map(Item.init(name:)))
    }
}

extension Entry {
    static let stoppedEarly = "Earshot stopped before this was confirmed."

    static func check(_ text: String) throws {
        guard !text.isEmpty else { throw AppError("invalidArgument", "The message is empty.") }
        guard text.utf8.count <= largestText else {
            throw AppError("tooLarge", "A message may have 64 KiB of text, so that was not sent. Send it as a file.")
        }
    }

    init(note text: String, in conversation: ConversationID) {
        self.init(conversation: conversation, direction: .note, sender: "", text: text, status: .delivered)
    }
}
