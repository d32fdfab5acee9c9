/// From the receiver, each with a 16-bit length in front. A position counts the bytes of all files, in order.
package enum TransferReply: Equatable, Sendable {
    package enum Problem: UInt8, Sendable {
        case other = 0
        case declined = 1
        case diskFull = 2
        case storage = 3
        case invalid = 4
    }

    /// How the receiver wants the files.
    package enum Method: Sendable {
        /// One walk through the tree, with the data.
        case walk
        /// The same, with each top-level entry's origin.
        case walkWithOrigins
        /// It has some of them already: the walk has no data, and ``ContentRecord``s follow it.
        case comparing
    }

    /// A file's first bytes that the receiver may have already.
    package struct Holding: Equatable, Sendable {
        package let entry: Int
        package let length: Int64

        package init(entry: Int, length: Int64) { (self.entry, self.length) = (entry, length) }
    }

    package static let headerSize = 2
    /// So many fit one reply.
    package static let mostHoldings = 5000

    package static func size(fromHeader header: [UInt8]) throws(Violation) -> Int {
        var reader = ByteReader(header[...])
        return Int(try reader.u16())
    }

    /// `hadOtherVersion`: it held part of an earlier state of the same source, and has dropped that.
    case accepted(position: Int64, hadOtherVersion: Bool, method: Method = .walk)
    case progress(position: Int64)
    case skipped(entry: Int, reason: String)
    case stored
    case failed(Problem, text: String)
    case holds([Holding])
    /// The bytes of a file whose hashes did not match.
    case lacks(entry: Int, Range<Int64>)
    /// It has answered all of the walk or, the second time, all of the hashes.
    case answered
    /// The earlier copy of this entry was not replaced, and the new one lies beside it.
    case keptBoth(entry: Int)
    case outcome(reusedBytes: Int64, replacedFiles: Int, startedOver: Bool, foundEarlierCopy: Bool = false)

    package var encoded: [UInt8] {
        var body: [UInt8] = []
        switch self {
        case .accepted(let position, let hadOtherVersion, let method):
            body.append(1)
            body.put(UInt64(position))
            body.append((hadOtherVersion ? 1 : 0) | (method == .walk ? 0 : 2) | (method == .comparing ? 4 : 0))
        case .progress(let position):
            body.append(2)
            body.put(UInt64(position))
        case .skipped(let entry, let reason):
            body.append(3)
            body.put(UInt32(entry))
            body.put(reason)
        case .stored:
            body.append(4)
        case .failed(let problem, let text):
            body += [5, problem.rawValue]
            body.put(text)
        case .holds(let holdings):
            body.append(6)
            body.put(UInt16(holdings.count))
            for holding in holdings { body.put(entry: holding.entry, holding.length) }
        case .lacks(let entry, let range):
            body.append(7)
            body.put(entry: entry, range.lowerBound)
            body.put(UInt64(range.upperBound - range.lowerBound))
        case .answered:
            body.append(8)
        case .keptBoth(let entry):
            body.append(9)
            body.put(UInt32(entry))
        case .outcome(let reusedBytes, let replacedFiles, let startedOver, let foundEarlierCopy):
            body.append(10)
            body.put(UInt64(reusedBytes))
            body.put(UInt32(replacedFiles))
            body.append((startedOver ? 1 : 0) | (foundEarlierCopy ? 2 : 0))
        }
        var bytes: [UInt8] = []
        bytes.put(blob: body)
        return bytes
    }

    /// Nil for a reply from a later version.
    package init?(body: [UInt8]) throws(Violation) {
        var reader = ByteReader(body[...])
        switch try reader.u8() {
        case 1:
            let (position, flags) = (try reader.byteCount(), try reader.u8())
            let method: Method = flags & 4 != 0 ? .comparing : flags & 2 != 0 ? .walkWithOrigins : .walk
            self = .accepted(position: position, hadOtherVersion: flags & 1 != 0, method: method)
        case 2: self = .progress(position: try reader.byteCount())
        case 3: self = .skipped(entry: try reader.entryCount(), reason: try reader.text())
        case 4: self = .stored
        case 5: self = .failed(Problem(rawValue: try reader.u8()) ?? .other, text: try reader.text())
        case 6:
            var holdings: [Holding] = []
            for _ in 0..<(try reader.u16()) {
                holdings.append(Holding(entry: try reader.entryCount(), length: try reader.byteCount()))
            }
            self = .holds(holdings)
        case 7:
            let (entry, start) = (try reader.entryCount(), try reader.byteCount())
            self = .lacks(entry: entry, start..<(start + (try reader.byteCount())))
        case 8: self = .answered
        case 9: self = .keptBoth(entry: try reader.entryCount())
        case 10:
            let (reused, replaced, flags) = (try reader.byteCount(), try reader.entryCount(), try reader.u8())
            self = .outcome(
                reusedBytes: reused, replacedFiles: replaced, startedOver: flags & 1 != 0,
                foundEarlierCopy: flags & 2 != 0)
        default: return nil
        }
    }
}

extension [UInt8] {
    mutating func put(entry: Int, _ number: Int64) {
        put(UInt32(entry))
        put(UInt64(number))
    }
}
