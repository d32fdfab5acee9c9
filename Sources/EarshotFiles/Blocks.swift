import EarshotPlatform
import EarshotProtocol
import EarshotSystem

extension Range<Int64> {
    /// Cut into pieces that are read or sent one at a time.
    var blocks: some Sequence<Range<Int64>> {
        stride(from: lowerBound, to: upperBound, by: Limits.block).lazy.map { [upperBound] in
            $0..<Swift.min(upperBound, $0 + Int64(Limits.block))
        }
    }
}

extension OpenFile {
    /// Nil if the file ends before the range does.
    func bytes(in range: Range<Int64>) throws(FileError) -> [UInt8]? {
        var bytes: [UInt8] = []
        return try read(range.count, at: range.lowerBound, appendingTo: &bytes) == range.count ? bytes : nil
    }

    /// Of its first `size` bytes. Nil if it is shorter.
    func checksum(ofFirst size: Int64, using checksum: any Checksum) throws(FileError) -> UInt128? {
        checksum.finish()
        for block in (0..<size).blocks {
            guard let bytes = try bytes(in: block) else { return nil }
            checksum.add(bytes[...])
        }
        return checksum.finish()
    }
}

extension Checksum {
    func of(_ bytes: [UInt8]) -> UInt128 {
        finish()
        add(bytes[...])
        return finish()
    }
}
