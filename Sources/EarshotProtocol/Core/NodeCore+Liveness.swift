// Heartbeats, noticing that a member has gone quiet, and suspending.
extension NodeCore {
    /// Tells the members, and closes every connection. Links stay.
    package func suspend() {
        guard !isSuspended else { return }
        isSuspended = true
        for attempt in attempts.values { finish(attempt, .failure(Failure(.suspended))) }
        for link in links.values {
            if let connection = link.connection.take() {
                if link.inbox.hasNews { send(link.inbox.tell(), on: connection) }
                close(connection, after: .pause)
            }
            interrupt(link)
        }
        for connection in connections.values { drop(connection, Failure(.suspended), unlessClosing: .withdrawn) }
    }

    package func resume() {
        guard isSuspended else { return }
        isSuspended = false
        for link in links.values {
            link.interruption?.graceEnds = after(link.session.settings.gracePeriod)
            link.interruption?.nextRedial = after(.zero)
            link.standstill = nil
        }
        wake(at: now)
        startHeartbeat()
        signal(.searches)
    }

    /// Time has passed without us. Peers may well have spoken, so we read before we judge.
    package func wokeUp() {
        judgeFrom = after(Timing.stall)
        for link in links.values {
            link.standstill = nil
            guard let graceEnds = link.interruption?.graceEnds else { continue }
            link.interruption?.graceEnds = max(graceEnds, now + Timing.step)
        }
        if nextHeartbeat != nil { nextHeartbeat = after(.zero) }
        signal(.stall)
    }

    /// The services under which interrupted members may turn up at a new address.
    package var searchedServices: [String] {
        links.values.filter { $0.interruption != nil && $0.parent == nil }.map(\.service).uniqued()
    }

    func drop(_ connection: Connection, _ failure: Failure, unlessClosing reason: Reason) {
        if case .closing = connection.phase { return }
        drop(connection, failure, telling: reason)
    }

    /// All links beat together, so a large group costs one wake-up and not one for each member.
    func startHeartbeat() {
        if nextHeartbeat == nil { nextHeartbeat = after(Timing.heartbeat) }
    }

    func tickHeartbeat() {
        if links.isEmpty || isSuspended { nextHeartbeat = nil }
        guard isDue(nextHeartbeat) else { return }
        nextHeartbeat = after(Timing.heartbeat)
        for link in links.values {
            // A peer that we do not hear must not hear us either: it may be the only one of the two that can redial.
            guard let connection = link.connection, connection.control.isEmpty, link.interruption == nil else {
                continue
            }
            send(link.inbox.tell(), on: connection)
            link.acknowledgeAt = nil
        }
    }

    func tick(_ link: Link) {
        if link.outbox.isOverfull {
            return end(link, .protocolViolation, text: "it does not acknowledge what it asks for", isOurDoing: true)
        }
        if isDue(link.farewell?.deadline) { return endAtOnce(link) }
        if !link.sendQueue.isEmpty || !link.confirmations.isEmpty {
            abandonWaiters(on: link, cause: .timedOut) { isDue($0.deadline) }
        }
        if isDue(link.acknowledgeAt) { markForWriting(link.connection) }
        guard !isSuspended else { return }
        if holdsGrantUnused(link) {
            return end(link, .busy, text: "room for a large message was held unused", isOurDoing: true)
        }
        if holdsOthersUp(link) {
            return end(link, .busy, text: "it took no messages while other members waited", isOurDoing: true)
        }
        if standsStill(link) { return end(link, .lost, text: "the network carries nothing to it", isOurDoing: false) }
        closeStalledRequests(on: link)
        if link.interruption == nil, isDue(max(link.lastHeard + Timing.silence, judgeFrom)) {
            // On a path that drops large packets with no word, a redial gets through and then falls silent again.
            let wereSmallInVain = link.segmentSize != nil && now - link.attachedAt < Timing.standstill
            link.segmentSize = wereSmallInVain ? Limits.smallestSegment : Limits.smallSegment
            interrupt(link)
        }
        endIfSucceeded(link)
        guard !link.hasEnded else { return }
        guard let interruption = link.interruption else { return tickMove(of: link) }
        if isDue(interruption.graceEnds) { return end(link, .lost, isOurDoing: false) }
        if isDue(interruption.nextRedial) { redial(link) }
    }

