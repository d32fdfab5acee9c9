/// The clock of a node's host. It never jumps, and runs on while the system sleeps. In a simulation it is virtual, so code
/// that keeps time by it needs no change there.
public struct NodeClock: Clock {
    public struct Instant: InstantProtocol {
        /// From some start that means nothing on another host.
        public let offset: Duration

        public func advanced(by duration: Duration) -> Instant { Instant(offset: offset + duration) }
        public func duration(to other: Instant) -> Duration { other.offset - offset }
        public static func < (lhs: Self, rhs: Self) -> Bool { lhs.offset < rhs.offset }
    }

    let engine: Engine

    public var now: Instant { Instant(offset: engine.platform.hostTime.steady) }
    public var minimumResolution: Duration { .microseconds(1) }
    /// What the host's calendar says, as the time since 1970. It may be wrong, and may jump.
    public var wallTime: Duration { engine.platform.hostTime.wall }

    /// Cancelling ends the sleep.
    /// - Throws: `closed` if the node is shut down first.
    public func sleep(until deadline: Instant, tolerance: Duration? = nil) async throws {
        try Task.checkCancellation()
        while case let time = now.duration(to: deadline), time > .zero {
            try await engine.perform {
                $0.core.pause(for: max(time / engine.platform.hostTime.rate, minimumResolution))
            }
        }
    }
}

extension Node {
    public var clock: NodeClock { NodeClock(engine: engine) }
}
