/// Holds a receiver's replies to the offer that they answer, as ``TransferAudit`` holds a sender's records.
package struct ReplyAudit: Sendable {
    package let offer: TransferOffer
    /// The receiver held part of an earlier state of the same source, and has dropped that.
    package let hadOtherVersion: Bool
    /// How much it has written.
    package private(set) var position: Int64
    /// The entries that it cannot store, in order.
    package private(set) var skipped: [(index: Int, reason: String)] = []
    package private(set) var isStored = false

    package init(answer: TransferReply, to offer: TransferOffer) throws(Violation) {
        guard case .accepted(let position, let hadOtherVersion) = answer, position <= offer.byteCount else {
            throw Violation("it answered an offer out of turn")
        }
        self.offer = offer
        self.position = position
        self.hadOtherVersion = hadOtherVersion
    }

    package mutating func check(_ reply: TransferReply) throws(Violation) {
        switch reply {
        case .progress(let new) where new <= offer.byteCount: position = new
        case .skipped(let index, let reason) where index < offer.entryCount && index > skipped.last?.index ?? -1:
            skipped.append((index, reason))
        case .stored: isStored = true
        default: throw Violation("a reply out of turn in a transfer")
        }
    }
}
