import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// Puts one file together from what an earlier try has left, the earlier copy, and the bytes that come. Its calls block.
///
/// Nothing that was pieced together counts until all of it has been read back, and has the sender's checksum.
final class FileAssembly {
    /// What all assemblies of a transfer share. Only two files are at work at a time: one is compared, and one written.
    final class Workshop {
        fileprivate let tree: StagedTree
        fileprivate let earlier: EarlierCopy
        fileprivate let cryptography: any Cryptography
        fileprivate var comparing: (index: Int, staged: OpenFile?, copy: OpenFile?, before: FileStatus?)?
        fileprivate var writing: (index: Int, file: OpenFile)?

        init(tree: StagedTree, earlier: EarlierCopy, cryptography: any Cryptography) {
            (self.tree, self.earlier, self.cryptography) = (tree, earlier, cryptography)
        }

        func closeFiles() { (comparing, writing) = (nil, nil) }
    }

    private static let syncedAtOnce: Int64 = 4 << 20

    private let index: Int
    private let size: Int64
    private let keptBytes: Int64
    private let copySize: Int64?
    private var isStaged: Bool
    /// In ascending order.
    private var fromCopy: [Range<Int64>] = []
    private var isKeptWhole: Bool
    private var cameBytes: Int64 = 0
    private(set) var matchedBytes: Int64 = 0
    private(set) var audit: ContentAudit
    private(set) var isOver = false

    init(_ index: Int, size: Int64, stagedSize: Int64?, copySize: Int64?) {
        (self.index, self.size, self.copySize) = (index, size, copySize)
        (keptBytes, isStaged, isKeptWhole) = (
            min(size, stagedSize ?? 0), stagedSize != nil, stagedSize == size && size > 0
        )
        audit = ContentAudit(size: size, held: min(size, max(stagedSize ?? 0, copySize ?? 0)))
    }

    /// Its share of the transfer's progress, which never falls.
    var counted: Int64 { isOver ? size : min(size, max(keptBytes, matchedBytes) + cameBytes) }

    var roomNeeded: Int64 { max(0, size - keptBytes - cameBytes) }

    /// Gives the block if neither file has it.
    func compare(_ hash: ArraySlice<UInt8>, in shop: Workshop) throws -> Range<Int64>? {
        let block = try audit.takeHash()
        if shop.comparing?.index != index {
            let staged = isStaged ? try? shop.tree.holder(of: index).file(shop.tree.location(of: index)) : nil
            let copy = shop.tree.entries[index].earlier.flatMap(shop.earlier.file)
            shop.comparing = (index, staged, copy, try staged?.status())
        }
        func has(_ file: OpenFile?) -> Bool {
            (try? file?.bytes(in: block)).map(shop.cryptography.sha256)?[...] == hash
        }
        // With blocks of any length, a sender could guess its way through an edited copy byte by byte.
        if block.count == Limits.block || block.upperBound == copySize, has(shop.comparing?.copy) {
            let start =
                fromCopy.last?.upperBound == block.lowerBound ? fromCopy.removeLast().lowerBound : block.lowerBound
            fromCopy.append(start..<block.upperBound)
            isKeptWhole = false
        } else if !has(shop.comparing?.staged) {
            audit.ask(for: block)
            isKeptWhole = false
            return block
        }
        matchedBytes += Int64(block.count)
        return nil
    }

    func write(_ bytes: ArraySlice<UInt8>, at offset: Int64, in shop: Workshop) throws {
        try audit.take(bytes.count, at: offset)
        cameBytes += Int64(bytes.count)
        if let file = try fileToWrite(in: shop) {
            try file.write(bytes, at: offset)
            if size > Limits.batch { file.beginSync(of: bytes.count, at: offset) }
        }
        try finishIfComplete(in: shop)
    }

    func take(_ checksum: UInt128, in shop: Workshop) throws {
        try audit.take(checksum: checksum)
        // It may have been written to after one of its blocks was compared.
        if isKeptWhole, let (_, staged, _, before) = shop.comparing, let before {
            isKeptWhole = try staged?.status().showsNoWrite(since: before) == true
        }
        shop.comparing = nil
        try finishIfComplete(in: shop)
    }

    func drop(in shop: Workshop) throws {
        isOver = true
        if shop.comparing?.index == index { shop.comparing = nil }
        if shop.writing?.index == index { shop.writing = nil }
        guard shop.tree.entries[index].state != .skipped else { return }
        if isStaged { try shop.tree.abandon(index) } else { shop.tree.skip(index, StagedTree.changedAtSender) }
    }

    /// Nil if the file system will not have it.
    private func fileToWrite(in shop: Workshop) throws -> OpenFile? {
        if let (open, file) = shop.writing, open == index { return file }
        try shop.writing.take()?.file.close()
        let tree = shop.tree
        guard tree.entries[index].state != .skipped else { return nil }
        let file = try isStaged ? tree.reopenFile(index) : tree.makeFile(index)
        isStaged = file != nil
        shop.writing = file.map { (index, $0) }
        return file
    }

    private func finishIfComplete(in shop: Workshop) throws {
        guard audit.isComplete, let checksum = audit.checksum else { return }
        isOver = true
        let tree = shop.tree
        if copySize == size, size == 0 || fromCopy == [0..<size] {
            if isStaged { try tree.holder(of: index).remove(tree.location(of: index)) }
            (tree.entries[index].state, tree.entries[index].checksum) = (.unchanged, checksum)
            return
        }
        guard let file = try fileToWrite(in: shop) else { return }
        shop.writing = nil
        guard try isKeptWhole || assemble(file, in: shop) == checksum else {
            try? file.close()
            return try tree.abandon(index)
        }
        try tree.finish(index, file, checksum: checksum, isKept: true)
    }

    /// Fills in the blocks of the earlier copy, and gives the checksum of the whole.
    private func assemble(_ file: OpenFile, in shop: Workshop) throws -> UInt128? {
        try file.truncate(to: size)
        let (checksum, copy) = (
            shop.tree.checksum, fromCopy.isEmpty ? nil : shop.tree.entries[index].earlier.flatMap(shop.earlier.file)
        )
        checksum.finish()
        var (offset, synced, dropped): (Int64, Int64, Int64) = (0, 0, 0)
        for range in fromCopy + [size..<size] {
            for block in (offset..<range.lowerBound).blocks {
                guard let bytes = try file.bytes(in: block) else { return nil }
                checksum.add(bytes[...])
            }
            for block in range.blocks {
                guard let bytes = try copy?.bytes(in: block) else { return nil }
                checksum.add(bytes[...])
                try file.write(bytes[...], at: block.lowerBound)
                guard block.upperBound - synced >= Self.syncedAtOnce else { continue }
                file.beginSync(of: Int(block.upperBound - synced), at: exchange(&synced, with: block.upperBound))
                guard synced - dropped > 16 * Self.syncedAtOnce else { continue }
                try shop.tree.staging.syncing { try file.writeOut(dropped..<dropped + Self.syncedAtOnce) }
                dropped += Self.syncedAtOnce
            }
            offset = range.upperBound
        }
        return checksum.finish()
    }
}
