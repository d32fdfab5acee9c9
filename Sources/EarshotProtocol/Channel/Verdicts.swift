/// What the app has made of a link's incoming messages, and what their sender has still to be told of that.
///
/// Messages that are confirmed in order need only the running count of an acknowledgement. Any other needs a `verdict`.
struct Verdicts {
    /// Ranges in one frame. So many untold ones are also the most that are held.
    static let mostRanges = 1024

    /// Whether the sender reads `verdict` frames. If not, a refused message stops the running count for good.
    let canBeTold: Bool
    private var settled = NumberSet()
    private var confirmed: [Range<UInt64>] = []
    private var refused: [Frame.Verdict] = []
    private var untoldRanges = 0
    /// An acknowledgement can overtake a verdict, so the count stops here until the refusals have arrived.
    private var lowestRefused = UInt64.max
    /// Where the last verdict ends in our own sequenced frames.
    private var endOfLastTold: UInt64 = 0

    init(canBeTold: Bool) { self.canBeTold = canBeTold }

    /// The running count: the sender takes each message below it as confirmed, unless it knows better.
    var taken: UInt64 { min(settled.prefix, lowestRefused) }
    var judgedCount: UInt64 { settled.count }
    var hasUntold: Bool { untoldRanges > 0 }
    var isFull: Bool { untoldRanges >= Self.mostRanges }

    func haveArrived(acknowledged position: UInt64) -> Bool { !hasUntold && position >= endOfLastTold }

    @inline(__always)
    mutating func confirm(_ numbers: Range<UInt64>) {
        settled.insert(numbers)
        guard numbers.upperBound > taken, canBeTold else { return }
        if confirmed.last?.upperBound != numbers.lowerBound { untoldRanges += 1 }
        confirmed.extend(with: numbers)
    }

    mutating func refuse(_ numbers: Range<UInt64>, because reason: String) {
        guard canBeTold else { return }
        settled.insert(numbers)
        lowestRefused = min(lowestRefused, numbers.lowerBound)
        if refused.last?.refusal != reason { refused.append(Frame.Verdict(refusal: reason, messages: [])) }
        if refused.last?.messages.last?.upperBound != numbers.lowerBound { untoldRanges += 1 }
        refused[refused.count - 1].messages.extend(with: numbers)
    }

    mutating func tell(through outbox: inout Outbox) {
        let uncounted = exchange(&confirmed, with: []).filter { $0.upperBound > taken }
        let verdicts = exchange(&refused, with: []) + [Frame.Verdict(refusal: nil, messages: uncounted)]
        for verdict in verdicts where !verdict.messages.isEmpty {
            outbox.post(.verdict(verdict))
            endOfLastTold = outbox.end
        }
        untoldRanges = 0
    }

    mutating func peerAcknowledged(_ position: UInt64) {
        if refused.isEmpty, position >= endOfLastTold { lowestRefused = .max }
    }
}
