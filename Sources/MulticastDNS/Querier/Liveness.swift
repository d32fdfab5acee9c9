/// Decides when to ask for a silent instance's SRV record, and when three misses make it lost.
struct Liveness {
    private(set) var due: Moment
    private var asks = 0
    private var isQuick = false
    private var reprieves = 0

    init(heardAt now: Moment, _ jitter: Jitter) {
        due = now + Timing.silence + jitter.share(of: Timing.jitter)
    }

    private var gaps: [Duration] {
        isQuick ? Timing.quickCheckGaps : Timing.checkGaps
    }

    private var isRoutine: Bool {
        asks == 0 && !isQuick && reprieves == 0
    }

    func hasFailed(now: Moment) -> Bool {
        due <= now && asks >= gaps.count
    }

    func startsBatch(now: Moment) -> Bool {
        isRoutine && due <= now
    }

    func joinsBatch(now: Moment) -> Bool {
        isRoutine && due <= now + Timing.batchWindow
    }

    mutating func takeAsk(now: Moment, inBatch: Bool) -> Reach? {
        guard asks < gaps.count, due <= now || inBatch && joinsBatch(now: now) else { return nil }
        defer { countAsk(now: now) }
        return isRoutine ? .narrow : .wide
    }

    /// Another node's ask counts as ours, but never as the last: it may not reach what we can reach.
    mutating func overhearAsk(now: Moment) {
        guard !isQuick, asks < gaps.count - 1, joinsBatch(now: now) || due <= now + Timing.retryWindow else { return }
        countAsk(now: now)
    }

    mutating func suspect(now: Moment) {
        guard !isQuick else { return }
        isQuick = true
        asks = 0
        due = now
    }

    /// Starts a running check again, because we may have been deaf to its answers.
    mutating func reprieve(now: Moment) {
        guard asks > 0 || due <= now, reprieves < Timing.reprieves else { return }
        reprieves += 1
        asks = 0
        due = now
    }

    /// Counting from `due` keeps an early ask from bringing the verdict forward.
    private mutating func countAsk(now: Moment) {
        due = max(due, now) + gaps[asks]
        asks += 1
    }
}
