package enum StreamKind: UInt8, CaseIterable, Sendable {
    case bytes = 0
    case request = 1
    case files = 2
    /// A request to a shared folder, and the transfer that answers it.
    case share = 3
    /// Another link's connection, on its way through a relay.
    case tunnel = 4
    /// As `bytes`, for whoever takes the protocol that is its name.
    case named = 5

    /// Whether it goes on the link for transfers, apart from messages.
    var isBulk: Bool { self == .files || self == .share || self == .tunnel }

    var places: Int {
        switch self {
        case .bytes, .named: Limits.streams
        case .request: Limits.requests
        case .files, .share: Limits.transfers
        case .tunnel: Limits.tunnelsOfOneMember
        }
    }

    /// How many a peer may make us hold.
    var mostHeld: Int {
        switch self {
        case .bytes, .named, .request: Limits.streamsHeld
        case .files, .share: Limits.transfersHeld
        case .tunnel: Limits.tunnelsOfOneMember
        }
    }

    var window: Int {
        switch self {
        case .bytes, .named: Limits.streamWindow
        case .request: Limits.window
        case .files, .share: Limits.fileWindow
        case .tunnel: Limits.firstStreamWindow
        }
    }
}

/// Both directions of one stream: what may be sent, what has come, and whether each has ended.
struct StreamFlow {
    private static let largestChunk = 2 * Limits.chunk

    var window: UInt64
    private var sent: UInt64 = 0
    private var sendLimit = UInt64(Limits.firstStreamWindow)
    private var chunks = Queue<[UInt8]>()
    /// Frames gather here, so that a window of single bytes costs no more than a window.
    private var lastChunk: [UInt8] = []
    private var received: UInt64 = 0
    private var read: UInt64 = 0
    private var receiveLimit = UInt64(Limits.firstStreamWindow)
    private var hasToldOfEnd = false
    private(set) var hasPeerFinished = false
    var hasFinished = false
    /// The peer's app has read to our end.
    private(set) var isConfirmed = false

    init(kind: StreamKind) { window = UInt64(kind.window) }

    var hasUnread: Bool { read < received }
    var room: Int { Int(clamping: sendLimit - sent) }

    mutating func didSend(_ count: Int) { sent += UInt64(count) }

    mutating func credit(limit: UInt64, hasReadEnd: Bool) throws(Violation) {
        guard hasFinished || !hasReadEnd else { throw Violation("it confirmed the end of a stream that has none") }
        sendLimit = max(sendLimit, limit)
        isConfirmed = isConfirmed || hasReadEnd
    }

    mutating func receive(_ bytes: ArraySlice<UInt8>) throws(Violation) {
        received += UInt64(bytes.count)
        guard received <= receiveLimit, !hasPeerFinished else { throw Violation("it overran a stream") }
        if lastChunk.count + bytes.count > Self.largestChunk { chunks.append(exchange(&lastChunk, with: [])) }
        // More will most likely follow, and a chunk that grows is moved.
        if bytes.count >= Limits.frameBody / 2 { lastChunk.reserveCapacity(Self.largestChunk) }
        lastChunk += bytes
    }

    mutating func receiveEnd() { hasPeerFinished = true }

    /// Nil when nothing is waiting.
    mutating func take() -> [UInt8]? {
        let chunk = chunks.popFirst() ?? exchange(&lastChunk, with: [])
        read += UInt64(chunk.count)
        return chunk.isEmpty ? nil : chunk
    }

    /// Nil until enough has been read to be worth a frame.
    mutating func newCredit() -> UInt64? {
        guard !hasPeerFinished, read >= Limits.firstStreamWindow / 2, receiveLimit - read <= window * 3 / 4 else {
            return nil
        }
        return openWindow()
    }

    mutating func openWindow() -> UInt64 {
        receiveLimit = read + window
        return receiveLimit
    }

    /// True the first time that the app meets the end.
    mutating func takeEnd() -> Bool { !exchange(&hasToldOfEnd, with: true) }
}
