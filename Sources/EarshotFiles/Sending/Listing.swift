import EarshotProtocol
import EarshotSystem

/// Files and folders as they were when they were looked through.
package struct Listing: Sendable {
    package struct Entry: TreeEntry, Sendable {
        package let name: FileName
        package let status: FileStatus
        package let parent: Int?
        /// A link's target, or the real path of a top-level entry.
        var extra: [UInt8] = []

        package var size: Int64 { status.kind == .file ? status.size : 0 }
    }

    /// Depth first.
    package let entries: [Entry]
    package var offer: TransferOffer
    package let skipped: [Skip]
    /// Whether the receiver hears which those are, and not only how many.
    package var tellsSkipped = false
    /// Of the files that are likeliest to grow, by entry. Only this tells a file that has grown from one that has been
    /// written anew.
    var checksums: [Int: UInt128] = [:]
}

/// Opens the entries of a listing, never through a link that has appeared since. Its calls block.
final class SourceFolders {
    private let cursor = FolderCursor()
    private var lastHolder: (path: ArraySlice<ArraySlice<UInt8>>, folder: OpenFolder)?

    func file(_ index: Int, of entries: [Listing.Entry]) throws(FileError) -> OpenFile {
        var holder: OpenFolder?
        if let parent = entries[index].parent {
            holder = try cursor.folder(parent, of: entries) { index, holder throws(FileError) in
                let (folder, name) = try location(of: entries[index], in: holder)
                return try folder.folder(name)
            }
        }
        let (folder, name) = try location(of: entries[index], in: holder)
        return try folder.file(name)
    }

    /// The folder that holds a real path, and the name there.
    func location(of path: [UInt8]) throws(FileError) -> (OpenFolder, [UInt8]) {
        let names = path.split(separator: UInt8(ascii: "/"))
        let folder: OpenFolder
        if let lastHolder, lastHolder.path == names.dropLast() {
            folder = lastHolder.folder
        } else {
            folder = try OpenFolder(path: "/").descending(names.dropLast().map(Array.init))
            lastHolder = (names.dropLast(), folder)
        }
        return (folder, Array(names.last ?? []))
    }

    private func location(of entry: Listing.Entry, in holder: OpenFolder?) throws(FileError) -> (OpenFolder, [UInt8]) {
        guard let holder else { return try location(of: entry.extra) }
        return (holder, entry.name.bytes)
    }
}
