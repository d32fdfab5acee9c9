/// The receiving half of a link: skips what a replay repeats, joins pieces and holds the sender to its window.
struct Inbox {
    private struct Partial {
        var payload: Payload
        let size: Int
    }

    /// The position of the next sequenced frame on the current connection.
    private var position: UInt64 = 0
    private var partial: Partial?
    private var unreadCharge = 0
    private var request: (id: UInt32, size: Int)?
    private var granted: [UInt32: Int] = [:]
    private var unreadLarge = 0
    private var lastTold = Frame.Acknowledgement()
    /// Bytes of sequenced frames.
    private(set) var received: UInt64 = 0
    /// Whole messages. They are numbered from 0.
    private(set) var arrived: UInt64 = 0
    private var returnedCredit: UInt64 = 0
    var verdicts: Verdicts

    init(additions: Additions) { verdicts = Verdicts(canBeTold: additions.contains(.kinds)) }

    private var state: Frame.Acknowledgement {
        Frame.Acknowledgement(received: received, taken: verdicts.taken, takenCharge: returnedCredit)
    }

    /// Whether only the node's budget keeps a request waiting.
    var isWaitingForGrant: Bool { request.map { promised + unreadLarge + $0.size <= Limits.largeOnLink } ?? false }
    var hasReservations: Bool { request != nil || promised > 0 }
    var hasNews: Bool { state != lastTold || verdicts.hasUntold }

    /// Whether the sender could run short before a delayed acknowledgement.
    var hasUrgentNews: Bool {
        max(received - lastTold.received, returnedCredit - lastTold.takenCharge) >= Limits.window / 4
    }

    /// Bytes of the node's budget that are set aside for messages still to come.
    var promised: Int {
        granted.values.reduce(0, +) + (partial.map { Window.needsReservation(size: $0.size) ? $0.size : 0 } ?? 0)
    }

    mutating func tell() -> Frame {
        lastTold = state
        return .acknowledge(state)
    }

    mutating func replay(from start: UInt64) throws(Violation) {
        guard start <= received else { throw Violation("its replay leaves a gap") }
        position = start
    }

    /// Counts a sequenced frame, and says whether it is new.
    mutating func advance(by size: Int) throws(Violation) -> Bool {
        let start = position
        position += UInt64(size)
        if position <= received { return false }
        guard start == received else { throw Violation("its replay differs from what it sent before") }
        received = position
        return true
    }

    /// Whether the next frame is new, and may begin a message.
    var takesMessageRun: Bool { position == received && partial == nil }

    mutating func receive(_ run: MessageRun) throws(Violation) {
        _ = try advance(by: run.size)
        try charge(run.charge)
        arrived += UInt64(run.count)
    }

    mutating func whole(_ format: PayloadFormat, _ bytes: ArraySlice<UInt8>) throws(Violation) -> Payload {
        try begin(size: bytes.count, reservation: 0)
        arrived += 1
        return Payload(format: format, bytes: Array(bytes))
    }

    mutating func start(_ format: PayloadFormat, size: Int, reservation: UInt32) throws(Violation) {
        try begin(size: size, reservation: reservation)
        partial = Partial(payload: Payload(format: format, bytes: []), size: size)
        partial?.payload.bytes.reserveCapacity(size)
    }

    private mutating func begin(size: Int, reservation: UInt32) throws(Violation) {
        guard partial == nil else { throw Violation("a message began inside another") }
        if Window.needsReservation(size: size) {
            guard granted.removeValue(forKey: reservation) == size else {
                throw Violation("a large message came with no grant")
            }
        } else {
            try charge(Window.charge(size: size))
        }
    }

    private mutating func charge(_ amount: Int) throws(Violation) {
        unreadCharge += amount
        guard unreadCharge <= Limits.window else { throw Violation("it sent beyond its window") }
    }

    /// Gives the message that this piece completes.
    mutating func piece(_ bytes: ArraySlice<UInt8>) throws(Violation) -> Payload? {
        guard var message = partial.take(), bytes.count <= message.size - message.payload.bytes.count else {
            throw Violation("a piece belongs to no message")
        }
        message.payload.bytes += bytes
        guard message.payload.bytes.count == message.size else {
            partial = message
            return nil
        }
        if Window.needsReservation(size: message.size) { unreadLarge += message.size }
        arrived += 1
        return message.payload
    }

    /// A message has been taken or refused. Some of its credit may have gone back before.
    mutating func release(size: Int, credit: Int) {
        if Window.needsReservation(size: size) { unreadLarge -= size } else { returnCredit(credit) }
    }

    mutating func returnCredit(_ credit: Int) {
        unreadCharge -= credit
        returnedCredit += UInt64(credit)
    }

    mutating func reserve(id: UInt32, size: Int) throws(Violation) {
        guard request == nil, granted[id] == nil, Window.needsReservation(size: size) else {
            throw Violation("a needless reservation")
        }
        request = (id, size)
    }

    mutating func release(id: UInt32) {
        if request?.id == id { request = nil }
        granted[id] = nil
    }

    /// Grants the waiting request if it fits the budget and this link's share of it.
    mutating func grant(from budget: inout Int) -> Frame? {
        guard isWaitingForGrant, let (id, size) = request, size <= budget else { return nil }
        budget -= size
        granted[id] = size
        request = nil
        return .grant(id: id)
    }

    /// Nothing more will be accepted.
    mutating func dropUnfinished() {
        partial = nil
        request = nil
        granted = [:]
    }
}
