/// Answers that wait for the rest of the asker's known answers (RFC 6762, 7.2).
struct HeldQuery {
    let source: Endpoint
    let channel: Channel
    let latest: Moment
    var due: Moment
    var sets: [RecordSet]
    var expectsMore = true
}

extension Responder {
    mutating func receive(
        query: Message, from source: Endpoint, allowsUnicast: Bool, on channel: Channel, now: Moment
    ) {
        guard let zone, let link = link(channel.link),
            let queue = queues.firstIndex(where: { $0.channel == channel })
        else { return }
        continueHeldQuery(with: query, from: source, on: channel, now: now)

        var answered: [Question] = []
        var sets: [RecordSet] = []
        var wantedByMulticast: Set<RecordSet> = []
        var probed: Set<RecordSet> = []
        let proposed = Set(query.authorities.map(\.name))
        for question in query.questions {
            let found = zone.answers(to: question, on: link)
            guard !found.isEmpty else { continue }
            answered.append(question)
            sets += found
            if !question.wantsUnicast || !allowsUnicast { wantedByMulticast.formUnion(found) }
            if proposed.contains(question.name) { probed.formUnion(found.filter { !$0.isShared }) }
        }
        sets = sets.withoutRepeats().filter { !zone.isKnown($0, on: link, among: query.answers) }
        guard !sets.isEmpty else { return }

        if source.port != MulticastNode.port {
            guard allowsUnicast, unicastAllowance.take(now: now) else { return }
            let bytes = Packing.legacyResponse(
                id: query.id, questions: Array(answered.withoutRepeats().prefix(Limits.oneShotQuestions)),
                answers: sets.map { zone.records($0, on: link) },
                additionals: zone.additionals(for: sets, on: link).map { zone.records($0, on: link) })
            packets.append(channel.packet(bytes, to: source))
            return tick(now: now)
        }

        // A set not multicast for a quarter of the usual TTL goes to everyone, whatever was asked (5.4).
        let fresh = sets.filter { queues[queue].wasSent($0, within: .seconds(Timing.ttl / 4), now: now) }
        // A prober has 750 ms, so it gets its unicast answer in any case, and waits for nothing (5.4, 8.1).
        let direct = sets.filter {
            !wantedByMulticast.contains($0) && (probed.contains($0) || fresh.contains($0) && !query.isTruncated)
        }
        if !direct.isEmpty, unicastAllowance.take(now: now) {
            packets += Packing.response(
                answers: direct.map { zone.records($0, on: link) },
                additionals: zone.additionals(for: direct, on: link).map { zone.records($0, on: link) }
            ).map { channel.packet($0, to: source) }
            sets.removeAll { direct.contains($0) && fresh.contains($0) }
        }
        queues[queue].add(sets.filter(probed.contains), at: now, gap: Timing.defenceGap)
        sets.removeAll(where: probed.contains)

        if query.isTruncated, !sets.isEmpty, heldQueries.count < Limits.heldQueries {
            let due = now + random.duration(in: Timing.truncatedDelay)
            heldQueries.append(
                HeldQuery(source: source, channel: channel, latest: now + Timing.longestHold, due: due, sets: sets))
        } else {
            // Others may be answering the other questions (6.3).
            let othersAnswer = query.questions.count > 1 || sets.contains(where: \.isShared)
            let time = othersAnswer ? delayedDeparture(fromQueue: queue, now: now) : now
            queues[queue].add(sets, at: time)
        }
        tick(now: now)
    }

    mutating func delayedDeparture(fromQueue queue: Int, now: Moment) -> Moment {
        let range = (now + Timing.answerDelay.lowerBound)...(now + Timing.answerDelay.upperBound)
        return queues[queue].departure(in: range) ?? random.duration(in: range)
    }

    mutating func releaseHeldQueries(now: Moment) {
        for held in heldQueries where held.due <= now {
            guard let queue = queues.firstIndex(where: { $0.channel == held.channel }) else { continue }
            queues[queue].add(held.sets, at: now)
        }
        heldQueries.removeAll { $0.due <= now }
    }

    private mutating func continueHeldQuery(
        with query: Message, from source: Endpoint, on channel: Channel, now: Moment
    ) {
        guard let zone, let link = link(channel.link),
            let index = heldQueries.lastIndex(where: { $0.expectsMore && $0.source == source && $0.channel == channel })
        else { return }
        guard query.questions.isEmpty else {
            // Processes on one host share a source, and what one knows says nothing about another.
            if query.isTruncated { heldQueries[index].expectsMore = false }
            return
        }
        var held = heldQueries[index]
        held.sets.removeAll { zone.isKnown($0, on: link, among: query.answers) }
        held.expectsMore = query.isTruncated
        if query.isTruncated { held.due = min(held.latest, now + random.duration(in: Timing.truncatedDelay)) }
        heldQueries[index] = held
        heldQueries.removeAll { $0.sets.isEmpty }
    }
}
