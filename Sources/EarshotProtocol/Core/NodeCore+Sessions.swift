// Opening sessions, looking at them, and ending them and their links.
extension NodeCore {
    package func openSession(_ settings: SessionSettings) -> SessionID {
        let session = Session(id: crypto.randomID(), settings: settings)
        sessions[session.id] = session
        return session.id
    }

    package var openSessions: [SessionID] { sessions.values.filter(\.isOpen).map(\.id) }

    package func isOpen(_ id: SessionID) -> Bool { sessions[id]?.isOpen ?? false }

    package func purpose(of id: SessionID) -> String? { sessions[id]?.settings.purpose }

    /// Whether no further event can be queued.
    package func hasEnded(_ id: SessionID) -> Bool { sessions[id].map { !$0.isOpen && $0.links.isEmpty } ?? true }

    package func members(of id: SessionID) -> [NamedNode] { sessions[id]?.members.map(\.peer) ?? [] }

    package func address(of member: NodeID, in id: SessionID) -> Address? { sessions[id]?.member(member)?.listener }

    /// Later entries for a peer overrule earlier ones. A peer that is not listed is not connected.
    package func states(in id: SessionID) -> [(peer: NamedNode, state: PeerState)] {
        guard let session = sessions[id] else { return [] }
        let invited = attempts.values.filter { $0.offer?.session === session }.compactMap(\.peer)
        let accepted = candidates.filter { $0.candidate.session === session }.map(\.greeting.peer)
        return invited.map { ($0, .connecting) }
            + session.prospects.values.filter(\.isUnreachable).map { ($0.node, .unreachable) }
            + accepted.map { ($0, .connecting) }
            + session.members.map { ($0.peer, $0.interruption == nil ? .connected : .interrupted) }
    }

    /// Says goodbye after what is queued. The operation misses those whom that did not reach within the drain time.
    package func leave(_ id: SessionID, text: String) -> OperationID {
        guard let session = sessions[id] else { return operation(thatEndedWith: .done) }
        if session.isOpen {
            introduceMembers(of: session)
            session.isOpen = false
            stopAdmitting(into: session)
            for topic in [Topic.events(id), .roster(id), .arrivals(id), .datagrams(id)] { signal(topic) }
        }
        return sayGoodbye(to: session.members, .left, text: text)
    }

    /// Ends the session now, with a goodbye to whoever can still hear it.
    package func leaveAtOnce(_ id: SessionID) {
        forget(leave(id, text: ""))
        for link in sessions[id]?.links.values ?? [] { endAtOnce(link) }
    }

    /// Leaves a session whose events nobody will read any more. What was sent still drains.
    package func discard(_ id: SessionID) {
        guard let session = sessions[id] else { return }
        forget(leave(id, text: ""))
        session.isDiscarded = true
        session.mailbox = Mailbox()
        for kind in [StreamKind.bytes, .request, .files] { setHandles(kind, false, in: id) }
        removeIfDiscarded(session)
        signal(.events(id))
    }

    private func removeIfDiscarded(_ session: Session) {
        guard session.isDiscarded, session.links.isEmpty else { return }
        orphanedLosses = (orphanedLosses + takeLosses(in: session.id)).suffix(Limits.losses)
        // Its notices refer to its links, and they to it.
        session.mailbox = Mailbox()
        sessions[session.id] = nil
    }

    /// Ends our links with that device and bars it. Other members decide for themselves.
    package func remove(_ key: KeyID, from id: SessionID, text: String) -> OperationID {
        guard let session = sessions[id], session.isOpen else { return operation(thatFailed: .closed) }
        session.barred.insert(key)
        return expel(key, from: session, .removed, text: text)
    }

    /// Ends one member's link. Another run of that device may join again.
    package func endLink(with member: NodeID, in id: SessionID, _ reason: Reason, text: String) {
        guard let link = sessions[id]?.member(member) else { return }
        forget(sayGoodbye(to: [link], reason, text: text))
    }

    /// Ends every way in that a device has, the half-finished ones too.
    func expel(_ key: KeyID, from session: Session, _ reason: Reason, text: String) -> OperationID {
        for attempt in attempts.values where attempt.offer?.session === session && attempt.key == key {
            finish(attempt, .failure(Failure(.local(.removed))))
        }
        for (candidate, greeting, connection) in candidates
        where candidate.session === session && greeting.peer.id.key == key {
            refuse(connection, reason, text: text)
        }
        return sayGoodbye(to: session.members.filter { $0.peer.id.key == key }, reason, text: text)
    }

    /// Ends everything now. Leave the sessions first to let them drain.
    package func shutDown() {
        for session in sessions.keys { leaveAtOnce(session) }
        for attempt in attempts.values { finish(attempt, .failure(Failure(.closed))) }
        complete(pairingListener.take(), .failed(Failure(.closed)))
        for connection in connections.values { drop(connection, Failure(.closed), unlessClosing: .notListening) }
        isSuspended = true
    }

