import EarshotPlatform

/// Reads one file of a listing for a sender that is not a transfer, and fails unless it is as it was listed. Its calls block.
package struct ListedFileReader {
    package struct Failure: Error {
        package let reason: String
    }

    private var file: SourceFile

    package init(_ index: Int, of listing: Listing, checksum: any Checksum) throws(Failure) {
        do {
            file = try SourceFile(index, of: listing, in: SourceFolders(), checksum: checksum)
            try file.requireAsListed(in: listing)
            if file.size == 0 { _ = try file.finish() }
        } catch {
            throw Failure(reason: error.reason)
        }
    }

    /// The last bytes come only if the file has not changed meanwhile.
    package mutating func read(upTo limit: Int) throws(Failure) -> [UInt8] {
        guard file.remaining > 0 else { return [] }
        var bytes: [UInt8] = []
        do {
            try file.read(Int(min(Int64(limit), file.remaining)), appendingTo: &bytes)
            if file.remaining == 0 { _ = try file.finish() }
        } catch {
            throw Failure(reason: error.reason)
        }
        return bytes
    }
}
