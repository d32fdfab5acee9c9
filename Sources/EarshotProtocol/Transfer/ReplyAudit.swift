/// Holds a receiver's replies to the offer that they answer, as ``TransferAudit`` holds a sender's records.
///
/// The sender speaks in rounds: one for a walk, and three when it compares. The receiver ends each.
package struct ReplyAudit: Sendable {
    package let offer: TransferOffer
    package let method: TransferReply.Method
    /// How much it has.
    package private(set) var position: Int64
    package private(set) var reusedBytes: Int64
    package private(set) var replacedFiles = 0
    package private(set) var foundEarlierCopy = false
    /// It held part of an earlier state of the same source, and could use none of that.
    package private(set) var startedOver: Bool
    /// The entries that it cannot store, with the reasons.
    package private(set) var skipped: [Int: String] = [:]
    package private(set) var keptBoth: Set<Int> = []
    /// By entry, in ascending order. So are the ranges that it lacks.
    package private(set) var holdings: [TransferReply.Holding] = []
    package private(set) var lacking: [(entry: Int, range: Range<Int64>)] = []
    package private(set) var round = 0
    /// The first holding that may still have bytes which the receiver turns out to lack.
    private var holdingInHand = 0

    package init(answer: TransferReply, to offer: TransferOffer) throws(Violation) {
        guard case .accepted(let position, let hadOtherVersion, let method) = answer,
            position <= (method == .walk ? offer.byteCount : 0)
        else { throw Violation("it answered an offer out of turn") }
        (self.offer, self.method, self.position) = (offer, method, position)
        (reusedBytes, startedOver) = (position, hadOtherVersion)
    }

    private var isInLastRound: Bool { round == (method == .comparing ? 2 : 0) }

    /// - Parameters:
    ///   - reply: Any but `failed`.
    ///   - hasSentRound: Whether all of this round has been sent. Nothing can be answered or stored before.
    ///   - size: Gives an entry's size, which is 0 unless it is a file.
    package mutating func check(_ reply: TransferReply, hasSentRound: Bool, size: (Int) -> Int64) throws(Violation) {
        switch reply {
        case .progress(let new) where new <= offer.byteCount: position = new
        case .skipped(let entry, let reason) where entry < offer.entryCount && skipped[entry] == nil:
            skipped[entry] = reason
        case .holds(let more) where round == 0 && method == .comparing:
            for holding in more {
                guard holding.entry > holdings.last?.entry ?? -1, holding.entry < offer.entryCount,
                    holding.length > 0, holding.length <= size(holding.entry)
                else { throw Violation("it holds what was not offered") }
                holdings.append(holding)
            }
        case .lacks(let entry, let range) where round == 1: try add(range, of: entry)
        case .answered where hasSentRound && !isInLastRound: round += 1
        case .keptBoth(let entry) where isInLastRound && entry < offer.entryCount: keptBoth.insert(entry)
        case .outcome(let reused, let replaced, let startedOver, let found)
        where reused <= offer.byteCount && replaced <= offer.entryCount:
            (reusedBytes, replacedFiles, self.startedOver, foundEarlierCopy) = (reused, replaced, startedOver, found)
        case .stored:
            guard hasSentRound, isInLastRound, position == offer.byteCount else {
                throw Violation("it claimed to have stored files before it had them")
            }
            round += 1
        default: throw Violation("a reply out of turn in a transfer")
        }
    }

    /// Only whole blocks, each once, so that the list is never longer than the hashes that were sent.
    private mutating func add(_ range: Range<Int64>, of entry: Int) throws(Violation) {
        while holdingInHand < holdings.count, holdings[holdingInHand].entry < entry { holdingInHand += 1 }
        let last = lacking.last?.entry == entry ? lacking.last?.range : nil
        guard holdingInHand < holdings.count, holdings[holdingInHand].entry == entry, !range.isEmpty,
            range.upperBound <= holdings[holdingInHand].length, range.lowerBound >= last?.upperBound ?? 0,
            range.lowerBound.isMultiple(of: Int64(Limits.block))
        else { throw Violation("it lacks what it was told no hash of") }
        if let last, last.upperBound == range.lowerBound {
            lacking[lacking.count - 1].range = last.lowerBound..<range.upperBound
        } else {
            lacking.append((entry, range))
        }
    }
}
