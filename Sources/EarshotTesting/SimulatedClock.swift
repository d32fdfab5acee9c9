/// A simulation's virtual time. Sleeping on it takes no real time.
public struct SimulatedClock: Clock {
    public struct Instant: InstantProtocol {
        /// The time since the simulation began.
        public let offset: Duration

        public func advanced(by duration: Duration) -> Instant { Instant(offset: offset + duration) }
        public func duration(to other: Instant) -> Duration { other.offset - offset }
        public static func < (lhs: Self, rhs: Self) -> Bool { lhs.offset < rhs.offset }
    }

    let loop: SimulatedLoop

    public var now: Instant { Instant(offset: loop.now) }
    public var minimumResolution: Duration { .nanoseconds(1) }

    public func sleep(until deadline: Instant, tolerance: Duration? = nil) async throws {
        let (alarm, ring) = AsyncStream<Void>.makeStream()
        loop.schedule(at: deadline.offset) { ring.finish() }
        for await _ in alarm {}
        try Task.checkCancellation()
    }
}
