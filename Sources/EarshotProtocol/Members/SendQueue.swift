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

    /// Messages whose senders have gone on. Each kind has its own queue, so a change of filter moves none of them.
    private var queued: [(kind: String?, entries: Queue<Entry>)] = []
    /// Messages whose senders wait, and may give up. There is one for each such task, so they are few.
    private(set) var blocked: [Entry] = []
    private(set) var lastSerial = 0
    private(set) var queuedCharge = 0
    private(set) var receiptCount = 0

    var filter = KindFilter.all

    var queuedCount: Int { queued.reduce(0) { $0 + $1.entries.count } }
    var queuedEntries: [Entry] { queued.flatMap(\.entries).sorted { $0.serial < $1.serial } }
    var queuedBytes: Int { queuedCharge - queuedCount * Limits.messageOverhead }
    var isEmpty: Bool { queued.isEmpty && blocked.isEmpty }

    /// Whether a new message would be the next to go.
    @inline(__always)
    func isClear(for format: PayloadFormat) -> Bool {
        blocked.isEmpty && filter.allows(format) && (queued.isEmpty || firstQueued == nil)
    }

    private var firstQueued: Entry? {
        queued.lazy.filter { [filter] in filter.allows(kind: $0.kind) }.compactMap(\.entries.first)
            .min { $0.serial < $1.serial }
    }

    mutating func queue(_ payload: Payload, receipt: Fanout?) {
        lastSerial += 1
        let kind = payload.format.kind
        let index = queued.firstIndex { $0.kind == kind } ?? queued.count
        if index == queued.count { queued.append((kind, Queue())) }
        queued[index].entries.append(Entry(payload: payload, serial: lastSerial, waiter: receipt))
        queuedCharge += Window.charge(size: payload.bytes.count)
        if receipt != nil { receiptCount += 1 }
    }

    mutating func block(_ payload: Payload, caller: Fanout) {
        lastSerial += 1
        blocked.append(Entry(payload: payload, serial: lastSerial, waiter: caller))
    }

    func hasRoom(for payload: Payload, within backlog: Int) -> Bool {
        backlog > 0 && (queuedCharge == 0 || queuedCharge + Window.charge(size: payload.bytes.count) <= backlog)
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
    func next() -> (entry: Entry, isQueued: Bool)? {
        guard !isEmpty else { return nil }
        let waiting = blocked.first { filter.allows($0.payload.format) }
        if let first = firstQueued, first.serial < waiting?.serial ?? .max { return (first, true) }
        return waiting.map { ($0, false) }
    }

    mutating func remove(_ entry: Entry) {
        guard let index = queued.firstIndex(where: { $0.entries.first?.serial == entry.serial }) else {
            return blocked.removeAll { $0.serial == entry.serial }
        }
        queued[index].entries.popFirst()
        if queued[index].entries.isEmpty { queued.remove(at: index) }
        queuedCharge -= Window.charge(size: entry.payload.bytes.count)
        if entry.waiter != nil { receiptCount -= 1 }
    }
}
