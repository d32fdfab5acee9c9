/// A rate limit that permits `burst` uses at once and regains one every `refill`.
struct Allowance {
    private let burst: Int
    private let refill: Duration
    private var fullAt: Moment?

    init(burst: Int, refill: Duration) {
        self.burst = burst
        self.refill = refill
    }

    mutating func take(now: Moment) -> Bool {
        let next = max(fullAt ?? now, now) + refill
        guard next - now <= refill * burst else { return false }
        fullAt = next
        return true
    }
}
