import Earshot
import EarshotLocking

/// A stream of frames, each with a `u32` length in front.
enum Framing {
    static let headerSize = 4

    static func frame(_ body: [UInt8]) -> [UInt8] { bytes(of: UInt32(body.count)) + body }
    static func bytes(of number: some FixedWidthInteger) -> [UInt8] {
        withUnsafeBytes(of: number.bigEndian, Array.init)
    }
    static func number(from bytes: some Sequence<UInt8>) -> UInt64 { bytes.reduce(0) { $0 << 8 | UInt64($1) } }
}

/// Cuts a stream into frames.
struct StreamFrameReader {
    private let stream: ByteStream
    private let limit: Int
    private var unread: ArraySlice<UInt8> = []

    init(_ stream: ByteStream, limit: Int) { (self.stream, self.limit) = (stream, limit) }

    /// Throws at the stream's end too, since no side ever finishes it.
    /// - Parameter didRead: Gets the size of each piece as it comes.
    mutating func next(didRead: (Int) async throws -> Void = { _ in }) async throws -> [UInt8] {
        let size = Int(Framing.number(from: try await read(Framing.headerSize, didRead)))
        guard size <= limit else {
            throw EarshotError(.invalidData, "\(stream.peer) sent more than \(limit) bytes at once.")
        }
        return try await read(size, didRead)
    }

    private mutating func read(_ count: Int, _ didRead: (Int) async throws -> Void) async throws -> [UInt8] {
        var bytes: [UInt8] = []
        while bytes.count < count {
            if unread.isEmpty {
                guard let more = try await stream.read() else {
                    throw EarshotError(.disconnected, "The stream has ended.")
                }
                unread = more[...]
                try await didRead(more.count)
            }
            let part = unread.prefix(count - bytes.count)
            bytes += part
            unread = unread.dropFirst(part.count)
        }
        return bytes
    }
}

/// Writes frames with no waiting. What fits is queued at once, and so goes ahead of a goodbye; a task sees to the rest.
final class StreamFrameWriter: Sendable {
    /// The reader gets each write only once it is whole, and a ``Pacer`` must hear of progress within a message.
    private static let pieceSize = 8 << 10

    let stream: ByteStream
    private let roomIsBack: @Sendable (StreamFrameWriter) -> Void
    private let isBusy = Lock(false)

    init(_ stream: ByteStream, whenRoomIsBack: @escaping @Sendable (StreamFrameWriter) -> Void) {
        (self.stream, roomIsBack) = (stream, whenRoomIsBack)
    }

    var hasRoom: Bool { !isBusy.withLock(\.self) }

    /// Only while it has room, and one caller at a time. A stream that has failed says so to its reader.
    func write(frame: [UInt8]) {
        var count = 0
        while count < frame.count, let more = try? stream.writeWhatFits(frame[count...].prefix(Self.pieceSize)),
            more > 0
        {
            count += more
        }
        guard count < frame.count else { return }
        isBusy.withLock { $0 = true }
        // Closing the stream ends it.
        Task.detached { [self, rest = frame[count...]] in
            guard (try? await stream.write(rest)) != nil else { return }
            isBusy.withLock { $0 = false }
            roomIsBack(self)
        }
    }
}

extension Duration {
    var nanoseconds: Int64 { Int64(clamping: attoseconds / 1_000_000_000) }
}
