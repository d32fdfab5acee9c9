import Testing

@testable import EarshotProtocol

@Suite struct FloodHoldTests {
    private let deadlines = Deadlines(now: .zero)

    /// Ends a batch, lets time pass, and queues a message. Gives how long its write waits, and lets that pass too.
    private func wait(of hold: inout FloodHold, afterBatchOf count: Int, pause: Duration = .zero) -> Duration? {
        hold.noteBatch(ofMessages: count, now: deadlines.now)
        deadlines.advance(to: deadlines.now + pause)
        let start = deadlines.now
        guard hold.holds(now: start, alarm: Alarm(deadlines)), let end = hold.endsAt else { return nil }
        deadlines.advance(to: end)
        hold.end()
        return end - start
    }

    @Test func fewMessagesOrAPauseHoldNothing() {
        var hold = FloodHold()
        #expect(wait(of: &hold, afterBatchOf: 15) == nil)
        #expect(wait(of: &hold, afterBatchOf: 1000, pause: .milliseconds(1)) == nil)
    }

    @Test func theWaitGrowsWithAFloodUpToAMillisecondAndStartsOverAfterIt() {
        var hold = FloodHold()
        let waits = (0..<30).compactMap { _ in wait(of: &hold, afterBatchOf: 16) }
        #expect(waits.count == 30 && waits == waits.sorted())
        #expect(waits[3] == .microseconds(150) && waits.last == .milliseconds(1))
        #expect(wait(of: &hold, afterBatchOf: 1) == nil)
        #expect(wait(of: &hold, afterBatchOf: 16) == .microseconds(150))
    }
}
