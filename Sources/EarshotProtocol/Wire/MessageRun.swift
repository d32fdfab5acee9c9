/// Small messages of one format that came one after the other, kept as their frames.
///
/// A flood of them then costs the loop one copy for all. Each gets its own array only as the app takes it, on the app's
/// thread, where allocating and freeing it is cheapest.
struct MessageRun {
    /// A larger one is better copied once than twice.
    static let largestBody = 2048

    let format: PayloadFormat
    private let frames: [UInt8]
    /// From the start of each frame to its content.
    private let headerSize: Int
    private var offset = 0
    private(set) var count = 0

    var size: Int { frames.count }
    /// What those that are left are charged to the window, together.
    var charge: Int { frames.count - offset + count * (Limits.messageOverhead - headerSize) }

    /// The whole frames at the start of `bytes` that are plainly valid small messages. Nil if there are not two.
    /// Anything unusual is left to the decoder, which judges it.
    init?(startOf bytes: ArraySlice<UInt8>) {
        let (span, start) = (bytes.span, FrameReader.headerSize)
        guard var end = Self.end(ofMessageAt: 0, in: span), Self.end(ofMessageAt: end, in: span) != nil,
            case .message(let format, let content)? = try? Frame(
                type: span[0], body: bytes.prefix(end).dropFirst(start))
        else { return nil }
        let headerSize = end - content.count
        count = 1
        scanning: while let next = Self.end(ofMessageAt: end, in: span), next - end >= headerSize {
            for index in start..<headerSize where span[end + index] != span[index] { break scanning }
            (count, end) = (count + 1, next)
        }
        guard count > 1 else { return nil }
        (self.format, self.headerSize, frames) = (format, headerSize, Array(bytes.prefix(end)))
    }

    mutating func popFirst() -> Payload? {
        guard let next = Self.end(ofMessageAt: offset, in: frames.span) else { return nil }
        defer { (offset, count) = (next, count - 1) }
        let bytes = frames.withUnsafeBufferPointer {
            Array(UnsafeBufferPointer(rebasing: $0[(offset + headerSize)..<next]))
        }
        return Payload(format: format, bytes: bytes)
    }

    /// Gives what they were charged.
    mutating func removeFirst(_ removed: Int) -> Int {
        let before = charge
        for _ in 0..<removed { offset = Self.end(ofMessageAt: offset, in: frames.span) ?? offset }
        count -= removed
        return before - charge
    }

    @inline(__always)
    private static func end(ofMessageAt start: Int, in bytes: Span<UInt8>) -> Int? {
        let body = start + FrameReader.headerSize
        guard body < bytes.count, bytes[start] == FrameType.message.rawValue else { return nil }
        let length = Int(bytes[start + 1]) << 8 | Int(bytes[start + 2])
        return length <= largestBody && body + length <= bytes.count ? body + length : nil
    }
}
