// Receiving messages, handing them to the app's loops, and confirming or refusing each.
extension NodeCore {
    // MARK: Handing over

    /// Taking a message this way confirms it.
    package func nextEvent(in id: SessionID) -> CoreEvent? {
        nextMessage(in: id).map { .message($0.payload, from: $0.sender) } ?? nextNotice(in: id)
    }

    /// Nil unless something other than a message is next among the events.
    package func nextNotice(in id: SessionID) -> CoreEvent? { sessions[id]?.mailbox.popNotice() }

    package func noticeCount(in id: SessionID) -> Int { sessions[id]?.noticeCount ?? 0 }

    /// Nil unless a message is next among the events. Taking it this way confirms it.
    package func nextMessage(in id: SessionID) -> (payload: Payload, sender: NamedNode)? {
        guard let message = sessions[id]?.mailbox.popMessage(ofKind: nil) else { return nil }
        message.link.inbox.verdicts.confirm(message.number)
        handedOver(message)
        return (message.payload, message.link.peer)
    }

    /// The next message of a kind that the app subscribes to or, with no kind, one that is next among the events.
    ///
    /// Its sender hears nothing until ``settle(_:refusal:)``.
    package func takeMessage(ofKind kind: String?, in id: SessionID) -> (Payload, NamedNode, Ticket)? {
        guard let message = sessions[id]?.mailbox.popMessage(ofKind: kind) else { return nil }
        handedOver(message)
        return (message.payload, message.link.peer, Ticket(link: message.link.id, number: message.number))
    }

    /// Confirms a message, or refuses it with a reason for its sender.
    package func settle(_ ticket: Ticket, refusal: String?) {
        guard let link = links[ticket.link] else { return }
        if let refusal { return refuse(ticket.number, because: refusal, on: link) }
        link.inbox.verdicts.confirm(ticket.number)
        judged(on: link)
    }

    /// Counts the app's subscriptions to a kind of message. While there is one, the events leave that kind out.
    package func changeSubscriptions(to kind: String, by change: Int, in id: SessionID) {
        changeReaders(of: id) { $0.changeSubscriptions(to: kind, by: change) }
    }

    package func setReadingEvents(_ isReading: Bool, in id: SessionID) {
        changeReaders(of: id) { $0.isReadingEvents = isReading }
    }

    private func changeReaders(of id: SessionID, _ change: (inout Mailbox) -> Void) {
        guard let session = sessions[id], !session.isDiscarded else { return }
        change(&session.mailbox)
        for link in session.members {
            rebalance(link)
            scheduleAcknowledgement(on: link)
        }
        signal(.events(id))
    }

    @inline(__always)
    private func handedOver(_ message: Mailbox.Taken) {
        let (link, size) = (message.link, message.payload.bytes.count)
        link.inbox.release(size: size, credit: message.credit)
        link.lastQueueRead = message.queue
        if link.session.mailbox.hasSubscriptions { rebalance(link) }
        judged(on: link)
        if Outbox.needsReservation(size: size) { grantReservations() }
    }

    @inline(__always)
    private func judged(on link: Link) {
        if link.inbox.verdicts.isFull {
            link.inbox.verdicts.tell(through: &link.outbox)
            didPost(on: link)
        }
        if link.acknowledgeAt == nil || link.inbox.hasUrgentNews { scheduleAcknowledgement(on: link) }
    }

    private func refuse(_ number: UInt64, because reason: String, on link: Link) {
        link.inbox.verdicts.refuse(number..<number + 1, because: reason)
        judged(on: link)
        // The base protocol has only one way to tell a sender.
        if !link.inbox.verdicts.canBeTold, link.isMember { forget(sayGoodbye(to: [link], .declined, text: reason)) }
    }

    /// A member is leaving, and this is its last chance to learn that nothing here wants some of what it sent.
    func refuseUnclaimed(from link: Link) {
        guard link.inbox.verdicts.canBeTold else { return }
        for (number, format) in link.session.mailbox.unclaimedMessages(from: link) {
            refuse(number, because: format.whyUnclaimed, on: link)
        }
    }

    func rebalance(_ link: Link) {
        guard link.isMember, !link.hasEnded else { return }
        let before = link.shares.filter
        let isFilterKnown = link.outbox.acknowledged >= link.endOfLastFilter
        link.inbox.returnCredit(
            link.shares.rebalance(among: link.session.mailbox.readers, isFilterKnown: isFilterKnown))
        guard link.shares.filter != before, link.additions.contains(.kinds) else { return }
        post(.filter(link.shares.filter), on: link)
        link.endOfLastFilter = link.outbox.end
    }

    // MARK: Arriving

    func notify(_ session: Session, _ event: CoreEvent, about link: Link?) {
        session.noticeCount += 1
        session.mailbox.append(event, about: link)
        if !session.mailbox.hasRoomForNotices { session.mailbox.dropWhatIsOver() }
        signal(.events(session.id))
        signal(.roster(session.id))
    }

