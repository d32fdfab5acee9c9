/// How long a cached record lives, and when to ask for it again (RFC 6762, 5.2).
struct Lifetime {
    private(set) var received: Moment
    private(set) var expiry: Moment
    private var isCondemned = false
    private var refreshes = 0

    init(_ record: Record, _ arrival: Arrival) {
        received = arrival.time
        // The short TTL of a one-shot answer is meant for resolvers that would not hear a goodbye.
        let ttl = arrival.port == .oneShot ? Timing.ttl : min(record.ttl, Timing.longestTTL)
        expiry = received + .seconds(ttl)
    }

    mutating func renew(_ record: Record, _ arrival: Arrival) {
        let known = expiry
        self = Lifetime(record, arrival)
        if arrival.port == .oneShot { expiry = max(expiry, known) }
    }

    /// After a goodbye or a cache flush.
    mutating func condemn(now: Moment) {
        expiry = min(expiry, now + Timing.grace)
        isCondemned = true
    }

    /// Leaves time to ask for a record that ran out while we were not running.
    mutating func reprieve(now: Moment) {
        guard !isCondemned, expiry < now + Timing.reprieve else { return }
        expiry = now + Timing.reprieve
        refreshes = 0
    }

    /// The seconds left, while they are more than half: only then may it be a known answer (7.1).
    func knownAnswerTTL(now: Moment) -> UInt32? {
        guard !isCondemned, (expiry - now) * 2 > expiry - received else { return nil }
        return UInt32(clamping: (expiry - now).components.seconds)
    }

    func deadline(_ jitter: Jitter) -> Moment {
        nextRefresh(jitter) ?? expiry
    }

    /// Whether to ask now. Refreshes that are overdue together count as one.
    mutating func takeRefresh(now: Moment, _ jitter: Jitter) -> Reach? {
        let before = refreshes
        while let due = nextRefresh(jitter), due <= now { refreshes += 1 }
        guard refreshes > before else { return nil }
        return refreshes == 1 ? .narrow : .wide
    }

    private func nextRefresh(_ jitter: Jitter) -> Moment? {
        guard !isCondemned, refreshes < Timing.refreshPercentages.count else { return nil }
        let percent = (expiry - received) / 100
        return received + percent * Timing.refreshPercentages[refreshes]
            + jitter.share(of: percent * Timing.refreshJitterPercentage)
    }
}

struct Cached<Value: Equatable & Sendable> {
    var value: Value
    var lifetime: Lifetime
    /// When this value first arrived: the newest wins when links disagree.
    let since: Moment

    init(_ value: Value, _ record: Record, _ arrival: Arrival) {
        self.value = value
        lifetime = Lifetime(record, arrival)
        since = arrival.time
    }

    /// For records of which an instance has one: a new value replaces the old at once.
    static func update(_ slot: inout Cached?, to value: Value, _ record: Record, _ arrival: Arrival) {
        if slot?.value != value {
            if record.ttl > 0 { slot = Cached(value, record, arrival) }
        } else if record.ttl > 0 {
            slot?.lifetime.renew(record, arrival)
        } else {
            slot?.lifetime.condemn(now: arrival.time)
        }
    }
}

/// How, whence and when a response came.
struct Arrival {
    var channel: Channel
    var port: Port
    var source: HostAddress
    var time: Moment
}

/// How widely to ask.
enum Reach {
    /// From the shared port, on one family.
    case narrow
    /// From both ports, on both families.
    case wide
}

/// A node's fixed place in the order of asking. Drawn afresh per record, every node's earliest would be near zero.
struct Jitter {
    var thousandths: Int

    func share(of span: Duration) -> Duration {
        span * thousandths / 1000
    }
}
