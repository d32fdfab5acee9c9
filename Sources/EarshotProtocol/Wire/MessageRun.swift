/// Small messages that came one after the other, kept as their frames.
///
/// A flood of them then costs the loop one copy for all. Each gets its own array only as the app takes it, on the app's
/// thread, where allocating and freeing it is cheapest.
struct MessageRun {
    /// A larger one is better copied once than twice.
    private static let largestBody = 2048
    private static let formatOffset = FrameReader.headerSize

    private let frames: [UInt8]
    private var offset = 0
    private(set) var count = 0
    /// What they are charged to the window, together.
    let charge: Int

    var size: Int { frames.count }

    /// The whole frames at the start of `bytes` that are plainly valid small messages. Nil if there are not two.
    init?(startOf bytes: ArraySlice<UInt8>) {
        let span = bytes.span
        var (end, charge) = (0, 0)
        while let (content, next) = Self.bounds(ofMessageAt: end, in: span) {
            count += 1
            charge += Window.charge(size: next - content)
            end = next
        }
        guard count > 1 else { return nil }
        frames = Array(bytes.prefix(end))
        self.charge = charge
    }

    mutating func popFirst() -> Payload? {
        guard let (content, next) = Self.bounds(ofMessageAt: offset, in: frames.span) else { return nil }
        let format: PayloadFormat =
            switch frames[offset + Self.formatOffset] {
            case 0: .bytes
            case 1: .text
            default: .json(kind: String(decoding: frames[(offset + Self.formatOffset + 2)..<content], as: UTF8.self))
            }
        (offset, count) = (next, count - 1)
        return Payload(format: format, bytes: Array(frames[content..<next]))
    }

    /// Where its content begins, and the next frame. Anything unusual is left to the decoder, which judges it.
    @inline(__always)
    private static func bounds(ofMessageAt start: Int, in bytes: Span<UInt8>) -> (content: Int, next: Int)? {
        let format = start + formatOffset
        guard format < bytes.count, bytes[start] == FrameType.message.rawValue else { return nil }
        let length = Int(bytes[start + 1]) << 8 | Int(bytes[start + 2])
        let next = format + length
        guard length > 0, length <= largestBody, next <= bytes.count else { return nil }
        if bytes[format] <= 1 { return (format + 1, next) }
        guard bytes[format] == 2, length >= 2, case let content = format + 2 + Int(bytes[format + 1]), content <= next
        else { return nil }
        for index in (format + 2)..<content where bytes[index] >= 0x80 { return nil }
        return (content, next)
    }
}
