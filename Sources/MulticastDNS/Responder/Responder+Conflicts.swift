/// Which of our names someone else uses (RFC 6762, 9), and what tells such a claim from our own echo.
struct Conflicts {
    private var contested: [Name] = []
    private var nextRename: Moment?
    /// Bounded by count and not by age, since a frozen process may read its echoes arbitrarily late.
    private var sent: [Record] = []

    var nextDeadline: Moment? {
        contested.isEmpty ? nil : nextRename
    }

    mutating func remember(_ records: some Sequence<Record>) {
        for record in records where record.flushesCache {
            if let index = sent.lastIndex(where: record.matches) { sent.remove(at: index) }
            sent.append(record)
        }
        sent.removeFirst(max(0, sent.count - Limits.rememberedRecords))
    }

    mutating func noteUnlessEcho(_ record: Record) {
        guard !contested.contains(record.name), !sent.contains(where: record.matches) else { return }
        contested.append(record.name)
    }

    mutating func takeDue(now: Moment) -> [Name] {
        guard !contested.isEmpty, nextRename ?? now <= now else { return [] }
        nextRename = now + Timing.renameGap
        defer { contested = [] }
        return contested
    }

    mutating func dismiss() {
        contested = []
    }
}

extension Responder {
    /// Compares what others say with our own records.
    mutating func receive(response: Message, on channel: Channel, now: Moment) {
        guard let zone, let link = link(channel.link),
            let queue = queues.firstIndex(where: { $0.channel == channel })
        else { return }
        var concernsUs = false
        for record in response.answers + response.authorities + response.additionals {
            guard let set = zone.set(claimedBy: record) else { continue }
            concernsUs = true
            func isOurs(on link: NetworkLink) -> Bool { zone.records(set, on: link).contains(where: record.matches) }
            if isOurs(on: link) {
                if record.ttl < set.ttl / 2 {
                    // Caches would drop the record too early (6.6).
                    let time = set.isShared ? delayedDeparture(fromQueue: queue, now: now) : now
                    queues[queue].add([set], at: time)
                } else if case .serviceType = set, record.ttl >= Timing.ttl {
                    // Another advertiser of the type has answered for us all (7.4).
                    queues[queue].markSent([set], now: now)
                }
            } else if record.ttl == 0 {
                continue
            } else if links.contains(where: isOurs) {
                // Two of our links share a LAN, and the other's addresses flush this one's from caches (10.2, 14).
                if !queues[queue].wasSent(set, within: Timing.multicastGap, now: now) {
                    queues[queue].add([set], at: now)
                }
            } else {
                conflicts.noteUnlessEcho(record)
            }
        }
        if concernsUs { tick(now: now) }
    }

    mutating func renameIfDue(now: Moment) {
        for name in conflicts.takeDue(now: now) {
            guard var zone else { return }
            var changed = RecordSet.allAddresses
            if name == zone.host {
                sayGoodbye(to: RecordSet.allAddresses)
                zone.host = Name.local.child(labels.label())
                changed += zone.advertisements.map { .location(id: $0.id) }
            } else if let index = zone.advertisements.firstIndex(where: { $0.name == name }) {
                let old = zone.advertisements[index]
                // The PTR record is now the rival's, so it gets no goodbye.
                sayGoodbye(to: [.location(id: old.id), .text(id: old.id)])
                zone.advertisements[index].name = old.type.child(labels.label())
                changed += old.ownSets
            } else {
                continue
            }
            self.zone = zone
            forget(changed)
            announce(changed, on: links, now: now)
        }
    }
}
