import Earshot
import EarshotGroups

/// Both ends of the works for `EarshotGroups`. They share one kernel, so its calendar is the truth for both.
struct GroupWork {
    /// The group's time less the calendar's, and its error bound.
    private struct Reading: Codable {
        let offset: Duration
        let bound: Duration
    }

    private struct ReadClock: Request {
        typealias Reply = Reading
        static let kind = "read-clock"
    }

    private static let frameSize = 100_000
    private static let framePeriod = Duration.seconds(1) / 30

    private let group: Group
    /// Of frames that are published, or of readings.
    private let count: Int

    private var clock: NodeClock { group.session.node.clock }

    init(_ session: Session, count: Int) { (group, self.count) = (Group(session), count) }

    /// Each starts with the microsecond of its making.
    func publishFrames() async throws {
        let (topic, start) = (group.topic(Blob.self, keeping: .newest), clock.now)
        let padding = payload(0, size: Self.frameSize - 8)
        for number in 1... {
            try await clock.sleep(until: start.advanced(by: Self.framePeriod * number))
            try topic.publish(Blob(messageBytes: payload(Int(clock.wallTime / .microseconds(1)), size: 8) + padding))
        }
    }

    func watchFrames() async throws {
        var (ages, start) = ([Double](), NodeClock.Instant?.none)
        let padding = payload(0, size: Self.frameSize - 8)
        for try await (frame, _) in group.topic(Blob.self, keeping: .newest) {
            let made = Duration.microseconds(frame.bytes.prefix(8).reversed().reduce(0) { $0 << 8 | Int($1) })
            ages.append((clock.wallTime - made) / .seconds(1))
            verify(frame.bytes.dropFirst(8) == padding[...])
            start = start ?? clock.now
            guard let time = start?.duration(to: clock.now), time >= Self.framePeriod * count else { continue }
            let rate = Double(ages.count - 1) / (time / .seconds(1))
            return report("result", ["median": ages.sorted()[ages.count / 2], "rate": rate])
        }
    }

    func tellTime() async {
        group.session.handle(ReadClock.self) { [self] _, _ in try await read() }
        await waitForStopSignal()
    }

    func compareClocks(with peer: Peer) async throws {
        var (worst, widest) = (Duration.zero, Duration.zero)
        _ = try await read()
        for _ in 0..<count {
            let (theirs, ours) = (try await group.session.request(ReadClock(), to: peer), try await read())
            let (error, bound) = (
                max(theirs.offset - ours.offset, ours.offset - theirs.offset), theirs.bound + ours.bound
            )
            if error > bound { fail("The clocks are \(error) apart, which is beyond their bound of \(bound).") }
            (worst, widest) = (max(worst, error), max(widest, bound))
            try await clock.sleep(for: .milliseconds(100))
        }
        report("result", ["error": worst / .seconds(1), "bound": widest / .seconds(1)])
    }

    /// The time that reading takes counts towards the bound.
    private func read() async throws -> Reading {
        try await group.waitUntilReady()
        let (before, time, bound, after) = (clock.wallTime, group.clock.now, group.clock.errorBound, clock.wallTime)
        guard let bound else { return try await read() }
        return Reading(offset: time.offset - (before + after) / 2, bound: bound + (after - before) / 2)
    }
}
