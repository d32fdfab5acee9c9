import EarshotLocking

/// Holds one guest to a rate. It makes the guest wait and refuses nothing, so a burst is late and not lost.
final class Pace: Sendable {
    /// What the rate allows in this time may come at once.
    private static let burst = Duration.seconds(1)

    /// When all that it has done will have been within the rate.
    private let paidAt = Lock(ContinuousClock.now - burst)

    /// Gives the time at which it may go on.
    func charge(actions: Int, bytes: Int, now: ContinuousClock.Instant = .now) -> ContinuousClock.Instant {
        let cost = max(
            Duration.seconds(actions) / GuestLimits.actionsPerSecond, .seconds(bytes) / GuestLimits.bytesPerSecond)
        return paidAt.withLock { paidAt in
            paidAt = max(paidAt, now - Self.burst) + cost
            return paidAt
        }
    }

    func wait(actions: Int, bytes: Int = 0) async throws {
        if case let time = charge(actions: actions, bytes: bytes), time > .now { try await Task.sleep(until: time) }
    }
}
