/// The callers that wait for a link's messages to be confirmed.
struct Confirmations {
    /// A caller that waits for all that was sent before it began.
    struct Wait {
        let waiter: Fanout
        /// The last of those messages in the send queue, and how many are still there.
        let lastSerial: Int
        var queued: Int
        /// Those that have left it have numbers below this.
        var end: UInt64
        var refused = 0
        var refusal = ""

        func unsettled(in settled: NumberSet) -> Int { queued + settled.countMissing(below: [end])[0] }
    }

    /// By ascending number.
    private var receipts: [(number: UInt64, waiter: Fanout)] = []
    private var waits: [Wait] = []

    var isEmpty: Bool { receipts.isEmpty && waits.isEmpty }

    mutating func add(_ wait: Wait) { waits.append(wait) }

    /// A queued message has gone, and so has a number.
    mutating func sent(_ entry: SendQueue.Entry, as number: UInt64) {
        if let receipt = entry.waiter { receipts.append((number, receipt)) }
        for index in waits.indices where entry.serial <= waits[index].lastSerial {
            waits[index].queued -= 1
            waits[index].end = number + 1
        }
    }

    mutating func takeReceipts(for numbers: Range<UInt64>) -> [(number: UInt64, waiter: Fanout)] {
        let places =
            receipts.partitionPoint {
                $0.number >= numbers.lowerBound
            }..<receipts.partitionPoint { $0.number >= numbers.upperBound }
        defer { receipts.removeSubrange(places) }
        return Array(receipts[places])
    }

    /// Tells the waits that cover some of these messages, which are `lost` in that order.
    mutating func refused(_ numbers: Range<UInt64>, because reason: String, lost: Loss.Part) {
        for index in waits.indices {
            let count = numbers.clamped(to: 0..<waits[index].end).count
            guard count > 0 else { continue }
            waits[index].refused += count
            waits[index].refusal = reason
            waits[index].waiter.willReport(lost.slice(0..<count))
        }
    }

    mutating func takeWaits(where isOver: (Wait) -> Bool) -> [Wait] {
        let over = waits.filter(isOver)
        if !over.isEmpty { waits.removeAll(where: isOver) }
        return over
    }
}
