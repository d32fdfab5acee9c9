/// A link's messages that have no room in the peer's window yet. They go in order, but for the kinds that the peer's
/// filter holds back: those are read by another loop there, so the rest may pass them.
struct SendQueue {
    struct Entry {
        let payload: Payload
        /// Ascending, in the order of sending.
        let serial: Int
        /// The receipt of a message that is queued, or the caller of one that is not.
        let waiter: Fanout?
    }

    /// Messages whose senders have gone on. Those that the filter holds back move to `held` as they reach the front.
    private var queued = Queue<Entry>()
    private var held: [Entry] = []
    /// Messages whose senders wait, and may give up. There is one for each such task, so they are few.
    private(set) var blocked: [Entry] = []
    private(set) var lastSerial = 0
    private(set) var queuedCharge = 0
    private(set) var receiptCount = 0

    var filter = KindFilter.all {
        didSet {
            guard !held.isEmpty else { return }
            for entry in exchange(&held, with: []) + exchange(&queued, with: Queue()) { queued.append(entry) }
        }
    }

    var queuedCount: Int { held.count + queued.count }
    var queuedEntries: [Entry] { held + queued }
    var isEmpty: Bool { queued.isEmpty && blocked.isEmpty && held.isEmpty }

    /// Whether a new message would be the next to go.
    @inline(__always)
    func isClear(for format: PayloadFormat) -> Bool { queued.isEmpty && blocked.isEmpty && filter.allows(format) }

    mutating func queue(_ payload: Payload, receipt: Fanout?) {
        lastSerial += 1
        queued.append(Entry(payload: payload, serial: lastSerial, waiter: receipt))
        queuedCharge += Outbox.charge(size: payload.bytes.count)
        if receipt != nil { receiptCount += 1 }
    }

    mutating func block(_ payload: Payload, caller: Fanout) {
        lastSerial += 1
        blocked.append(Entry(payload: payload, serial: lastSerial, waiter: caller))
    }

    func hasRoom(for payload: Payload, within backlog: Int) -> Bool {
        backlog > 0 && (queuedCharge == 0 || queuedCharge + Outbox.charge(size: payload.bytes.count) <= backlog)
    }

    /// Queues the first blocked message if there is room, and gives the caller that need wait no longer.
    mutating func unblockFirst(within backlog: Int) -> Fanout? {
        guard let first = blocked.first, hasRoom(for: first.payload, within: backlog) else { return nil }
        queue(blocked.removeFirst().payload, receipt: nil)
        return first.waiter
    }

    mutating func removeBlocked(where isAbandoned: (Fanout) -> Bool) -> [Fanout] {
        let callers = blocked.compactMap(\.waiter).filter(isAbandoned)
        if !callers.isEmpty { blocked.removeAll { $0.waiter.map(isAbandoned) == true } }
        return callers
    }

    /// The next to go. Follow it with ``remove(_:)`` once it has gone.
    mutating func next() -> (entry: Entry, isQueued: Bool)? {
        while let first = queued.first, !filter.allows(first.payload.format) {
            held.append(first)
            queued.popFirst()
        }
        let waiting = blocked.first { filter.allows($0.payload.format) }
        if let first = queued.first, first.serial < waiting?.serial ?? .max { return (first, true) }
        return waiting.map { ($0, false) }
    }

    mutating func remove(_ entry: Entry) {
        guard queued.first?.serial == entry.serial else { return blocked.removeAll { $0.serial == entry.serial } }
        queued.popFirst()
        queuedCharge -= Outbox.charge(size: entry.payload.bytes.count)
        if entry.waiter != nil { receiptCount -= 1 }
    }
}
