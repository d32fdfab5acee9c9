/// One stream, for as long as the app holds it.
final class Stream {
    let handle: StreamHandle
    let kind: StreamKind
    let number: UInt64
    let channel: Channel
    let isOurs: Bool
    var flow: StreamFlow
    /// Why nothing more will cross. What has arrived can still be read.
    var failure: Failure?
    /// What it counts towards its channel's `requestBytes`.
    var requestBytes = 0
    /// For a tunnel, where its last turn ends among the channel's frames.
    var endOfTurn: UInt64 = 0

    init(handle: StreamHandle, kind: StreamKind, number: UInt64, channel: Channel, isOurs: Bool) {
        self.handle = handle
        self.kind = kind
        self.number = number
        self.channel = channel
        self.isOurs = isOurs
        flow = StreamFlow(kind: kind)
    }

    var isIncomingRequest: Bool { kind == .request && !isOurs }
}

/// One channel's streams, and what they make it hold.
struct StreamSet {
    /// Those that still work, by number.
    var open = OrderedTable<UInt64, Stream>()
    var countHere: UInt64 = 0
    var lastNumberThere: UInt64 = 0
    var openedHere: [StreamKind: Int] = [:]
    /// Streams that the peer opened and our app has not let go of, those on bulk channels too.
    var heldFromPeer: [StreamKind: Int] = [:]
    /// The bytes of those that are requests, and when those that are unfinished will have been silent too long.
    var requestBytes = 0
    var requestDeadline: Instant?
    /// Writers that wait for room in the channel, and whether an opener does.
    var blocked: [StreamHandle] = []
    var isOpeningBlocked = false
}
