import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// After the walk of a transfer that compares: sends the bytes that the receiver needs, and the hashes of those that it
/// holds. The two take turns, so new bytes flow while kept ones are checked.
package final class ContentMaker: BatchMaker, @unchecked Sendable {
    /// How much is read for one batch of hashes: little enough that the receiver can soon start on the same.
    private static let hashedAtOnce = 4 << 20
    /// Opening a file takes about as long as hashing this much.
    private static let costOfFile = 8 << 10

    private let listing: Listing
    private let cryptography: any Cryptography
    private let checksum: any Checksum
    private let (foldersToSend, foldersToHash) = (SourceFolders(), SourceFolders())
    private var toSend: ArraySlice<(entry: Int, range: Range<Int64>)>
    private var toHash: ArraySlice<TransferReply.Holding>
    private var sending: (entry: Int, file: OpenFile)?
    private var hashing: SourceFile?
    private var isTurnOfHashes = false
    package private(set) var hasEnded = false
    package private(set) var abandoned: [Int: String] = [:]

    private init(
        _ listing: Listing, toSend: [(entry: Int, range: Range<Int64>)], toHash: [TransferReply.Holding],
        cryptography: any Cryptography
    ) {
        (self.listing, self.toSend, self.toHash) = (listing, toSend[...], toHash[...])
        (self.cryptography, checksum) = (cryptography, cryptography.makeChecksum())
    }

    /// For the round that follows the walk.
    package convenience init(_ listing: Listing, holdings: [TransferReply.Holding], cryptography: any Cryptography) {
        var (told, toSend, toHash) = (holdings[...], [(Int, Range<Int64>)](), [TransferReply.Holding]())
        for (index, entry) in listing.entries.enumerated() where entry.status.kind == .file {
            let held = told.first?.entry == index ? told.removeFirst().length : 0
            if held < entry.size { toSend.append((index, held..<entry.size)) }
            toHash.append(.init(entry: index, length: held))
        }
        self.init(listing, toSend: toSend, toHash: toHash, cryptography: cryptography)
    }

    /// For the last round.
    package convenience init(
        _ listing: Listing, lacking: [(entry: Int, range: Range<Int64>)], cryptography: any Cryptography
    ) {
        self.init(listing, toSend: lacking, toHash: [], cryptography: cryptography)
    }

    package func next() -> [UInt8] {
        var batch: [UInt8] = []
        // A file that is sent whole is checked just after, while it is still in the cache.
        let isHashingDue = toHash.first.map { $0.length > 0 || $0.entry < toSend.first?.entry ?? .max } ?? false
        isTurnOfHashes = isHashingDue && (toSend.isEmpty || !isTurnOfHashes)
        if isTurnOfHashes { addHashes(to: &batch) } else { addBytes(to: &batch) }
        if toSend.isEmpty, toHash.isEmpty {
            ContentRecord.end.encode(into: &batch)
            hasEnded = true
        }
        return batch
    }

    /// These bytes need no checking here: the receiver holds the file to the checksum of one unbroken reading.
    private func addBytes(to batch: inout [UInt8]) {
        while batch.count < Limits.batch, let (entry, range) = toSend.first {
            guard abandoned[entry] == nil, !range.isEmpty else {
                toSend.removeFirst()
                continue
            }
            let block = range.lowerBound..<min(range.upperBound, range.lowerBound + Int64(Limits.block))
            do {
                let bytes = try SourceFile.Trouble.catching {
                    if sending?.entry != entry { sending = (entry, try foldersToSend.file(entry, of: listing.entries)) }
                    guard let bytes = try sending?.file.bytes(in: block) else { throw SourceFile.Trouble.changed }
                    return bytes
                }
                ContentRecord.bytes(entry: entry, offset: block.lowerBound, bytes[...]).encode(into: &batch)
                toSend[toSend.startIndex].range = block.upperBound..<range.upperBound
            } catch {
                drop(entry, error, in: &batch)
            }
        }
    }

    private func addHashes(to batch: inout [UInt8]) {
        var work = 0
        while work < Self.hashedAtOnce, let holding = toHash.first {
            do {
                if abandoned[holding.entry] == nil, try !hashBlock(of: holding, into: &batch, work: &work) { continue }
            } catch {
                drop(holding.entry, error, in: &batch)
            }
            hashing = nil
            toHash.removeFirst()
            work += Self.costOfFile
        }
    }

    /// Says whether the file has ended.
    private func hashBlock(of holding: TransferReply.Holding, into batch: inout [UInt8], work: inout Int)
        throws(SourceFile.Trouble) -> Bool
    {
        var file: SourceFile
        if let open = hashing.take() {
            file = open
        } else {
            file = try SourceFile(holding.entry, of: listing, in: foldersToHash, checksum: checksum)
        }
        let isHeld = file.offset < holding.length
        var block: [UInt8] = []
        try file.read(
            Int(min(Int64(Limits.block), (isHeld ? holding.length : file.size) - file.offset)), appendingTo: &block)
        work += block.count
        if isHeld { ContentRecord.hash(entry: file.index, cryptography.sha256(block)[...]).encode(into: &batch) }
        guard file.remaining == 0 else {
            hashing = file
            return false
        }
        ContentRecord.checksum(entry: file.index, try file.finish()).encode(into: &batch)
        return true
    }

    private func drop(_ entry: Int, _ trouble: SourceFile.Trouble, in batch: inout [UInt8]) {
        ContentRecord.drop(entry: entry).encode(into: &batch)
        abandoned[entry] = trouble.reason
    }
}
