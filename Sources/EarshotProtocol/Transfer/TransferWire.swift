/// What a sender proposes. The receiver holds it to these figures.
package struct TransferOffer: Equatable, Sendable {
    /// Stays the same when the same paths are sent again.
    package var source: [UInt8]
    /// Changes when anything under them seems to. Only a receiver that cannot compare goes by it.
    package var version: [UInt8]
    /// The first few of the top-level names.
    package var names: [FileName]
    package var itemCount: Int
    package var fileCount: Int
    /// Files, folders and links together.
    package var entryCount: Int
    package var byteCount: Int64
    /// The sender can tell the hashes of its blocks.
    package var canCompare = false
    /// It wants the copy that it delivered earlier brought up to date.
    package var isUpdate = false

    package init(
        source: [UInt8], version: [UInt8], names: [FileName], itemCount: Int, fileCount: Int, entryCount: Int,
        byteCount: Int64
    ) {
        self.source = source
        self.version = version
        self.names = names
        self.itemCount = itemCount
        self.fileCount = fileCount
        self.entryCount = entryCount
        self.byteCount = byteCount
    }

    package init(decoding bytes: [UInt8]) throws(Violation) {
        var reader = ByteReader(bytes[...])
        (source, version) = (try reader.digest(), try reader.digest())
        (itemCount, fileCount, entryCount) = (try reader.entryCount(), try reader.entryCount(), try reader.entryCount())
        byteCount = try reader.byteCount()
        names = []
        for _ in 0..<min(itemCount, Limits.namesOffered) { names.append(try reader.fileName()) }
        let flags = reader.isAtEnd ? 0 : try reader.u8()
        (canCompare, isUpdate) = (flags & 1 != 0, flags & 3 == 3)
        guard (1...Limits.items).contains(itemCount), max(itemCount, fileCount) <= entryCount else {
            throw Violation("an offer does not add up")
        }
    }

    package var encoded: [UInt8] {
        var bytes = source + version
        for count in [itemCount, fileCount, entryCount] { bytes.put(UInt32(count)) }
        bytes.put(UInt64(byteCount))
        for name in names { bytes.put(name) }
        if canCompare { bytes.append(isUpdate ? 3 : 1) }
        return bytes
    }
}

package struct FileAttributes: Equatable, Sendable {
    /// The nine permission bits, and never set-user-ID or the like.
    package let permissions: UInt16
    package let seconds: Int64
    package let nanoseconds: UInt32

    package init(permissions: UInt16, seconds: Int64, nanoseconds: UInt32) {
        self.permissions = permissions & 0o777
        self.seconds = seconds
        self.nanoseconds = min(nanoseconds, 999_999_999)
    }
}

