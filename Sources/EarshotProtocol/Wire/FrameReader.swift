/// Cuts a byte stream into frames. Between reads it holds less than one frame.
struct FrameReader {
    static let headerSize = 3

    struct RawFrame {
        let type: UInt8
        let body: ArraySlice<UInt8>

        var size: Int { FrameReader.headerSize + body.count }
        var isSequenced: Bool { type & FrameType.sequencedBit != 0 }
    }

    private var buffer: [UInt8] = []
    private var position = 0

    mutating func append(_ bytes: [UInt8]) {
        if buffer.isEmpty { buffer = bytes } else { buffer += bytes }
    }

    /// Call it until it gives nil.
    mutating func next() -> RawFrame? {
        let bodyStart = position + Self.headerSize
        if bodyStart <= buffer.count {
            let end = bodyStart + (Int(buffer[position + 1]) << 8 | Int(buffer[position + 2]))
            if end <= buffer.count {
                defer { position = end }
                return RawFrame(type: buffer[position], body: buffer[bodyStart..<end])
            }
        }
        if position > 0 {
            buffer = position == buffer.count ? [] : Array(buffer[position...])
            position = 0
        }
        return nil
    }
}
