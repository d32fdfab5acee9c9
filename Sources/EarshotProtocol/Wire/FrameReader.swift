/// Cuts a byte stream into frames. Between reads it holds less than one frame.
struct FrameReader {
    static let headerSize = 3

    struct RawFrame {
        let type: UInt8
        let body: ArraySlice<UInt8>

        var size: Int { FrameReader.headerSize + body.count }
        var isSequenced: Bool { type & FrameType.sequencedBit != 0 }
        var name: String { FrameType(rawValue: type).map { "\($0)" } ?? "unknown (\(type))" }

        /// Whether it is of a later version, or of an addition that is not in use, and so is skipped.
        func isSkipped(having additions: Additions) -> Bool {
            type & FrameType.optionalBit != 0
                && FrameType(rawValue: type).map { additions.contains($0.addition) } != true
        }
    }

    /// The start of a frame that an earlier read cut off. Only such frames are copied.
    private var held: [UInt8] = []
    private var unread: ArraySlice<UInt8> = []

    mutating func append(_ bytes: [UInt8]) {
        if unread.isEmpty { unread = bytes[...] } else { unread += bytes }
    }

    /// Call it until it gives nil.
    mutating func next() -> RawFrame? {
        if held.isEmpty, let size = Self.size(ofFrameIn: unread), size <= unread.count {
            defer { unread = unread.dropFirst(size) }
            return Self.frame(unread.prefix(size))
        }
        hold(upTo: Self.headerSize)
        guard let size = Self.size(ofFrameIn: held[...]) else { return nil }
        held.reserveCapacity(size)
        hold(upTo: size)
        return held.count == size ? Self.frame(exchange(&held, with: [])[...]) : nil
    }

    /// In place of ``next()``, if small messages are next.
    mutating func nextMessageRun() -> MessageRun? {
        guard held.isEmpty, let run = MessageRun(startOf: unread) else { return nil }
        unread = unread.dropFirst(run.size)
        return run
    }

    private mutating func hold(upTo size: Int) {
        let part = unread.prefix(max(0, size - held.count))
        held += part
        unread = part.count == unread.count ? [] : unread.dropFirst(part.count)
    }

    private static func size(ofFrameIn bytes: ArraySlice<UInt8>) -> Int? {
        guard bytes.count >= headerSize else { return nil }
        return headerSize + (Int(bytes[bytes.startIndex + 1]) << 8 | Int(bytes[bytes.startIndex + 2]))
    }

    private static func frame(_ bytes: ArraySlice<UInt8>) -> RawFrame {
        RawFrame(type: bytes[bytes.startIndex], body: bytes.dropFirst(headerSize))
    }
}
