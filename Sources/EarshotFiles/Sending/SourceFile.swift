import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// Reads one listed file from start to end, and finds out whether what it read was ever the file's content.
///
/// A file's times and size can only raise a doubt. The content settles it: the file is read again, and must be the same.
struct SourceFile {
    /// Why a file cannot be sent.
    struct Trouble: Error {
        static let changed = Trouble(reason: "it changed while it was being sent")

        let reason: String

        static func catching<Value>(_ body: () throws -> Value) throws(Trouble) -> Value {
            do { return try body() } catch { throw error as? Trouble ?? Trouble(reason: "\(error)") }
        }
    }

    let index: Int
    let size: Int64
    private(set) var offset: Int64 = 0
    private let file: OpenFile
    private let checksum: any Checksum
    private let listedChecksum: UInt128?
    private let statusAtStart: FileStatus
    /// Whether its times may fail to show a write. That matters only if reading it takes a while.
    private let isDoubtful: Bool
    private var mustMatchListing = false

    init(_ index: Int, of listing: Listing, in folders: SourceFolders, checksum: any Checksum) throws(Trouble) {
        let file = try Trouble.catching { try folders.file(index, of: listing.entries) }
        (self.index, self.file, self.checksum) = (index, file, checksum)
        (size, listedChecksum) = (listing.entries[index].size, listing.checksums[index])
        statusAtStart = try Trouble.catching { try file.status() }
        isDoubtful = size > Limits.block && (!file.isOnNativeFileSystem || file.hasWriters != false)
        let hasGrown = statusAtStart.size > size
        guard statusAtStart.kind == .file, statusAtStart.size >= size, !hasGrown || size == 0 || listedChecksum != nil
        else { throw .changed }
        checksum.finish()
    }

    /// For a receiver that keeps the start from an earlier try and cannot compare it. Any other content would be spliced.
    mutating func requireAsListed(in listing: Listing) throws(Trouble) {
        mustMatchListing = listedChecksum != nil
        guard mustMatchListing || statusAtStart.showsNoWrite(since: listing.entries[index].status) else {
            throw .changed
        }
    }

    var remaining: Int64 { size - offset }

    /// Appends the next `count` bytes, or nothing if it throws.
    mutating func read(_ count: Int, appendingTo bytes: inout [UInt8]) throws(Trouble) {
        let start = bytes.count
        do {
            guard try file.read(count, at: offset, appendingTo: &bytes) == count else { throw Trouble.changed }
        } catch {
            bytes.removeLast(bytes.count - start)
            throw error as? Trouble ?? Trouble(reason: "\(error)")
        }
        checksum.add(bytes[start...])
        offset += Int64(count)
    }

    /// Call it at the end. Gives the checksum of what was read.
    func finish() throws(Trouble) -> UInt128 {
        let read = checksum.finish()
        if read == listedChecksum { return read }
        return try Trouble.catching {
            // Some files, as in /proc, claim to be empty and are not.
            if size == 0, try file.bytes(in: 0..<1) != nil, try file.status().size == 0 { throw Trouble.changed }
            guard size > 0 else { return read }
            guard statusAtStart.size == size, !mustMatchListing else { throw Trouble.changed }
            let isQuiet = try file.status().showsNoWrite(since: statusAtStart) && !isDoubtful
            if isQuiet, size <= Limits.block || file.hasWriters == false { return read }
            guard try file.checksum(ofFirst: size, using: checksum) == read else { throw Trouble.changed }
            return read
        }
    }
}
