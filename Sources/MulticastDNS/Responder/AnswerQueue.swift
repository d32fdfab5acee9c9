/// What waits to be multicast on one channel, and when each set last was.
struct AnswerQueue {
    let channel: Channel
    private var waiting: [(set: RecordSet, due: Moment)] = []
    private var lastSent: [RecordSet: Moment] = [:]

    init(channel: Channel) {
        self.channel = channel
    }

    var nextDeadline: Moment? {
        waiting.lazy.map(\.due).min()
    }

    /// A time in the range at which a packet goes out anyway, so that answers share it (RFC 6762, 6.4).
    func departure(in range: ClosedRange<Moment>) -> Moment? {
        waiting.first { range.contains($0.due) }?.due
    }

    func wasSent(_ set: RecordSet, within span: Duration, now: Moment) -> Bool {
        lastSent[set].map { now - $0 < span } ?? false
    }

    /// A set that was sent less than `gap` before `time` is deferred, since the asker may have missed it.
    mutating func add(_ sets: [RecordSet], at time: Moment, gap: Duration = Timing.multicastGap) {
        for set in sets {
            let due = lastSent[set].map { max(time, $0 + gap) } ?? time
            if let index = waiting.firstIndex(where: { $0.set == set }) {
                waiting[index].due = min(waiting[index].due, due)
            } else {
                waiting.append((set, due))
            }
        }
    }

    func due(now: Moment) -> [RecordSet] {
        waiting.filter { $0.due <= now }.map(\.set)
    }

    mutating func markSent(_ sets: [RecordSet], now: Moment) {
        waiting.removeAll { sets.contains($0.set) }
        for set in sets { lastSent[set] = now }
    }

    mutating func forget(_ sets: [RecordSet]) {
        waiting.removeAll { sets.contains($0.set) }
        for set in sets { lastSent[set] = nil }
    }
}
