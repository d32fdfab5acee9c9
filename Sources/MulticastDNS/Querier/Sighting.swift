/// A question that the cache wants asked on one link.
struct Ask {
    var question: Question
    var link: Int
    var reach: Reach
    /// The family for a narrow ask.
    var family: Family
    var checksLiveness = false
}

/// What is known of one instance on one link.
struct Sighting {
    let link: Int
    private(set) var pointer: Lifetime?
    private(set) var location: Cached<Location>?
    private(set) var text: Cached<[[UInt8]]>?
    private(set) var addresses: [Cached<HostAddress>] = []
    /// Present while `location` is.
    var liveness: Liveness?
    private var goneAt: Moment?
    private var missing: (due: Moment, asks: Int)?
    private var family = Family.v4
    private var lastHeardOnV4: Moment?

    init(link: Int) {
        self.link = link
    }

    func deadline(_ jitter: Jitter) -> Moment? {
        // Nothing is asked of an instance that has said goodbye.
        if let goneAt { return goneAt }
        var deadline = earlier(liveness?.due, missing?.due)
        deadline = earlier(deadline, earlier(location?.lifetime.deadline(jitter), text?.lifetime.deadline(jitter)))
        for address in addresses { deadline = earlier(deadline, address.lifetime.deadline(jitter)) }
        return deadline
    }

    /// Takes in a PTR, SRV or TXT record.
    mutating func learn(_ record: Record, _ arrival: Arrival, _ jitter: Jitter) {
        switch record.data {
        case .pointer where record.ttl == 0:
            pointer = nil
            goneAt = goneAt ?? arrival.time + Timing.grace
        case .pointer:
            // A one-shot answer comes by another socket, so it may be older than a goodbye read before it.
            if arrival.port == .shared { goneAt = nil }
            pointer = pointer ?? Lifetime(record, arrival)
            pointer?.renew(record, arrival)
        case .location(let new):
            if record.ttl > 0, new.host != location?.value.host {
                // The new host's addresses are asked for promptly, however long the SRV record took.
                addresses = []
                missing = nil
            }
            Cached.update(&location, to: new, record, arrival)
            guard record.ttl > 0 else { return }
            liveness = Liveness(heardAt: arrival.time, jitter)
            if arrival.channel.family == .v4 { lastHeardOnV4 = arrival.time }
            family = lastHeardOnV4.map { arrival.time - $0 <= Timing.familyWindow } == true ? .v4 : .v6
        case .text(let strings):
            Cached.update(&text, to: strings, record, arrival)
        case .address, .onlyTypes:
            break
        }
    }

    /// Takes in an address record of the host.
    mutating func learn(_ address: HostAddress, _ record: Record, _ arrival: Arrival) {
        let kin = addresses.indices.filter { addresses[$0].value.family == address.family }
        if record.flushesCache, record.ttl > 0 {
            // Those of the last second belong to the same set (RFC 6762, 10.2).
            for index in kin where arrival.time - addresses[index].lifetime.received > Timing.grace {
                addresses[index].lifetime.condemn(now: arrival.time)
            }
        }
        if let index = kin.first(where: { addresses[$0].value == address }) {
            if record.ttl > 0 {
                addresses[index].lifetime.renew(record, arrival)
            } else {
                addresses[index].lifetime.condemn(now: arrival.time)
            }
        } else if record.ttl > 0, kin.count < Limits.addressesPerFamily {
            addresses.append(Cached(address, record, arrival))
        } else if record.ttl > 0,
            let dying = kin.first(where: { addresses[$0].lifetime.expiry <= arrival.time + Timing.grace })
        {
            addresses[dying] = Cached(address, record, arrival)
        }
    }

    /// Starts or stops the asks for missing records.
    mutating func noteGaps(now: Moment) {
        let isComplete = location != nil && text != nil && !addresses.isEmpty
        missing = isComplete ? nil : missing ?? (now + Timing.missingGaps[0], 0)
    }

    mutating func reprieve(now: Moment) {
        liveness?.reprieve(now: now)
        location?.lifetime.reprieve(now: now)
        text?.lifetime.reprieve(now: now)
        for index in addresses.indices { addresses[index].lifetime.reprieve(now: now) }
    }

    /// Drops what has run out, and returns whether the instance is still on this link.
    mutating func expire(now: Moment) -> Bool {
        if let goneAt { return now < goneAt }
        if let location, location.lifetime.expiry <= now { return false }
        if liveness?.hasFailed(now: now) == true { return false }
        if let missing, missing.due <= now, missing.asks == Timing.missingGaps.count - 1 { return false }
        if let expiry = text?.lifetime.expiry, expiry <= now { text = nil }
        addresses.removeAll { $0.lifetime.expiry <= now }
        return true
    }

    /// Call after `expire`.
    mutating func takeAsks(for name: Name, inBatch: Bool, now: Moment, _ jitter: Jitter) -> [Ask] {
        guard goneAt == nil else { return [] }
        var asks: [Ask] = []
        func ask(_ name: Name?, _ type: RecordType, _ reach: Reach?, checksLiveness: Bool = false) {
            guard let name, let reach else { return }
            let question = Question(name: name, type: type)
            asks.append(
                Ask(question: question, link: link, reach: reach, family: family, checksLiveness: checksLiveness))
        }
        let host = location?.value.host
        ask(name, .srv, liveness?.takeAsk(now: now, inBatch: inBatch), checksLiveness: true)
        ask(name, .srv, location?.lifetime.takeRefresh(now: now, jitter))
        ask(name, .txt, text?.lifetime.takeRefresh(now: now, jitter))
        for index in addresses.indices {
            ask(host, .address(addresses[index].value.family), addresses[index].lifetime.takeRefresh(now: now, jitter))
        }
        if let (due, count) = missing, due <= now {
            missing = (now + Timing.missingGaps[count + 1], count + 1)
            if location == nil { ask(name, .srv, .wide) }
            if text == nil { ask(name, .txt, .wide) }
            for family in Family.allCases where addresses.isEmpty { ask(host, .address(family), .wide) }
        }
        return asks
    }
}
