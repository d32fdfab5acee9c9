import EarshotProtocol
import EarshotSystem

/// An entry of a tree that is kept as a list, in which a folder comes before what it holds.
package protocol TreeEntry {
    var name: FileName { get }
    /// The place of its folder in the list; nil at the top.
    var parent: Int? { get }
}

extension Array where Element: TreeEntry {
    /// For a person: from the top-level name down.
    package func path(of index: Int) -> String {
        sequence(first: index) { self[$0].parent }.reversed().map { self[$0].name.text }.joined(separator: "/")
    }
}

/// Opens the folders of such a tree, never through a link. It keeps those on the way to the last one open.
final class FolderCursor {
    private var open: [(index: Int, folder: OpenFolder)] = []

    /// - Parameters:
    ///   - index: The folder.
    ///   - entries: Its tree.
    ///   - step: Opens one folder, given the one that holds it, or nil for a top-level one.
    func folder(
        _ index: Int, of entries: [some TreeEntry], step: (Int, OpenFolder?) throws(FileError) -> OpenFolder
    ) throws(FileError) -> OpenFolder {
        if let depth = open.lastIndex(where: { $0.index == index }) {
            open.removeLast(open.count - depth - 1)
            return open[depth].folder
        }
        var holder: OpenFolder?
        if let parent = entries[index].parent {
            holder = try folder(parent, of: entries, step: step)
        } else {
            open = []
        }
        let folder = try step(index, holder)
        open.append((index, folder))
        return folder
    }

    func closeAll() { open = [] }
}

/// Something that has not arrived, and why, in words for a person.
package struct Skip: Sendable {
    package let path: String
    package let reason: String

    package init(path: String, reason: String) { (self.path, self.reason) = (path, reason) }
}

extension FileAttributes {
    init(_ status: FileStatus) {
        self.init(
            permissions: status.permissions, seconds: status.modified.seconds, nanoseconds: status.modified.nanoseconds)
    }

    var modified: FileStatus.Time { FileStatus.Time(seconds: seconds, nanoseconds: nanoseconds) }
}
