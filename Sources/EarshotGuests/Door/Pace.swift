import EarshotLocking

/// Holds someone to a rate. It makes them wait and refuses nothing, so a burst is late and not lost.
final class Pace: Sendable {
    private let burst: Duration
    /// When all that they have done will have been within the rate.
    private let paidAt: Lock<ContinuousClock.Instant>

    /// - Parameter burst: What the rate allows in this time may come at once.
    init(burst: Duration) { (self.burst, paidAt) = (burst, Lock(.now - burst)) }

    /// Whether it is as good as new.
    var isIdle: Bool { paidAt.withLock { $0 + burst <= .now } }

    /// Gives the time at which they may go on. The cost is the time in which the rate allows what they do.
    func charge(_ cost: Duration, now: ContinuousClock.Instant = .now) -> ContinuousClock.Instant {
        paidAt.withLock { paidAt in
            paidAt = max(paidAt, now - burst) + cost
            return paidAt
        }
    }

    func wait(toPay cost: Duration) async throws {
        if case let time = charge(cost), time > .now { try await Task.sleep(until: time) }
    }
}
