import Testing

@testable import EarshotProtocol

@Suite struct FloodHoldTests {
    private let deadlines = Deadlines(now: .zero)

    /// Queues a message, and lets its hold run out over a batch. As in a node, that is noted before the clock is read.
    private func wait(of hold: inout FloodHold, gathering count: Int = 16) -> Duration? {
        let start = deadlines.now
        let end = hold.holds(now: start, alarm: Alarm(deadlines)) ? hold.endsAt : nil
        hold.noteBatch(ofMessages: count, now: start)
        deadlines.advance(to: end ?? start)
        hold.end(now: deadlines.now)
        return end.map { $0 - start }
    }

    @Test func fewMessagesOrAPauseHoldNothing() {
        var hold = FloodHold()
        #expect(wait(of: &hold, gathering: 15) == nil)
        #expect(wait(of: &hold, gathering: 1000) == nil)
        deadlines.advance(to: .milliseconds(1))
        #expect(wait(of: &hold) == nil)
    }

    @Test func theWaitGrowsWithAFloodUpToAMillisecond() {
        var hold = FloodHold()
        let waits = (0...30).compactMap { _ in wait(of: &hold) }
        #expect(waits.count == 30 && waits == waits.sorted())
        #expect(waits[3] == .microseconds(150) && waits.last == .milliseconds(1))
    }

    @Test func aLaterBurstDoesNotInheritAFloodsAge() {
        var hold = FloodHold()
        for _ in 0..<30 { _ = wait(of: &hold) }
        deadlines.advance(to: .seconds(60))
        hold.noteBatch(ofMessages: 16, now: deadlines.now)
        #expect(wait(of: &hold) == .microseconds(150))
    }
}
