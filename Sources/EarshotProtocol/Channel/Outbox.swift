/// The sending half of a link: numbers messages, keeps them within the peer's window and cuts large ones into pieces.
struct Outbox {
    private struct Waiting {
        let payload: Payload
        let reservation: UInt32
    }

    private enum Reservation {
        case none
        case requested(UInt32)
        case granted(UInt32)
    }

    /// The format and kind of a message share its frame.
    private static let largestSingleFrame = Limits.frameBody - 2 - Limits.shortText

    private var log = SendLog()
    /// Messages not yet in the log. They share the caller's bytes, so one sent to many is held once.
    private var waiting = Queue<Waiting>()
    private var piecesCut: Int?
    private var hasStreamHadTurn = false
    private var reservation = Reservation.none
    private var lastReservation: UInt32 = 0
    private var endOfLastMessage: UInt64 = 0
    private var waitingCharge: UInt64 = 0
    private var sentCharge: UInt64 = 0
    private var takenCharge: UInt64 = 0
    private(set) var sent: UInt64 = 0
    /// The numbers of the messages that the peer has confirmed or refused.
    private(set) var settled = NumberSet()

    /// Those that it has done neither for.
    var unconfirmed: Int { Int(sent - settled.count) }
    var isOverfull: Bool { log.retained > Limits.sendLog }
    var isAllWritten: Bool { waiting.isEmpty && log.unwritten == 0 }
    var unwritten: Int { log.unwritten }
    var hasFullWrite: Bool { log.unwritten >= Limits.fullWrite || !waiting.isEmpty }
    /// Bytes that the connection has not been given, those of messages still to be cut too.
    var queuedBytes: Int { log.unwritten + waiting.reduce(0) { $0 + $1.payload.bytes.count } - (piecesCut ?? 0) }
    /// Bytes that it has been given, and that are not known to have arrived.
    var bytesInFlight: Int { max(0, Int(log.end - log.acknowledged) - log.unwritten) }
    var end: UInt64 { log.end }
    var acknowledged: UInt64 { log.acknowledged }
    /// Streams fill the log only a little ahead of the connection, so that a message never has much to wait behind.
    var hasRoomForStreams: Bool { log.unwritten < 4 * Limits.chunk && hasRoomToOpen }
    /// Enough to be worth waking a writer for.
    var hasMuchRoomForStreams: Bool { log.unwritten <= 2 * Limits.chunk && hasRoomToOpen }
    var hasRoomToOpen: Bool { log.retained < Limits.inFlight }
    /// Whether the peer's node has every message, taken by its app or not.
    var hasAllArrived: Bool { waiting.isEmpty && log.acknowledged >= endOfLastMessage }

    mutating func dropSpares() { log.dropSpares() }

    /// Queues a message if there is room. For a large one it asks the peer for room; offer it again once granted.
    ///
    /// While `streamsWait` it stays out of the log until its turn, or a flood of messages would never leave them room.
    mutating func offer(_ payload: Payload, streamsWait: Bool) -> Bool {
        let size = payload.bytes.count
        // A peer may confirm what it never reads; that must not let the queue grow.
        guard log.retained <= Limits.inFlight + Limits.window else { return false }
        if Window.needsReservation(size: size) { return offerLarge(payload) }
        let charge = UInt64(Window.charge(size: size))
        guard max(sentCharge - takenCharge, waitingCharge) + charge <= Limits.window else { return false }
        sentCharge += charge
        sent += 1
        if waiting.isEmpty, !streamsWait, size <= Self.largestSingleFrame {
            log.append(message: payload)
            endOfLastMessage = log.end
        } else {
            waitingCharge += charge
            waiting.append(Waiting(payload: payload, reservation: 0))
        }
        return true
    }

    /// The charge that small messages may have which go straight into the log, and take up to `size` there.
    func room(forBatchOf size: Int) -> Int {
        guard waiting.isEmpty, log.retained + size <= Limits.inFlight + Limits.window else { return 0 }
        return Limits.window - Int(sentCharge - takenCharge)
    }

