import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// A file that is being written from start to end, and that notices if anything else writes to it meanwhile.
package final class StagedFile {
    package let index: Int
    let file: OpenFile
    private let size: Int64
    private let modified: FileStatus.Time
    private let checksum: any Checksum
    private var offset: Int64 = 0
    /// As it was after our last write.
    private var expected: FileStatus?
    private var wasTouched = false

    init(_ index: Int, _ entry: StagedTree.Entry, file: OpenFile, checksum: any Checksum) {
        (self.index, self.file, self.checksum) = (index, file, checksum)
        (size, modified) = (entry.size, entry.attributes.modified)
        checksum.finish()
    }

    package func close() { try? file.close() }

    package var isWhole: Bool { offset == size }

    package func write(_ bytes: ArraySlice<UInt8>) throws(FileError) {
        if let expected, !wasTouched { wasTouched = !(try file.status().showsNoWrite(since: expected)) }
        try file.write(bytes, at: offset)
        checksum.add(bytes)
        if size > Limits.batch { file.beginSync(of: bytes.count, at: offset) }
        offset += Int64(bytes.count)
        guard !isWhole, !wasTouched else { return }
        // The clock of files is coarse. Set back, the time shows even a write that follows ours at once.
        try? file.setModified(modified)
        expected = try file.status()
    }

    /// The checksum of what we wrote, and whether the file may hold something else.
    func finish() -> (checksum: UInt128, isSuspect: Bool) { (checksum.finish(), wasTouched) }
}
