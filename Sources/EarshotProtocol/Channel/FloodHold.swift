/// Decides how long a link's next write waits while small messages flood it. Each write costs both sides a wake-up.
///
/// The wait grows with the flood, so the last message of a short burst is hardly later for it.
struct FloodHold {
    /// A batch of so many messages is likely to be followed by more.
    private static let largeBatch = 16
    private static let shortest = Duration.microseconds(150)
    private static let longest = Duration.milliseconds(1)
    /// A flood that pauses this long is over.
    private static let pause = Duration.microseconds(600)

    /// Set while a write is held.
    private(set) var endsAt: Instant?
    private var floodBegan: Instant?
    private var lastLargeBatch: Instant?

    mutating func noteBatch(ofMessages count: Int, now: Instant) {
        lastLargeBatch = count >= Self.largeBatch ? now : nil
    }

    /// Says whether the write of a message that is queued now waits for more. If so, `alarm` rings when it is due.
    mutating func holds(now: Instant, alarm: Alarm) -> Bool {
        let goesOn = lastLargeBatch.take().map { now - $0 < Self.pause } ?? false
        guard endsAt == nil else { return true }
        floodBegan = goesOn ? floodBegan ?? now : nil
        endsAt = floodBegan.map { alarm.after(min(max(Self.shortest, (now - $0) / 4), Self.longest)) }
        return goesOn
    }

    /// Says whether a write was held.
    @discardableResult
    mutating func end() -> Bool { endsAt.take() != nil }
}