    mutating func append(frames: [UInt8], ofMessages count: Int, charge: Int) {
        sentCharge += UInt64(charge)
        sent += UInt64(count)
        log.append(frames: frames)
        endOfLastMessage = log.end
    }

    private mutating func offerLarge(_ payload: Payload) -> Bool {
        switch reservation {
        case .none:
            lastReservation = lastReservation == .max ? 1 : lastReservation + 1
            reservation = .requested(lastReservation)
            log.append(.reserve(id: lastReservation, size: payload.bytes.count))
            return false
        case .requested:
            return false
        case .granted(let id):
            // One being cut and one behind it keep the connection busy.
            guard waiting.count < 2 else { return false }
            reservation = .none
            sent += 1
            waiting.append(Waiting(payload: payload, reservation: id))
            return true
        }
    }

    /// The message last offered will not be offered again.
    mutating func withdrawOffer() {
        switch reservation {
        case .none: break
        case .requested(let id), .granted(let id): log.append(.release(id: id))
        }
        reservation = .none
    }

    /// A grant that crossed its release is ignored.
    mutating func grant(_ id: UInt32) {
        if case .requested(id) = reservation { reservation = .granted(id) }
    }

    /// Queues a sequenced frame ahead of messages that still wait to be cut.
    mutating func post(_ frame: Frame) { log.append(frame) }

    /// Queues a stream's bytes or its end. Like a message, they are worth waiting for when the link is left.
    mutating func post(streamFrame frame: Frame) {
        if case .data(_, let bytes) = frame { log.append(frame, size: bytes.count) } else { log.append(frame) }
        endOfLastMessage = log.end
        hasStreamHadTurn = true
    }

    mutating func nextChunk() -> [UInt8]? {
        // A busy stream keeps the log from ever running empty, so messages take turns with it.
        if log.unwritten == 0 || exchange(&hasStreamHadTurn, with: false) { cutWaiting() }
        return log.nextChunk()
    }

    /// What is in the log, without starting on more messages.
    mutating func nextLoggedChunk() -> [UInt8]? { log.nextChunk() }

    private mutating func cutWaiting() {
        let stop = log.end + UInt64(Limits.chunk)
        while log.end < stop, log.retained < Limits.inFlight, let next = waiting.first {
            let (format, bytes) = (next.payload.format, next.payload.bytes)
            if bytes.count <= Self.largestSingleFrame {
                log.append(message: next.payload)
            } else {
                if piecesCut == nil {
                    log.append(.messageStart(format, size: bytes.count, reservation: next.reservation))
                }
                let piece = bytes[(piecesCut ?? 0)...].prefix(Limits.frameBody)
                log.append(.piece(piece), size: piece.count)
                piecesCut = piece.endIndex
                if piece.endIndex < bytes.count { continue }
                piecesCut = nil
            }
            if next.reservation == 0 { waitingCharge -= UInt64(Window.charge(size: bytes.count)) }
            waiting.popFirst()
            endOfLastMessage = log.end
        }
    }

    mutating func acknowledge(_ acknowledgement: Frame.Acknowledgement) throws(Violation) {
        try acknowledge(received: acknowledgement.received)
        guard acknowledgement.takenCharge <= sentCharge else { throw Violation("it returned credit never used") }
        takenCharge = max(takenCharge, acknowledgement.takenCharge)
    }

    mutating func acknowledge(received position: UInt64) throws(Violation) { try log.acknowledge(position) }

    /// Gives how many of these were not settled before.
    mutating func settle(_ numbers: Range<UInt64>) throws(Violation) -> Int {
        guard numbers.upperBound <= sent - UInt64(waiting.count) else {
            throw Violation("it confirmed messages never sent")
        }
        guard settled.gapCount < Limits.confirmationGaps else { throw Violation("it skips too many messages") }
        return Int(settled.insert(numbers))
    }

    mutating func rewind() -> UInt64 { log.rewind() }
}
