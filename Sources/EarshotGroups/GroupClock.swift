import Earshot

/// The time that all members of a group share. Send an instant to others, and all can act at that moment.
///
/// It is the leader's clock, and goes on when another member takes over. No calendar affects it. It jumps when a member
/// first hears of a leader, and for the smaller side when two groups that have never met become one.
public struct GroupClock: Clock {
    public struct Instant: InstantProtocol, Codable {
        /// From some start that means nothing outside the group.
        public let offset: Duration

        init(offset: Duration) { self.offset = offset }

        /// A whole number of nanoseconds.
        public init(from decoder: any Decoder) throws { offset = .nanoseconds(try Int64(from: decoder)) }
        public func encode(to encoder: any Encoder) throws { try offset.nanoseconds.encode(to: encoder) }

        public func advanced(by duration: Duration) -> Instant { Instant(offset: offset + duration) }
        public func duration(to other: Instant) -> Duration { other.offset - offset }
        public static func < (lhs: Self, rhs: Self) -> Bool { lhs.offset < rhs.offset }
    }

    let hub: Hub

    /// It means nothing to others before ``Group/waitUntilReady()`` has returned.
    public var now: Instant { Instant(offset: hub.driver.readClock().time) }
    public var minimumResolution: Duration { .microseconds(1) }

    /// How far ``now`` can be from the leader's, however uneven the delays are. Nil until this leader has been heard.
    ///
    /// It is about half of the quickest recent round trip, and grows by 0.5 ms for each second with no word.
    public var errorBound: Duration? { hub.driver.readClock().error }

    /// Waits for the clock to be set, and follows its corrections. Cancelling ends the sleep.
    /// - Throws: `closed` if the session ends first.
    public func sleep(until deadline: Instant, tolerance: Duration? = nil) async throws {
        if !hub.driver.read(\.hasBeenReadyWithOthers) { try await hub.waitUntilReady() }
        while case let time = now.duration(to: deadline), time > .zero {
            try await withThrowingTaskGroup { tasks in
                let changes = hub.driver.signal(for: .clock).changes()
                tasks.addTask { try await hub.session.node.clock.sleep(for: time) }
                tasks.addTask {
                    for await _ in changes.dropFirst() { return }
                    try Task.checkCancellation()
                    throw EarshotError.sessionEnded
                }
                defer { tasks.cancelAll() }
                try await tasks.next()
            }
        }
    }

    /// For a length of time, which no jump of this clock changes. Cancelling ends the sleep.
    public func sleep(for duration: Duration) async throws { try await hub.session.node.clock.sleep(for: duration) }
}