    /// Each new connection starts a new grace period, so connections that carry nothing could go on for ever.
    private func standsStill(_ link: Link) -> Bool {
        let position = link.outbox.acknowledged
        guard position < link.outbox.end, let standstill = link.standstill, standstill.position == position else {
            link.standstill = position < link.outbox.end ? (position, now) : nil
            return false
        }
        let patience = min(link.session.settings.gracePeriod, Timing.forever) + Timing.standstill
        return link.interruption == nil && isDue(max(standstill.since + patience, judgeFrom))
    }

    func heard(_ link: Link) {
        link.lastHeard = now
        if link.successor != nil { link.successor = nil }
        scheduleAcknowledgement(on: link)
        guard let interruption = link.interruption.take() else { return }
        renewGrantTerm(of: link)
        if link.requestDeadline != nil { link.requestDeadline = after(Timing.unfinishedRequest) }
        // Our heartbeats had stopped, so the peer may be waiting to hear from us as well.
        if let connection = link.connection, connection.control.isEmpty { send(link.inbox.tell(), on: connection) }
        if interruption.isReported { notify(link.session, .resumed(link.peer), about: link) }
        signal(.roster(link.session.id))
        signal(.searches)
        for bulk in [link.ourBulk, link.theirBulk] {
            bulk?.interruption?.nextRedial = after(link.weDialledFirst ? .zero : Timing.redialHandicap)
        }
        considerMoving(link)
        // A redial that has said `resume` must run its course: the peer may have switched to it already.
        for attempt in attempts.values where attempt.link === link && attempt.winner == nil {
            finish(attempt, .failure(Failure(.cancelled)))
        }
    }

    func lostConnection(of link: Link) {
        link.connection = nil
        link.acknowledgeAt = nil
        // The peer closes the old connection as it switches, which is no interruption. If it is one, silence tells.
        let isBeingReplaced = connections.values.contains {
            if case .resuming(let other) = $0.phase { other === link } else { false }
        }
        if !isBeingReplaced { interrupt(link) }
    }

    func interrupt(_ link: Link) {
        guard link.interruption == nil else { return }
        let session = link.session
        let isReported = link.isMember && link.parent == nil && session.mailbox.hasRoomForNotices
        link.interruption = Link.Interruption(
            graceEnds: after(session.settings.gracePeriod),
            nextRedial: after(link.weDialledFirst ? .zero : Timing.redialHandicap), isReported: isReported)
        if isReported { notify(session, .interrupted(link.peer), about: link) }
        signal(.roster(session.id))
        signal(.searches)
    }

    /// Unsequenced frames on a link's connection.
    func receive(_ frame: Frame, on link: Link, over connection: Connection) throws(Violation) {
        switch frame {
        case .acknowledge(let acknowledgement):
            try link.outbox.acknowledge(acknowledgement)
            try confirm(0..<acknowledgement.taken, on: link)
            link.inbox.verdicts.peerAcknowledged(link.outbox.acknowledged)
            if link.session.mailbox.hasSubscriptions, link.parent == nil { rebalance(link) }
            serveWaiters(on: link)
        case .attach(link.connectionNumber, let position):
            guard case .linked(_, isReplayKnown: false) = connection.phase else { throw Violation("a second attach") }
            try link.inbox.replay(from: position)
            connection.phase = .linked(link, isReplayKnown: true)
        case .goodbye(let reason, let text, let taken):
            try receivedGoodbye(reason, text: text, taken: taken, on: link)
        case .datagram(let format, let bytes):
            receivedDatagram(Payload(format: format, bytes: Array(bytes)), on: link)
        case .packetsArrive:
            connection.datagrams?.lastConfirmed = now
        case .pause:
            drop(connection, Failure(.suspended))
            interrupt(link)
            link.interruption?.isPaused = true
        case .refuse:
            // It gave up on this connection while our answer was on its way. A redial shows what is left of the link.
            drop(connection, Failure(.cancelled))
        default:
            throw Violation("a frame out of turn on a link")
        }
    }
}
