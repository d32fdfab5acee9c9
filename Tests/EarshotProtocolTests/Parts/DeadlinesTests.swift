import Testing

@testable import EarshotProtocol

@Suite struct DeadlinesTests {
    @Test(arguments: 1...10 as ClosedRange<UInt64>) func eachAlarmRingsOnceAtItsEarliestTime(seed: UInt64) {
        var (chance, rung, expected) = (Chance(state: seed), [Int: Instant](), [Int: Instant]())
        let bench = Bench()
        let alarms = (0..<200).map { _ in Alarm(bench.context.deadlines) }
        for (index, alarm) in alarms.enumerated() {
            alarm.ring = { #expect(rung.updateValue(bench.context.now, forKey: index) == nil) }
        }
        for _ in 0..<600 {
            let (index, time) = (chance.below(200), Duration.milliseconds(chance.below(500)))
            alarms[index].wake(at: time)
            expected[index] = min(expected[index] ?? time, time)
        }
        for index in (0..<40).map({ _ in chance.below(200) }) {
            alarms[index].retire()
            expected[index] = nil
        }
        bench.pass(.seconds(1))
        #expect(rung == expected && bench.context.deadlines.next == nil)
    }

    @Test func anAlarmThatIsSetWhileRingingWaitsForTheNextTurn() {
        let deadlines = Deadlines(now: .zero)
        let alarm = Alarm(deadlines)
        var rings = 0
        alarm.ring = {
            rings += 1
            alarm.after(.zero)
        }
        alarm.after(.zero)
        deadlines.ringDueAlarms()
        #expect(rings == 1 && deadlines.next == .zero)
        alarm.retire()
    }

    @Test func noPeerIsBlamedJustAfterOurOwnStall() {
        let deadlines = Deadlines(now: .seconds(100))
        let alarm = Alarm(deadlines)
        deadlines.excuseSilence()
        #expect(alarm.isDue(.seconds(5)) && !alarm.isOverdue(.seconds(5)) && deadlines.next == .seconds(102))
        alarm.retire()
    }
}
