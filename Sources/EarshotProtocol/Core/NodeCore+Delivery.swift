// Messages: sending within the window, handing them to the app, and confirming them.
extension NodeCore {
    // MARK: Sending

    /// The common case of ``send(_:in:to:timeout:)``, which needs no time. If it says no, it has done nothing.
    package func sendIfRoom(_ payload: Payload, in id: SessionID, to recipient: NodeID) -> Bool {
        guard !Outbox.needsReservation(size: payload.bytes.count), let link = sessions[id]?.links[recipient],
            link.isMember, link.blockedSends.isEmpty, link.offer(payload)
        else { return false }
        markForSending(link)
        return true
    }

    /// Queues a message for each recipient that has room.
    /// - Returns: Nil when it is queued for all of them. Otherwise, the operation that waits for the rest.
    package func send(_ payload: Payload, in id: SessionID, to recipients: [NamedNode], timeout: Duration)
        -> OperationID?
    {
        guard let session = sessions[id], session.isOpen else { return operation(thatFailed: .closed) }
        var fanout: Fanout?
        func waiter() -> Fanout {
            let waiter = fanout ?? Fanout(operation: newOperation(), deadline: after(timeout))
            fanout = waiter
            waiter.outstanding += 1
            return waiter
        }
        for recipient in recipients {
            guard let link = session.member(recipient.id) else {
                settle(waiter(), missed: Failure(.notMember, peer: recipient))
                continue
            }
            if !link.blockedSends.isEmpty || !link.offer(payload) {
                link.blockedSends.append((payload, waiter()))
            }
            markForSending(link)
        }
        guard let fanout else { return nil }
        settle(fanout)
        return fanout.operation
    }

    /// Queues a message, with or without room. The operation ends when each recipient's app has taken it.
    ///
    /// If one member has too many waiting, it is queued for nobody: that member would have a silent gap.
    package func sendWithReceipt(_ payload: Payload, in id: SessionID, to recipients: [NamedNode]) -> Queueing {
        guard let session = sessions[id], session.isOpen else { return .refused([Failure(.closed)]) }
        let members = recipients.compactMap { session.member($0.id) }
        guard !members.isEmpty else { return .refused(recipients.map { Failure(.notMember, peer: $0) }) }
        let full = members.filter { $0.waitingReceipts >= Limits.waitingReceipts }
        guard full.isEmpty else { return .refused(full.map { Failure(.backlog, peer: $0.peer) }) }

        let fanout = Fanout(operation: newOperation(), deadline: nil, awaitsTaking: true)
        fanout.missed = recipients.filter { session.member($0.id) == nil }.map { Failure(.notMember, peer: $0) }
        for link in members {
            fanout.outstanding += 1
            link.blockedSends.append((payload, fanout))
            serveWaiters(on: link)
        }
        settle(fanout)
        return .queued(fanout.operation)
    }

    /// Ends when the apps of these peers, or of all, have taken everything sent to them so far.
    ///
    /// It misses those that have left with messages unconfirmed: until ``lossesWereReported(_:in:)`` or, if they are
    /// named, until they are back.
    package func awaitConfirmation(in id: SessionID, from peers: [NamedNode]?, timeout: Duration?) -> OperationID {
        guard let session = sessions[id] else { return operation(thatFailed: .closed) }
        let fanout = Fanout(operation: newOperation(), deadline: timeout.map(after), awaitsTaking: true)
        let ids = peers?.map(\.id).uniqued()
        fanout.missed = (ids ?? session.losses.keys).compactMap { node in
            guard let (loss, isReported) = session.losses[node] else { return nil }
            return !isReported || (ids != nil && session.links[node] == nil) ? loss : nil
        }
        for link in (ids ?? session.links.keys).compactMap({ session.links[$0] }) where link.unconfirmed > 0 {
            fanout.outstanding += 1
            if let last = link.blockedSends.lastIndex(where: \.waiter.awaitsTaking) {
                link.blockedSends.insert((nil, fanout), at: last + 1)
            } else {
                link.confirmations.append((link.outbox.sent, fanout))
            }
        }
        settle(fanout)
        return fanout.operation
    }

    /// A loss stays unreported if the wait covered only some of its messages, and so gave another count.
    package func lossesWereReported(_ losses: [Failure], in id: SessionID) {
        for loss in losses {
            guard let peer = loss.peer?.id, sessions[id]?.losses[peer]?.failure == loss else { continue }
            sessions[id]?.losses[peer]?.isReported = true
        }
    }

    private func markForSending(_ link: Link) {
        if exchange(&link.mayBeAnswered, with: false), link.session.events.isEmpty { isAnswerWaiting = true }
        markForWriting(link.connection)
    }

    /// Queues a sequenced frame other than a message.
    func post(_ frame: Frame, on link: Link) {
        link.outbox.post(frame)
        markForWriting(link.connection)
        if link.outbox.isOverfull { wake(at: now) }
    }

    func serveWaiters(on link: Link) {
        while let (payload, waiter) = link.blockedSends.first, payload.map(link.offer) ?? true {
            link.blockedSends.removeFirst()
            if waiter.awaitsTaking { link.confirmations.append((link.outbox.sent, waiter)) } else { settle(waiter) }
        }
        while let (count, waiter) = link.confirmations.first, count <= link.outbox.taken {
            link.confirmations.removeFirst()
            settle(waiter)
        }
        wakeStreams(on: link)
        if !link.outbox.isAllWritten { markForWriting(link.connection) }
    }

