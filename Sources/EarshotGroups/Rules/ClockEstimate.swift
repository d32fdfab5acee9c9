/// How far the leader's clock is ahead of ours, and how sure that is.
///
/// An answer to a ping was given between its sending and its return, which bounds the offset whatever the delay was in each
/// direction. The bounds of all answers hold together, once the older ones are widened for drift. So the quickest packet in
/// each direction decides, and a slow one does no harm.
struct ClockEstimate {
    /// How fast two clocks may part: twice what a poor crystal does in the heat.
    private static let drift = 500e-6
    private static let quickPings = (count: 8, interval: Duration.milliseconds(25))
    private static let pingInterval = Duration.seconds(1)
    /// A correction backwards of up to this much makes the clock stand still. A larger one makes it jump.
    private static let longestStandstill = Duration.milliseconds(100)

    private(set) var reign: Reign?
    private var isLeading = false
    private var offset = Duration.zero
    /// The offset is within `spread` of the truth, as of `time`.
    private var bound: (spread: Duration, time: Duration)?
    private var lastRead: Duration?
    private var pingsSent = 0
    private(set) var nextPing: Duration?

    /// A new leader keeps the time that it had, so the group's time goes on.
    mutating func follow(_ new: Reign?, isLeading: Bool, now: Duration) {
        guard let new else {
            nextPing = nil
            return
        }
        if exchange(&reign, with: new) != new { (bound, pingsSent, nextPing) = (nil, 0, nil) }
        // Its followers must see its time run on evenly.
        if isLeading, !self.isLeading { offset = read(at: now).time - now }
        self.isLeading = isLeading
        nextPing = isLeading ? nil : nextPing ?? now
    }

    mutating func takePing(now: Duration) -> Bool {
        guard let due = nextPing, due <= now else { return false }
        pingsSent += 1
        // A neighbour that has no time yet gives no answer, so the first of them may take a while.
        let isEarly = pingsSent < (bound == nil ? 4 : 1) * Self.quickPings.count
        nextPing = now + (isEarly ? Self.quickPings.interval : Self.pingInterval)
        return true
    }

    /// - Parameters:
    ///   - time: The group's, as a neighbour had it between `sent` and `now`.
    ///   - error: That neighbour's own bound.
    ///   - sent: By our clock.
    ///   - now: By our clock.
    mutating func add(_ time: Duration, within error: Duration, sent: Duration, now: Duration) {
        guard !isLeading, sent <= now, error >= .zero else { return }
        let slack = error + (now - sent) * Self.drift
        var (low, high) = (time - now - slack, time - sent + slack)
        if let spread = spread(at: now), offset - spread <= high, offset + spread >= low {
            (low, high) = (max(low, offset - spread), min(high, offset + spread))
        }
        (offset, bound) = ((low + high) / 2, ((high - low) / 2, now))
    }

    /// The group's time, and how far that may be from the leader's. The bound is nil until this leader has been heard.
    mutating func read(at now: Duration) -> (time: Duration, error: Duration?) {
        let best = now + offset
        let time = lastRead.flatMap { (best..<best + Self.longestStandstill).contains($0) ? $0 : nil } ?? best
        lastRead = time
        return (time, spread(at: now).map { $0 + (time - best) })
    }

    private func spread(at now: Duration) -> Duration? {
        isLeading ? .zero : bound.map { $0.spread + (now - $0.time) * Self.drift }
    }
}
