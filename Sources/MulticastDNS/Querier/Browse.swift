struct BrowsedType: Equatable {
    let type: String
    let name: Name

    init(_ type: String) {
        self.type = type
        name = Name(serviceType: type)
    }
}

/// The repeated PTR query for one type on one channel (RFC 6762, 5.2).
struct Browse {
    let type: BrowsedType
    let channel: Channel
    private(set) var due: Moment
    /// Whether the shared port has received anything since the last query, if only its echo.
    var hearsMulticast = false
    private var lastAsked: Moment?
    /// Nil before the first query.
    private var gap: Duration?

    init(type: BrowsedType, channel: Channel, now: Moment) {
        self.type = type
        self.channel = channel
        due = now
    }

    /// The first query wants a quick answer. Later, unicast is the only way past a firewall that drops multicast.
    var needsOneShot: Bool {
        gap == nil || !hearsMulticast
    }

    mutating func restart(now: Moment) {
        due = max(now, lastAsked.map { $0 + Timing.firstBrowseGap } ?? now)
        gap = nil
    }

    mutating func countAsk(now: Moment, _ jitter: Jitter) {
        let next = gap.map { min($0 * 2, Timing.longestBrowseGap) } ?? Timing.firstBrowseGap
        gap = next
        lastAsked = now
        due = now + next + jitter.share(of: min(next / 10, Timing.jitter))
    }

    /// Another node's query replaces ours in the second half of the wait (7.3), which our own echo never is.
    func acceptsSubstitute(now: Moment) -> Bool {
        gap.map { due - now <= $0 / 2 } ?? false
    }
}
