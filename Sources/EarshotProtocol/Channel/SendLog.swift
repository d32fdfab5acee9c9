/// A link's sequenced frames, from the first that may not have arrived. Positions count bytes since the link began.
///
/// Frames are kept encoded, in chunks, so a small message costs no allocation and a resend no work.
struct SendLog {
    private static let mostSpares = 12

    private var chunks = Queue<[UInt8]>()
    private var openChunk: [UInt8] = []
    /// The room of chunks that have arrived. Freed, it would go back to the kernel and be faulted in again for the next.
    private var spares: [[UInt8]] = []
    /// How many of `chunks` the current connection has been given.
    private var written = 0
    /// The bytes that it has not been given.
    private(set) var unwritten = 0
    private(set) var start: UInt64 = 0
    private(set) var end: UInt64 = 0
    private(set) var acknowledged: UInt64 = 0

    var retained: Int { Int(end - start) }

    /// - Parameters:
    ///   - frame: A sequenced one.
    ///   - size: Roughly its size, if it is large: the chunk then gets its room at once, and is not moved as it grows.
    mutating func append(_ frame: Frame, size: Int = 0) {
        if size > Limits.chunk / 4 { openChunk.reserveCapacity(Limits.chunk + Limits.frameBody + 16) }
        let before = openChunk.count
        frame.encode(into: &openChunk)
        didAppend(since: before)
    }

    mutating func append(message payload: Payload) {
        let before = openChunk.count
        Frame.encode(message: payload, into: &openChunk)
        didAppend(since: before)
    }

    mutating func append(frames: [UInt8]) {
        let before = openChunk.count
        openChunk += frames
        didAppend(since: before)
    }

    private mutating func didAppend(since before: Int) {
        end += UInt64(openChunk.count - before)
        unwritten += openChunk.count - before
        if openChunk.count >= Limits.chunk { seal() }
    }

    /// Whole frames that the current connection has not been given.
    mutating func nextChunk() -> [UInt8]? {
        if written == chunks.count { seal() }
        guard let chunk = chunks[written] else { return nil }
        written += 1
        unwritten -= chunk.count
        trim()
        return chunk
    }

    mutating func acknowledge(_ position: UInt64) throws(Violation) {
        guard position <= end else { throw Violation("it acknowledged bytes that were never sent") }
        acknowledged = max(acknowledged, position)
        trim()
    }

    /// Call it now and then, so that an idle link holds nothing.
    mutating func dropSpares() {
        spares = []
        if openChunk.isEmpty { openChunk = [] }
    }

    /// Starts over for a new connection, and gives the position of the first byte that it will carry.
    mutating func rewind() -> UInt64 {
        written = chunks.count
        trim()
        written = 0
        unwritten = retained
        return start
    }

    private mutating func seal() {
        guard !openChunk.isEmpty else { return }
        // A few frames must not keep a large chunk's room until they are acknowledged.
        guard openChunk.capacity < Limits.chunk / 2 || openChunk.count >= Limits.chunk / 8 else {
            chunks.append(openChunk.withUnsafeBufferPointer(Array.init))
            return openChunk.removeAll(keepingCapacity: true)
        }
        chunks.append(openChunk)
        openChunk = spares.popLast() ?? []
        openChunk.removeAll(keepingCapacity: true)
    }

    /// The receiver counts what a connection carries, so even an acknowledged chunk cannot be left out of a replay.
    private mutating func trim() {
        while written > 0, let size = chunks.first?.count, start + UInt64(size) <= acknowledged {
            if let chunk = chunks.popFirst(), chunk.capacity >= Limits.chunk / 2, spares.count < Self.mostSpares {
                spares.append(chunk)
            }
            start += UInt64(size)
            written -= 1
        }
    }
}
