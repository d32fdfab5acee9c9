/// From a sender that compares, after its walk. An entry is named by its place in the walk.
package enum ContentRecord: Equatable, Sendable {
    package static let hashSize = 32

    case bytes(entry: Int, offset: Int64, ArraySlice<UInt8>)
    /// The SHA-256 of the next block of what the receiver holds.
    case hash(entry: Int, ArraySlice<UInt8>)
    /// Of the whole file, from the same reading as its hashes.
    case checksum(entry: Int, UInt128)
    /// The file cannot be read to its end, or has changed.
    case drop(entry: Int)
    /// All hashes are told or, the second time, all that the receiver lacked is sent.
    case end

    package func encode(into bytes: inout [UInt8]) {
        switch self {
        case .bytes(let entry, let offset, let data):
            bytes.append(16)
            bytes.put(entry: entry, offset)
            bytes.put(UInt32(data.count))
            bytes += data
        case .hash(let entry, let hash):
            bytes.append(17)
            bytes.put(UInt32(entry))
            bytes += hash
        case .checksum(let entry, let checksum):
            bytes.append(18)
            bytes.put(UInt32(entry))
            bytes.put(checksum)
        case .drop(let entry):
            bytes.append(19)
            bytes.put(UInt32(entry))
        case .end:
            bytes.append(20)
        }
    }

    /// Takes one record off the front.
    package init(from bytes: inout ArraySlice<UInt8>) throws(Violation) {
        var reader = ByteReader(bytes)
        switch try reader.u8() {
        case 16:
            self = .bytes(
                entry: try reader.entryCount(), offset: try reader.byteCount(),
                try reader.take(Int(clamping: try reader.u32())))
        case 17: self = .hash(entry: try reader.entryCount(), try reader.take(Self.hashSize))
        case 18: self = .checksum(entry: try reader.entryCount(), try reader.u128())
        case 19: self = .drop(entry: try reader.entryCount())
        case 20: self = .end
        default: throw Violation("an unknown record in a transfer")
        }
        bytes = reader.rest()
    }
}

/// Follows the ``ContentRecord``s of one file, and refuses any that the receiver has not asked for.
package struct ContentAudit {
    private let size: Int64
    /// How much of its start the receiver has said that it holds.
    package let held: Int64
    private var hashed: Int64 = 0
    /// The bytes that are still to come.
    package private(set) var owed: Int64
    package private(set) var checksum: UInt128?

    package init(size: Int64, held: Int64) { (self.size, self.held, owed) = (size, held, size - held) }

    package var isComplete: Bool { owed == 0 && checksum != nil }

    /// Gives the bytes that the hash which has come stands for.
    package mutating func takeHash() throws(Violation) -> Range<Int64> {
        guard hashed < held else { throw Violation("a hash that was not asked for") }
        let start = exchange(&hashed, with: min(held, hashed + Int64(Limits.block)))
        return start..<hashed
    }

    package mutating func ask(for block: Range<Int64>) { owed += Int64(block.count) }

    package mutating func take(_ count: Int, at offset: Int64) throws(Violation) {
        guard count > 0, count <= owed, offset + Int64(count) <= size else {
            throw Violation("bytes that were not asked for")
        }
        owed -= Int64(count)
    }

    package mutating func take(checksum new: UInt128) throws(Violation) {
        guard hashed == held, exchange(&checksum, with: new) == nil else { throw Violation("a checksum out of turn") }
    }
}
