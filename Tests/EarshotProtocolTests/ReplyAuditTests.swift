import Testing

@testable import EarshotProtocol

@Suite struct ReplyAuditTests {
    private static let block = Int64(Limits.block)
    private static let offer = TransferOffer(
        source: [], version: [], names: [], itemCount: 1, fileCount: 1, entryCount: 2, byteCount: 3 * block)

    private func passes(_ replies: [TransferReply], by method: TransferReply.Method, hasSent: Bool = true) -> Bool {
        do {
            var audit = try ReplyAudit(
                answer: .accepted(position: 0, hadOtherVersion: false, method: method), to: Self.offer)
            for reply in replies { try audit.check(reply, hasSentRound: hasSent) { $0 == 1 ? 3 * Self.block : 0 } }
            return true
        } catch { return false }
    }

    @Test func storedCountsOnlyAfterEverythingHasGoneAndArrived() {
        let all = TransferReply.progress(position: Self.offer.byteCount)
        #expect(passes([all, .stored], by: .walk))
        #expect(!passes([all, .stored], by: .walk, hasSent: false))
        #expect(!passes([.progress(position: 1), .stored], by: .walk))
        #expect(!passes([all, .answered, .stored], by: .comparing))
        #expect(passes([all, .answered, .answered, .stored], by: .comparing))
    }

    @Test func aReceiverCanAskOnlyForBlocksThatItHeldAndOnlyOnce() {
        let held: [TransferReply] = [.holds([.init(entry: 1, length: 2 * Self.block)]), .answered]
        let first = TransferReply.lacks(entry: 1, 0..<Self.block)
        #expect(passes(held + [first, .lacks(entry: 1, Self.block..<2 * Self.block)], by: .comparing))
        for wrong in [first, .lacks(entry: 0, 0..<1), .lacks(entry: 1, 2 * Self.block..<3 * Self.block)] {
            #expect(!passes(held + [first, wrong], by: .comparing))
        }
        #expect(!passes([.holds([.init(entry: 0, length: 1)])], by: .comparing))
        #expect(!passes([.holds([.init(entry: 2, length: 1)])], by: .comparing))
    }
}
