// Files travel on a link of their own, so that messages never queue behind them.
//
// A bulk link is made by a frame on its parent and begins as if interrupted. Dialling it, resuming it and noticing its
// silence are then the same as for any link. Each side makes its own, for what it sends.
extension NodeCore {
    func bulkLink(of parent: Link) -> Link {
        if let bulk = parent.ourBulk { return bulk }
        let bulk = addBulkLink(crypto.randomID(), to: parent)
        parent.ourBulk = bulk
        post(.bulk(link: bulk.id), on: parent)
        return bulk
    }

    func peerMadeBulkLink(_ id: LinkID, on parent: Link) throws(Violation) {
        guard links[id] == nil, !candidates.contains(where: { $0.candidate.link == id }) else {
            throw Violation("a bulk link has an ID that is in use")
        }
        if let old = parent.theirBulk { end(old, .lost, isOurDoing: false) }
        parent.theirBulk = addBulkLink(id, to: parent)
    }

    func endBulkLinks(of parent: Link, _ departure: Departure) {
        for bulk in [parent.ourBulk, parent.theirBulk].compactMap(\.self) {
            end(bulk, departure.reason, text: departure.text, isOurDoing: departure.isOurDoing)
        }
    }

    func detach(bulk: Link) {
        if bulk.parent?.ourBulk === bulk { bulk.parent?.ourBulk = nil } else { bulk.parent?.theirBulk = nil }
    }

    private func addBulkLink(_ id: LinkID, to parent: Link) -> Link {
        let candidate = Candidate(session: parent.session, link: id, remoteSession: parent.remoteSession, isMesh: false)
        let greeting = Greeting(peer: parent.peer, service: parent.service, listener: parent.listener)
        let bulk = Link(candidate, greeting: greeting, weDialled: parent.weDialledFirst, now: now)
        (bulk.parent, bulk.segmentSize) = (parent, parent.segmentSize)
        links[id] = bulk
        interrupt(bulk)
        // Even with no grace period, it needs time for its first connection.
        bulk.interruption?.graceEnds = after(max(parent.session.settings.gracePeriod, Timing.step))
        return bulk
    }
}