/// From the sender: a walk through the tree, depth first.
package enum TransferRecord: Equatable, Sendable {
    case folder(FileName, FileAttributes)
    case endOfFolder
    case file(FileName, FileAttributes, size: Int64)
    case data(ArraySlice<UInt8>)
    /// The current file cannot be read to its end, or has changed.
    case abandon
    case link(FileName, FileAttributes, target: [UInt8])
    case end(skipped: Int)
    /// Stands for the path that the next top-level entry has at the sender, so that an update can find its copy.
    case origin(UInt128)
    /// From a share, whose user is not there to see it: an entry that it has left out of the offer, and why.
    case leftOut(path: String, reason: String)

    package func encode(into bytes: inout [UInt8]) {
        switch self {
        case .folder(let name, let attributes):
            bytes.put(type: 1, name, attributes)
        case .endOfFolder:
            bytes.append(2)
        case .file(let name, let attributes, let size):
            bytes.put(type: 3, name, attributes)
            bytes.put(UInt64(size))
        case .data(let data):
            Self.encodeDataHeader(size: data.count, into: &bytes)
            bytes += data
        case .abandon:
            bytes.append(5)
        case .link(let name, let attributes, let target):
            bytes.put(type: 6, name, attributes)
            bytes.put(blob: target)
        case .end(let skipped):
            bytes.append(7)
            bytes.put(UInt32(min(skipped, Limits.entries)))
        case .origin(let tag):
            bytes.append(8)
            bytes.put(tag)
        case .leftOut(let path, let reason):
            bytes.append(9)
            bytes.put(blob: Array(path.prefix(utf8Count: 4096).utf8))
            bytes.put(reason)
        }
    }

    /// Lets a sender read a file straight into its batch.
    package static func encodeDataHeader(size: Int, into bytes: inout [UInt8]) {
        bytes.append(4)
        bytes.put(UInt32(size))
    }

    /// Takes one record off the front.
    package init(from bytes: inout ArraySlice<UInt8>) throws(Violation) {
        var reader = ByteReader(bytes)
        switch try reader.u8() {
        case 1: self = .folder(try reader.fileName(), try reader.attributes())
        case 2: self = .endOfFolder
        case 3: self = .file(try reader.fileName(), try reader.attributes(), size: try reader.byteCount())
        case 4: self = .data(try reader.take(Int(clamping: try reader.u32())))
        case 5: self = .abandon
        case 6: self = .link(try reader.fileName(), try reader.attributes(), target: try reader.blob())
        case 7: self = .end(skipped: try reader.entryCount())
        case 8: self = .origin(try reader.u128())
        case 9: self = .leftOut(path: String(decoding: try reader.blob(), as: UTF8.self), reason: try reader.text())
        default: throw Violation("an unknown record in a transfer")
        }
        bytes = reader.rest()
    }
}

/// Records travel in batches: a length, whole records, and their checksum. Nothing is written before it is verified.
package enum TransferBatch {
    package static let headerSize = 4
    package static let checksumSize = 16

    /// AES-GMAC with a key and a nonce of zeros. TLS keeps attackers out, so this need only catch damage between the
    /// sender's read and the receiver's write. SHA-256 would cost more than all the encryption.
    package static func checksum(of records: [UInt8], crypto: Crypto) -> [UInt8] {
        crypto.seal([UInt8](repeating: 0, count: 16), [UInt8](repeating: 0, count: 12), records, [])
    }

    package static func header(size: Int) -> [UInt8] {
        var header: [UInt8] = []
        header.put(UInt32(size))
        return header
    }

    package static func size(fromHeader header: [UInt8]) throws(Violation) -> Int {
        var reader = ByteReader(header[...])
        let size = try reader.u32()
        guard (1...2 * Limits.batch).contains(Int(clamping: size)) else {
            throw Violation("a batch is empty or too large")
        }
        return Int(size)
    }
}

extension ByteReader {
    package mutating func u128() throws(Violation) -> UInt128 { try UInt128(u64()) << 64 | UInt128(u64()) }

    package mutating func fileName() throws(Violation) -> FileName {
        guard let name = FileName(try take(Int(try u8()))) else { throw Violation("a file name is not allowed") }
        return name
    }

    package mutating func attributes() throws(Violation) -> FileAttributes {
        FileAttributes(permissions: try u16(), seconds: Int64(bitPattern: try u64()), nanoseconds: try u32())
    }

    package mutating func entryCount() throws(Violation) -> Int {
        let count = try u32()
        guard count <= Limits.entries else { throw Violation("a transfer has more than \(Limits.entries) entries") }
        return Int(count)
    }

    package mutating func byteCount() throws(Violation) -> Int64 {
        let count = try u64()
        guard count <= Limits.transferBytes else { throw Violation("a size is beyond the limit") }
        return Int64(count)
    }
}

extension [UInt8] {
    package mutating func put(_ name: FileName) {
        append(UInt8(name.bytes.count))
        self += name.bytes
    }

    fileprivate mutating func put(type: UInt8, _ name: FileName, _ attributes: FileAttributes) {
        append(type)
        put(name)
        put(attributes)
    }

    package mutating func put(_ value: UInt128) {
        put(UInt64(value >> 64))
        put(UInt64(truncatingIfNeeded: value))
    }

    package mutating func put(_ attributes: FileAttributes) {
        put(attributes.permissions)
        put(UInt64(bitPattern: attributes.seconds))
        put(attributes.nanoseconds)
    }
}
