import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// The receiver's side of "which blocks do you lack?", which serves resuming, updating and repairing alike.
///
/// During the walk it finds what there is of each file: in the staging folder from an earlier try, or in the earlier copy.
/// Then it hands each ``ContentRecord`` to that file's ``FileAssembly``. Its calls block.
final class Comparer {
    private let tree: StagedTree
    private let earlier: EarlierCopy
    private let workshop: FileAssembly.Workshop
    /// For each open folder, and the top, the names that an earlier try has left and the walk has not come to. Asking
    /// the file system would not do: it may ignore case.
    private var leftOvers: [Set<[UInt8]>]
    /// By entry, until each is whole.
    private var assemblies: [FileAssembly?] = []
    private var holdings: [TransferReply.Holding] = []
    private var replies: [TransferReply] = []
    private var roundsEnded = 0
    private var unfinished = 0
    private var stagedBytes: Int64 = 0
    private var neededBytes: Int64 = 0
    private var progress: Int64 = 0
    private(set) var reusedBytes: Int64 = 0

    var hasEnded: Bool { roundsEnded == 3 }
    /// Kept bytes count at once, and then new ones as they come. Nil during the walk.
    var position: Int64? { roundsEnded == 0 ? nil : progress }
    var startedOver: Bool { stagedBytes > 0 && reusedBytes == 0 }

    init(_ tree: StagedTree, _ earlier: EarlierCopy, leftOvers: [[UInt8]], cryptography: any Cryptography) {
        (self.tree, self.earlier, self.leftOvers) = (tree, earlier, [Set(leftOvers)])
        workshop = FileAssembly.Workshop(tree: tree, earlier: earlier, cryptography: cryptography)
    }

    func takeReplies() -> [TransferReply] {
        tellHoldings()
        return exchange(&replies, with: [])
    }

    func closeFiles() { workshop.closeFiles() }

    // MARK: The walk

    func enter(_ index: Int) throws(FileError) {
        findEarlier(index)
        guard let kept = try takeLeftOver(index) else {
            try tree.makeFolder(index)
            return leftOvers.append([])
        }
        let permissions = tree.permissions(of: index) | 0o700
        if kept.permissions != permissions {
            try? tree.holder(of: index).setPermissions(of: tree.location(of: index), to: permissions)
        }
        tree.entries[index].state = .staged
        leftOvers.append(Set(try tree.folder(index).names()))
    }

    /// Removes what the sender has no more.
    func leave(_ folder: Int?) throws(FileError) {
        for name in leftOvers.removeLast() { try tree.folder(folder).remove(name) }
    }

    /// Says whether the earlier copy has just this link.
    func hasLink(_ index: Int, to target: [UInt8]) throws(FileError) -> Bool {
        _ = try takeLeftOver(index)
        findEarlier(index)
        guard tree.entries[index].earlier.flatMap(earlier.target(ofLink:)) == target else { return false }
        (tree.entries[index].state, tree.entries[index].checksum) = (.unchanged, tree.checksum.of(target))
        return true
    }

    func expect(_ index: Int) throws(FileError) {
        let (size, copySize) = (tree.entries[index].size, findEarlier(index)?.size)
        let assembly = FileAssembly(index, size: size, stagedSize: try takeLeftOver(index)?.size, copySize: copySize)
        assemblies += repeatElement(nil, count: index - assemblies.count)
        assemblies.append(assembly)
        unfinished += 1
        stagedBytes += assembly.counted
        progress += assembly.counted
        // A file of another size than its copy needs room for all of it. Of the others that is not known yet.
        if copySize != size { neededBytes += size - assembly.counted }
        if assembly.audit.held > 0 { holdings.append(.init(entry: index, length: assembly.audit.held)) }
        if holdings.count == TransferReply.mostHoldings { tellHoldings() }
    }

    func endWalk() throws {
        try leave(nil)
        try tree.staging.requireRoom(for: neededBytes, besideOldFiles: !earlier.entries.isEmpty)
        tellHoldings()
        endRound()
    }

    @discardableResult
    private func findEarlier(_ index: Int) -> FileStatus? {
        let entry = tree.entries[index]
        guard entry.state != .skipped else { return nil }
        let found =
            if let parent = entry.parent {
                tree.entries[parent].earlier.flatMap {
                    earlier.takeChild(entry.name, of: $0, kind: entry.kind, using: tree.checksum)
                }
            } else {
                earlier.takeItem(
                    entry.name, from: tree.items[index]?.origin ?? 0, kind: entry.kind, using: tree.checksum)
            }
        (tree.entries[index].earlier, tree.entries[index].stamp) = (found?.index, found?.status.modified)
        return found?.status
    }

    /// Nil, with anything of that name removed, unless an earlier try has left a file or a folder that can be used.
    private func takeLeftOver(_ index: Int) throws(FileError) -> FileStatus? {
        let name = tree.location(of: index)
        guard !leftOvers[leftOvers.count - 1].isEmpty, leftOvers[leftOvers.count - 1].remove(name) != nil else {
            return nil
        }
        let (folder, kind) = (try tree.holder(of: index), tree.entries[index].kind)
        let (status, isWanted) = (try folder.status(of: name), tree.entries[index].state != .skipped)
        // Writing to a file that has a second name would change that one too.
        if isWanted, status.kind == kind, kind == .folder || (kind == .file && !status.hasOtherNames) { return status }
        try folder.remove(name)
        return nil
    }

    private func tellHoldings() { if !holdings.isEmpty { replies.append(.holds(exchange(&holdings, with: []))) } }

    private func endRound() {
        roundsEnded += 1
        if !hasEnded { replies.append(.answered) }
    }

    // MARK: The content

    func apply(_ record: ContentRecord) throws {
        guard !hasEnded else { throw Violation("a record after the end") }
        switch record {
        case .bytes(let entry, let offset, let bytes):
            try change(entry) { try $0.write(bytes, at: offset, in: workshop) }
        case .hash(let entry, let hash) where roundsEnded == 1:
            try change(entry) { assembly in
                if let block = try assembly.compare(hash, in: workshop) { replies.append(.lacks(entry: entry, block)) }
            }
        case .checksum(let entry, let checksum) where roundsEnded == 1:
            try change(entry) { try $0.take(checksum, in: workshop) }
        case .drop(let entry): try change(entry) { try $0.drop(in: workshop) }
        case .end where roundsEnded == 1 || unfinished == 0:
            // Only now is it known which files of the earlier copy must be written anew.
            try tree.staging.requireRoom(
                for: assemblies.reduce(0) { $0 + ($1?.roomNeeded ?? 0) }, besideOldFiles: !earlier.entries.isEmpty)
            endRound()
        default: throw Violation("a record out of turn")
        }
    }

    private func change(_ entry: Int, _ body: (FileAssembly) throws -> Void) throws {
        guard entry < assemblies.count, let assembly = assemblies[entry] else {
            throw Violation("a record for a file that is not expected")
        }
        progress -= assembly.counted
        try body(assembly)
        progress += assembly.counted
        guard assembly.isOver else { return }
        assemblies[entry] = nil
        unfinished -= 1
        if tree.entries[entry].state != .skipped { reusedBytes += assembly.matchedBytes }
    }
}
