import EarshotFiles
import EarshotProtocol

/// What a transfer holds, for a person to decide on. The receiver takes no more than this says.
public struct FileSummary: Hashable, Sendable, Codable {
    /// The first 16 top-level names. They are a peer's words: escape them before they reach a terminal.
    public let names: [String]
    /// How many top-level files and folders there are.
    public let itemCount: Int
    /// Regular files, at any depth.
    public let fileCount: Int
    /// Files, folders and links together. Each takes room on a disk, even if it is empty.
    public let entryCount: Int
    /// The size of all files together.
    public let byteCount: Int64
    /// Nil for "no", so that it is left out of the JSON.
    private let update: Bool?

    /// Whether the sender wants the copy that it delivered earlier brought up to date.
    public var isUpdate: Bool { update == true }

    init(_ offer: TransferOffer) {
        update = offer.isUpdate ? true : nil
        names = offer.names.map(\.text)
        itemCount = offer.itemCount
        fileCount = offer.fileCount
        entryCount = offer.entryCount
        byteCount = offer.byteCount
    }
}

/// How far a transfer has come.
public struct TransferProgress: Hashable, Sendable {
    /// What the receiver has written, with what it has already from an earlier try or copy.
    public let completedByteCount: Int64
    /// The size of all files together.
    public let totalByteCount: Int64
}

/// Something under the paths given that has not arrived.
public struct SkippedFile: Hashable, Sendable {
    /// From its top-level name down.
    public let path: String
    /// Why, in words for a person. Both may be a peer's words: escape them before they reach a terminal.
    public let reason: String
}

/// A transfer that the receiver has stored, verified and synced.
public struct TransferResult: Hashable, Sendable {
    /// The regular files that have arrived.
    public internal(set) var fileCount: Int
    /// Their size together.
    public internal(set) var byteCount: Int64
    /// How much did not have to be sent, since an earlier try or an earlier copy had it.
    public internal(set) var resumedByteCount: Int64
    /// Whether nothing of an earlier try could be used, since the source has changed or what was kept is damaged.
    public internal(set) var startedOver: Bool
    /// How many entries have not arrived. The transfer is whole only if this is 0.
    public internal(set) var skippedCount = 0
    /// Which they are. A receiver knows those that were part of the offer, and 100 more from a share.
    public internal(set) var skipped: [SkippedFile] = []
    /// For the receiver, where the top-level files and folders are now. A name that was taken has a number added.
    public internal(set) var paths: [String] = []
    /// Whether all of it went into an earlier copy. An update that has found none is stored as a new copy.
    public internal(set) var foundEarlierCopy = false
    /// How many files of the earlier copy an update has replaced.
    public internal(set) var replacedFileCount = 0
    /// Entries that an update has stored under a numbered name, since what had their name was not the sender's to replace.
    /// The sender has them by its own paths, and the receiver by the new ones.
    public internal(set) var keptBoth: [String] = []
}

extension SkippedFile {
    init(_ skip: Skip) { self.init(path: skip.path, reason: skip.reason) }
}

extension TransferProgress {
    init(_ position: Int64, of offer: TransferOffer) {
        self.init(completedByteCount: position, totalByteCount: offer.byteCount)
    }
}