    private func stopAdmitting(into session: Session) {
        for attempt in attempts.values where attempt.offer?.session === session {
            finish(attempt, .failure(Failure(.closed)))
        }
        for (candidate, _, connection) in candidates where candidate.session === session {
            drop(connection, Failure(.closed), telling: .notListening)
        }
        for (question, id) in questions.values where question.session == session.id {
            withdraw(question.id)
            if let connection = id.flatMap({ connections[$0] }) { refuse(connection, .left) }
        }
        session.prospects = OrderedTable()
        session.nearby = nil
    }

    func sayGoodbye(to members: [Link], _ reason: Reason, text: String) -> OperationID {
        let waiter = Fanout(operation: newOperation(), deadline: nil)
        for link in members {
            let drainTime = link.session.settings.drainTime
            let patience = link.hasAllArrived ? min(Timing.linger, drainTime) : drainTime
            waiter.outstanding += 1
            link.farewell = Link.Farewell(reason: reason, text: text, deadline: after(patience), waiter: waiter)
            link.inbox.dropUnfinished()
            cutOffStreams(on: link, because: reason, text: text)
            endBulkLinks(of: link, Departure(reason: reason, text: text, isOurDoing: true, unconfirmed: 0))
            abandonSends(on: link, cause: .closed) { _ in true }
            markForWriting(link.connection)
            signal(.roster(link.session.id))
            if isSuspended { endAtOnce(link) }
        }
        grantReservations()
        settle(waiter)
        return waiter.operation
    }

    func receivedGoodbye(_ reason: Reason, text: String, taken: UInt64, on link: Link) throws(Violation) {
        try confirm(0..<taken, on: link)
        if link.isMember { refuseUnclaimed(from: link) }
        end(link, reason, text: text, isOurDoing: false, isAgreed: true)
    }

    /// Stops waiting for the answer to our goodbye.
    func endAtOnce(_ link: Link) { end(link, .left, isOurDoing: true) }

    /// The one place where a link ends. A goodbye of ours that is under way keeps its reason.
    func end(_ link: Link, _ reason: Reason, text: String = "", isOurDoing: Bool, isAgreed: Bool = false) {
        guard links[link.id] === link else { return }
        let (session, peer) = (link.session, link.peer)
        let departure = Departure(
            reason: link.farewell?.reason ?? reason, text: link.farewell?.text ?? text,
            isOurDoing: isOurDoing || !link.isMember, unconfirmed: link.unsettled + link.refusedCount)
        links[link.id] = nil
        link.hasEnded = true

        // The answer to a goodbye carries no reason of its own: a removed peer has not removed us.
        let goodbye: Frame =
            isAgreed && link.isMember
            ? .goodbye(.other, text: "", taken: link.inbox.verdicts.taken)
            : .goodbye(departure.reason, text: departure.text, taken: link.inbox.verdicts.taken)
        remember(link, endedWith: goodbye)
        if let connection = link.connection.take() {
            sendLastVerdicts(of: link, on: connection)
            close(connection, after: link.farewell?.isSent == true && isAgreed ? nil : goodbye)
        }
        for connection in connections.values {
            if case .resuming(let other) = connection.phase, other === link { close(connection, after: goodbye) }
        }
        for attempt in attempts.values where attempt.link === link { finish(attempt, .failure(Failure(.closed))) }

        cutOffStreams(on: link, because: departure.reason, text: departure.text)
        guard link.parent == nil else {
            link.outbox = Outbox()
            return detach(bulk: link)
        }
        session.links[peer.id] = nil
        endBulkLinks(of: link, departure)

        // An answer to our goodbye has no reason. A goodbye that has one crossed ours, and its sender reads no more.
        loseUnsettled(of: link, hasArrived: !link.isMember && (isAgreed ? reason == .other : link.hasAllArrived))
        link.inbox.dropUnfinished()
        link.interruption = nil
        grantReservations()
        notify(session, .left(peer, departure), about: link)
        removeIfDiscarded(session)
        signal(.searches)
        if links.isEmpty { signal(.connections) }
        if session.isOpen { leftGroup(link, departure) }
    }

    /// A device that ends link after link pushes out only its own.
    private func remember(_ link: Link, endedWith goodbye: Frame) {
        let own = zip(endedLinks.keys, endedLinks.values).filter { $1.peer.key == link.peer.id.key }
        if own.count >= Limits.endedLinksOfOneDevice, let (oldest, _) = own.first { endedLinks[oldest] = nil }
        let until = now + min(link.session.settings.gracePeriod, Timing.forever)
        endedLinks[link.id] = EndedLink(peer: link.peer.id, goodbye: goodbye, until: until)
        endedLinks.dropOldest(keeping: Limits.endedLinks)
    }

    /// A goodbye's count cannot say what they do. They are sequenced, so whatever is logged before them goes too.
    private func sendLastVerdicts(of link: Link, on connection: Connection) {
        guard !link.inbox.verdicts.haveArrived(acknowledged: link.outbox.acknowledged) else { return }
        link.inbox.verdicts.tell(through: &link.outbox)
        while let chunk = link.outbox.nextLoggedChunk() { connection.control += chunk }
    }
}
