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
    /// It was last seen in a large batch, or when a hold ended.
    private var flood: (began: Instant, lastSeen: Instant)?
    private var wasBatchLarge = false

    mutating func noteBatch(ofMessages count: Int, now: Instant) {
        wasBatchLarge = count >= Self.largeBatch
        if wasBatchLarge { flood = (start(ofFloodAt: now) ?? now, now) }
    }

    /// Says whether the write of a message that is queued now waits for more. If so, `alarm` rings when it is due.
    mutating func holds(now: Instant, alarm: Alarm) -> Bool {
        let goesOn = exchange(&wasBatchLarge, with: false)
        guard endsAt == nil else { return true }
        guard goesOn, let began = start(ofFloodAt: now) else {
            flood = nil
            return false
        }
        endsAt = alarm.after(min(max(Self.shortest, (now - began) / 4), Self.longest))
        return true
    }

    /// Says whether a write was held.
    @discardableResult
    mutating func end(now: Instant) -> Bool {
        guard endsAt.take() != nil else { return false }
        flood?.lastSeen = now
        return true
    }

    private func start(ofFloodAt now: Instant) -> Instant? {
        flood.flatMap { endsAt != nil || now - $0.lastSeen < Self.pause ? $0.began : nil }
    }
}
