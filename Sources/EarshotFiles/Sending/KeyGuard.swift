import EarshotSystem

/// Knows a private key of Earshot's among files that are to be sent, under any name and in any home. Its calls block.
package struct KeyGuard {
    package static let reason = "it is a device's private key, which is never sent"

    /// A key with its heading has 268 bytes, and an editor may have changed the line ends. Other files are not read.
    private static let sizes: ClosedRange<Int64> = 260...290

    private let fileName: String
    private let heading: [UInt8]
    /// This node's own, which may be a link to a key with no heading.
    private let own: FileStatus?

    package init(home: String?, fileName: String, heading: String) {
        (self.fileName, self.heading) = (fileName, Array(heading.utf8))
        own = try? home.map {
            try OpenFolder(path: "/").status(of: OpenFolder.realPath(of: Array("\($0)/\(fileName)".utf8)))
        }
    }

    func isKey(_ name: [UInt8], with status: FileStatus, in folder: OpenFolder) throws(FileError) -> Bool {
        guard status.kind == .file else { return false }
        if status.inode == own?.inode, status.modified == own?.modified { return true }
        guard Self.sizes.contains(status.size) || name.reversed().starts(with: fileName.utf8.reversed()) else {
            return false
        }
        let start = try folder.file(name).contents(limit: 2 * heading.count)
        // A byte order mark or white space may come first.
        return start.drop { !(0x21...0x7E).contains($0) }.starts(with: heading)
    }
}