    func abandonWaiters(on link: Link, cause: Failure.Cause, where isAbandoned: (Fanout) -> Bool) {
        abandonSends(on: link, cause: cause, where: isAbandoned)
        let abandoned = link.confirmations.filter { isAbandoned($0.waiter) }
        link.confirmations.removeAll { isAbandoned($0.waiter) }
        for (count, waiter) in abandoned {
            let unconfirmed = Failure.Cause.unconfirmed(Int(count - link.outbox.taken))
            settle(waiter, missed: Failure(cause == .cancelled ? cause : unconfirmed, peer: link.peer))
        }
    }

    func abandonSends(on link: Link, cause: Failure.Cause, where isAbandoned: (Fanout) -> Bool) {
        var abandoned: [(waiter: Fanout, cause: Failure.Cause)] = []
        var unconfirmed = link.outbox.unconfirmed
        for (payload, waiter) in link.blockedSends {
            if payload != nil, waiter.awaitsTaking { unconfirmed += 1 }
            guard isAbandoned(waiter) else { continue }
            abandoned.append((waiter, waiter.awaitsTaking && cause != .cancelled ? .unconfirmed(unconfirmed) : cause))
        }
        guard let first = abandoned.first else { return }
        if link.blockedSends.first?.waiter === first.waiter { link.outbox.withdrawOffer() }
        link.blockedSends.removeAll { isAbandoned($0.waiter) }
        for (waiter, cause) in abandoned { settle(waiter, missed: Failure(cause, peer: link.peer)) }
        serveWaiters(on: link)
    }

    func appendOutput(of link: Link, to bytes: inout [UInt8]) {
        while bytes.count < Limits.chunk, let chunk = link.outbox.nextChunk() {
            if bytes.isEmpty { bytes = chunk } else { bytes += chunk }
        }
        if link.inbox.hasNews, !bytes.isEmpty || link.acknowledgeAt.map({ $0 <= now }) == true {
            link.inbox.tell().encode(into: &bytes)
            link.acknowledgeAt = nil
        }
        if let farewell = link.farewell, !farewell.isSent, link.outbox.isAllWritten, link.blockedSends.isEmpty {
            link.farewell?.isSent = true
            Frame.goodbye(farewell.reason, text: farewell.text, taken: link.inbox.state.taken).encode(into: &bytes)
        }
        if link.blockedSends.isEmpty { wakeStreams(on: link) } else { serveWaiters(on: link) }
    }

    // MARK: Receiving

    package func nextEvent(in id: SessionID) -> CoreEvent? {
        nextMessage(in: id).map { .message($0.payload, from: $0.sender) } ?? sessions[id]?.events.popNotice()
    }

    /// Nil unless a message is next. Taking it is what confirms it.
    package func nextMessage(in id: SessionID) -> (payload: Payload, sender: NamedNode)? {
        guard let (payload, link) = sessions[id]?.events.popMessage() else { return nil }
        link.inbox.appTook(size: payload.bytes.count)
        link.mayBeAnswered = true
        if link.acknowledgeAt == nil || link.inbox.hasUrgentNews { scheduleAcknowledgement(on: link) }
        if Outbox.needsReservation(size: payload.bytes.count) { grantReservations() }
        return (payload, link.peer)
    }

    func notify(_ session: Session, _ event: CoreEvent) {
        enqueue(.notice(event), in: session)
        signal(.roster(session.id))
    }

    private func enqueue(_ entry: EventQueue.Entry, in session: Session) {
        if session.events.isEmpty { signal(.events(session.id)) }
        session.events.append(entry)
    }

    func receiveSequenced(_ raw: FrameReader.RawFrame, on link: Link) throws(Violation) {
        guard try link.inbox.advance(by: raw.size) else { return }
        // What comes while we say goodbye is dropped, and so stays unconfirmed. A grant lets our last messages go.
        guard link.isMember || raw.type == FrameType.grant.rawValue else { return }
        let frame = try Frame(type: raw.type, body: raw.body)
        switch frame {
        case .open(let stream, _, _, _), .data(let stream, _), .end(let stream), .credit(let stream, _, _),
            .close(let stream, _, _):
            try receive(streamFrame: frame, number: stream, on: link)
        case .unknown: break
        case _ where link.parent != nil: throw Violation("a bulk link carries only streams")
        case .bulk(let id): try peerMadeBulkLink(id, on: link)
        case .message(let format, let bytes):
            deliver(.message(try link.inbox.whole(format, bytes), link), on: link)
        case .messageStart(let format, let size, let reservation):
            try link.inbox.start(format, size: size, reservation: reservation)
        case .piece(let bytes):
            if let payload = try link.inbox.piece(bytes) { deliver(.message(payload, link), on: link) }
        case .reserve(let id, let size):
            try link.inbox.reserve(id: id, size: size)
            grantReservations()
        case .release(let id):
            link.inbox.release(id: id)
            grantReservations()
        case .grant(let id):
            link.outbox.grant(id)
            serveWaiters(on: link)
        case .addresses(let addresses): learn(addresses, of: link)
        case .introduce(let introduction): received(introduction, from: link)
        case .withdraw(let node): withdrawIntroduction(of: node, by: link)
        default: break
        }
    }

    func receiveMessageRun(on connection: Connection) throws(Violation) {
        guard case .linked(let link, isReplayKnown: true) = connection.phase, link.isMember, link.parent == nil,
            link.inbox.takesMessageRun, let run = connection.reader.nextMessageRun()
        else { return }
        try link.inbox.receive(run)
        deliver(.messages(run, link), on: link)
    }

    private func deliver(_ entry: EventQueue.Entry, on link: Link) {
        // `resumed` comes before the messages that ended the silence.
        if link.interruption != nil { heard(link) }
        enqueue(entry, in: link.session)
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
        for session in sessions.values where session.isOpen { budget -= session.events.largeBytes }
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
