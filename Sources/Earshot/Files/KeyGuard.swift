import EarshotSystem

/// Knows a private key of Earshot's among files that are to be sent, under any name and in any home. Its calls block.
struct KeyGuard {
    static let reason = "it is a device's private key, which is never sent"

    /// A key with its heading has 268 bytes, and an editor may have changed the line ends. Other files are not read.
    private static let sizes: ClosedRange<Int64> = 260...290
    private static let heading = Array(IdentityFile.heading.utf8)

    /// This node's own, which may be a link to a key with no heading.
    private let own: FileStatus?

    init(home: String?) {
        own = try? home.map {
            try OpenFolder(path: "/").status(of: OpenFolder.realPath(of: Array("\($0)/\(IdentityFile.name)".utf8)))
        }
    }

    func isKey(_ name: [UInt8], with status: FileStatus, in folder: OpenFolder) throws(FileError) -> Bool {
        guard status.kind == .file else { return false }
        if status.inode == own?.inode, status.modified == own?.modified { return true }
        guard Self.sizes.contains(status.size) || name.reversed().starts(with: IdentityFile.name.utf8.reversed()) else {
            return false
        }
        var start: [UInt8] = []
        _ = try folder.file(name).read(2 * Self.heading.count, at: 0, appendingTo: &start)
        // A byte order mark or white space may come first.
        return start.drop { !(0x21...0x7E).contains($0) }.starts(with: Self.heading)
    }
}