    func receiveSequenced(_ raw: FrameReader.RawFrame, on link: Link) throws(Violation) {
        guard try link.inbox.advance(by: raw.size) else { return }
        // What comes while we say goodbye is dropped, and so stays unconfirmed, unless it is about our own messages.
        let type = FrameType(rawValue: raw.type)
        guard link.isMember || type == .grant || type == .verdict || type == .filter else { return }
        // With a peer that has not announced the addition, these types mean nothing.
        guard link.additions.contains(.kinds) || (type != .verdict && type != .filter) else { return }
        let frame = try Frame(type: raw.type, body: raw.body)
        switch frame {
        case .open(let stream, _, _, _), .data(let stream, _), .end(let stream), .credit(let stream, _, _),
            .close(let stream, _, _):
            try receive(streamFrame: frame, number: stream, on: link)
        case .unknown: break
        case _ where link.parent != nil: throw Violation("a bulk link carries only streams")
        case .bulk(let id): try peerMadeBulkLink(id, on: link)
        case .message(let format, let bytes):
            deliver(try link.inbox.whole(format, bytes), on: link)
        case .messageStart(let format, let size, let reservation):
            try link.inbox.start(format, size: size, reservation: reservation)
        case .piece(let bytes):
            if let payload = try link.inbox.piece(bytes) { deliver(payload, on: link) }
        case .reserve(let id, let size):
            try link.inbox.reserve(id: id, size: size)
            grantReservations()
        case .release(let id):
            link.inbox.release(id: id)
            grantReservations()
        case .grant(let id):
            link.outbox.grant(id)
            serveWaiters(on: link)
        case .verdict(let verdict): try received(verdict, on: link)
        case .filter(let filter):
            link.sendQueue.filter = filter
            serveWaiters(on: link)
        case .addresses(let addresses): learn(addresses, of: link)
        case .introduce(let introduction): received(introduction, from: link)
        case .withdraw(let node): withdrawIntroduction(of: node, by: link)
        default: break
        }
    }

    func receiveMessageRun(on connection: Connection) throws(Violation) {
        guard case .linked(let link, isReplayKnown: true) = connection.phase, link.isMember, link.parent == nil,
            link.inbox.takesMessageRun, link.session.mailbox.takesRuns, let run = connection.reader.nextMessageRun()
        else { return }
        let first = link.inbox.arrived
        try link.inbox.receive(run)
        announceArrival(in: 0, on: link)
        link.session.mailbox.append(run, first: first, from: link)
    }

    private func deliver(_ payload: Payload, on link: Link) {
        let (session, number, size) = (link.session, link.inbox.arrived - 1, payload.bytes.count)
        let queue = session.mailbox.queue(for: payload.format)
        let unclaimed = session.mailbox.unclaimedQueues
        if unclaimed.contains(queue), link.shares.weight(in: unclaimed) + Outbox.charge(size: size) > Limits.unclaimed {
            let isLarge = Outbox.needsReservation(size: size)
            link.inbox.release(size: size, credit: isLarge ? 0 : Outbox.charge(size: size))
            refuse(number, because: payload.format.whyUnclaimed, on: link)
            if isLarge { grantReservations() }
            return
        }
        announceArrival(in: queue, on: link)
        session.mailbox.append(payload, number: number, from: link, to: queue)
        if session.mailbox.hasSubscriptions { rebalance(link) }
    }

    private func announceArrival(in queue: Int, on link: Link) {
        // `resumed` comes before the messages that ended the silence.
        if link.interruption != nil { heard(link) }
        if link.session.mailbox.isEmpty(queue: queue) { signal(.events(link.session.id)) }
    }

    func scheduleAcknowledgement(on link: Link) {
        guard link.connection != nil, link.inbox.hasNews else { return }
        if link.inbox.hasUrgentNews {
            link.acknowledgeAt = now
            markForWriting(link.connection)
        } else if link.acknowledgeAt == nil {
            link.acknowledgeAt = after(Timing.acknowledgement)
        }
    }

    /// The budget is counted afresh each time, so no path that ends a link can leak it.
    func grantReservations() {
        let members = links.values.filter(\.isMember)
        var budget = Limits.largeMessageBudget
        for session in sessions.values where session.isOpen { budget -= session.mailbox.largeBytes }
        for link in members { budget -= link.inbox.promised }
        for link in members {
            let heldNone = link.inbox.promised == 0
            guard let grant = link.inbox.grant(from: &budget) else { continue }
            post(grant, on: link)
            if heldNone { renewGrantTerm(of: link) }
        }
    }

    /// Else a few members that sit on their grants would keep everyone's large messages out for good.
    func holdsGrantUnused(_ link: Link) -> Bool {
        guard let term = link.grantTerm, isDue(max(term.deadline, judgeFrom)) else { return false }
        renewGrantTerm(of: link)
        return link.grantTerm != nil && link.progress < term.progress && link.interruption == nil
            && links.values.contains { $0 !== link && $0.inbox.isWaitingForGrant }
    }

    func renewGrantTerm(of link: Link) {
        let progress = link.progress + UInt64(Limits.progressOnGrant)
        link.grantTerm = link.inbox.promised > 0 ? (progress, after(Timing.grantTerm)) : nil
    }
}

extension PayloadFormat {
    fileprivate var whyUnclaimed: String {
        switch self {
        case .bytes: "nothing there reads messages of plain bytes"
        case .text: "nothing there reads text messages"
        case .json(let kind): "nothing there reads messages of the kind \"\(kind)\""
        }
    }
}
