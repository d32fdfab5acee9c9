// Sending messages within the window, and learning what became of each.
extension NodeCore {
    /// The common case of ``send(_:in:to:timeout:)``, which needs no time. If it says no, it has done nothing.
    package func sendIfRoom(_ payload: Payload, in id: SessionID, to recipient: NodeID) -> Bool {
        guard let link = sessions[id]?.links[recipient], link.isMember else { return false }
        return sendIfRoom(payload, on: link)
    }

    @inline(__always)
    private func sendIfRoom(_ payload: Payload, on link: Link) -> Bool {
        guard !Outbox.needsReservation(size: payload.bytes.count), link.sendQueue.isClear(for: payload.format),
            link.offer(payload)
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
            if sendIfRoom(payload, on: link) { continue }
            link.backlog = recipients.count > 1 ? session.settings.backlog : 0
            if link.sendQueue.blocked.isEmpty, link.sendQueue.hasRoom(for: payload, within: link.backlog) {
                link.sendQueue.queue(payload, receipt: nil)
            } else {
                link.sendQueue.block(payload, caller: waiter())
                watchForStall(of: link, holdingUp: recipients)
            }
            serveWaiters(on: link)
        }
        guard let fanout else { return nil }
        settle(fanout)
        return fanout.operation
    }

    /// Queues a message, with or without room. The operation ends when each recipient has confirmed it, or never will.
    ///
    /// If one member has too many waiting, it is queued for nobody: that member would have a silent gap.
    package func sendWithReceipt(_ payload: Payload, in id: SessionID, to recipients: [NamedNode]) -> Queueing {
        guard let session = sessions[id], session.isOpen else { return .refused([Failure(.closed)]) }
        let members = recipients.compactMap { session.member($0.id) }
        guard !members.isEmpty else { return .refused(recipients.map { Failure(.notMember, peer: $0) }) }
        let full = members.filter {
            $0.sendQueue.receiptCount >= Limits.waitingReceipts
                && !$0.sendQueue.hasRoom(for: payload, within: session.settings.backlog)
        }
        for link in full { watchForStall(of: link, holdingUp: recipients) }
        guard full.isEmpty else { return .refused(full.map { Failure(.backlog, peer: $0.peer) }) }

        let fanout = Fanout(operation: newOperation(), deadline: nil)
        fanout.missed = recipients.filter { session.member($0.id) == nil }.map { Failure(.notMember, peer: $0) }
        for link in members {
            fanout.outstanding += 1
            link.sendQueue.queue(payload, receipt: fanout)
            serveWaiters(on: link)
        }
        settle(fanout)
        return .queued(fanout.operation)
    }

    /// Ends when these peers, or all, have confirmed or refused everything sent to them so far.
    ///
    /// It misses those with a loss that no error has told of yet and, if they are named, those that have left with
    /// messages unconfirmed.
    package func awaitConfirmation(in id: SessionID, from peers: [NamedNode]?, timeout: Duration?) -> OperationID {
        guard let session = sessions[id] else { return operation(thatFailed: .closed) }
        let fanout = Fanout(operation: newOperation(), deadline: timeout.map(after))
        let ids = peers?.map(\.id).uniqued()
        (fanout.missed, fanout.reported) = session.losses.unreported { loss in
            ids?.contains { $0 == loss.peer?.id } ?? true
        }
        for node in ids ?? []
        where session.links[node] == nil && !fanout.missed.contains(where: { $0.peer?.id == node }) {
            if let loss = session.losses.atDeparture[node] { fanout.missed.append(loss) }
        }
        for link in (ids ?? session.links.keys).compactMap({ session.links[$0] }) where link.unsettled > 0 {
            fanout.outstanding += 1
            let (queue, sent) = (link.sendQueue, link.outbox.sent)
            link.confirmations.add(
                .init(waiter: fanout, lastSerial: queue.lastSerial, queued: queue.queuedCount, end: sent))
        }
        settle(fanout)
        return fanout.operation
    }

    /// The messages that were refused or never arrived, and that no error has told of.
    package func losses(in id: SessionID) -> [Failure] {
        sessions[id]?.losses.unreported { !$0.hasArrived }.failures ?? []
    }

    /// As ``losses(in:)``, for the last time. The caller must tell of them.
    package func takeLosses(in id: SessionID) -> [Failure] {
        let losses = sessions[id]?.losses.unreported { !$0.hasArrived }
        for part in losses?.parts ?? [] { part.markReported() }
        return losses?.failures ?? []
    }

    private func markForSending(_ link: Link) {
        if let queue = link.lastQueueRead.take(), link.session.mailbox.isEmpty(queue: queue) { isAnswerWaiting = true }
        markForWriting(link.connection)
    }

    /// Queues a sequenced frame other than a message.
    func post(_ frame: Frame, on link: Link) {
        link.outbox.post(frame)
        didPost(on: link)
    }

    func didPost(on link: Link) {
        markForWriting(link.connection)
        if link.outbox.isOverfull { wake(at: now) }
    }

    /// Sends what there is room for now.
    func serveWaiters(on link: Link) {
        while let (entry, isQueued) = link.sendQueue.next() {
            if exchange(&link.lastOffered, with: entry.serial) != entry.serial { link.outbox.withdrawOffer() }
            guard link.offer(entry.payload) else { break }
            link.sendQueue.remove(entry)
            if isQueued { link.confirmations.sent(entry, as: link.outbox.sent - 1) }
            if !isQueued, let caller = entry.waiter { settle(caller) }
        }
        if link.sendQueue.next() == nil { link.outbox.withdrawOffer() }
        while let caller = link.sendQueue.unblockFirst(within: link.backlog) { settle(caller) }
        wakeStreams(on: link)
        if !link.outbox.isAllWritten { markForWriting(link.connection) }
    }

    func appendOutput(of link: Link, to bytes: inout [UInt8]) {
        if link.inbox.verdicts.hasUntold { link.inbox.verdicts.tell(through: &link.outbox) }
        while bytes.count < Limits.chunk, let chunk = link.outbox.nextChunk() {
            if bytes.isEmpty { bytes = chunk } else { bytes += chunk }
        }
        if link.inbox.hasNews, !bytes.isEmpty || link.acknowledgeAt.map({ $0 <= now }) == true {
            link.inbox.tell().encode(into: &bytes)
        }
        if !link.inbox.hasNews { link.acknowledgeAt = nil }
        if let farewell = link.farewell, !farewell.isSent, link.outbox.isAllWritten, link.sendQueue.isEmpty {
            link.farewell?.isSent = true
            Frame.goodbye(farewell.reason, text: farewell.text, taken: link.inbox.verdicts.taken).encode(into: &bytes)
        }
        if link.sendQueue.isEmpty { wakeStreams(on: link) } else { serveWaiters(on: link) }
    }

    // MARK: What became of them

    func received(_ verdict: Frame.Verdict, on link: Link) throws(Violation) {
        for numbers in verdict.messages {
            guard let reason = verdict.refusal else {
                try confirm(numbers, on: link)
                continue
            }
            guard try link.outbox.settle(numbers) == numbers.count else {
                throw Violation("it refused a message that it had judged already")
            }
            link.refusedCount += numbers.count
            let lost = link.session.losses.record(numbers.count, in: link.loss, reason: reason)
            link.confirmations.refused(numbers, because: reason, lost: lost)
            for (number, receipt) in link.confirmations.takeReceipts(for: numbers) {
                let place = Int(number - numbers.lowerBound)
                receipt.willReport(lost.slice(place..<place + 1))
                settle(receipt, missed: Failure(.unconfirmed(1), peer: link.peer, text: reason))
            }
        }
        endWaitsThatAreThrough(on: link)
    }

    func confirm(_ numbers: Range<UInt64>, on link: Link) throws(Violation) {
        guard try link.outbox.settle(numbers) > 0, !link.confirmations.isEmpty else { return }
        for (_, receipt) in link.confirmations.takeReceipts(for: numbers) { settle(receipt) }
        endWaitsThatAreThrough(on: link)
    }

    private func endWaitsThatAreThrough(on link: Link) {
        let settled = link.outbox.settled.prefix
        for wait in link.confirmations.takeWaits(where: { $0.queued == 0 && $0.end <= settled }) { end(wait, on: link) }
    }

    private func end(_ wait: Confirmations.Wait, on link: Link) {
        let count = wait.refused + wait.unsettled(in: link.outbox.settled)
        settle(
            wait.waiter, missed: count == 0 ? nil : Failure(.unconfirmed(count), peer: link.peer, text: wait.refusal))
    }

    /// Ends the waits of callers that give up. What they have queued stays.
    func abandonWaiters(on link: Link, cause: Failure.Cause, where isAbandoned: (Fanout) -> Bool) {
        abandonSends(on: link, cause: cause, where: isAbandoned)
        for wait in link.confirmations.takeWaits(where: { isAbandoned($0.waiter) }) { end(wait, on: link) }
    }

    func abandonSends(on link: Link, cause: Failure.Cause, where isAbandoned: (Fanout) -> Bool) {
        let callers = link.sendQueue.removeBlocked(where: isAbandoned)
        for caller in callers { settle(caller, missed: Failure(cause, peer: link.peer)) }
        if !callers.isEmpty, !link.hasEnded { serveWaiters(on: link) }
    }

    /// A link has ended: records what it leaves unconfirmed, and tells all who wait for any of it.
    /// - Parameters:
    ///   - link: It has lost its place in its session.
    ///   - hasArrived: Whether it was our own goodbye, and all of that got there before it.
    func loseUnsettled(of link: Link, hasArrived: Bool) {
        let (count, settled) = (link.unsettled, link.outbox.settled)
        let lost = link.session.losses.record(count, in: hasArrived ? Loss(to: link.peer, hasArrived: true) : link.loss)
        link.session.losses.departed(link.peer, unconfirmed: count + link.refusedCount)
        abandonSends(on: link, cause: .notMember) { _ in true }

        let receipts = link.confirmations.takeReceipts(for: 0..<link.outbox.sent)
        let sent = zip(settled.countMissing(below: receipts.map(\.number)), receipts).map {
            (place: $0, receipt: $1.waiter)
        }
        let queued = zip(link.outbox.unconfirmed..., link.sendQueue.queuedEntries).compactMap { place, entry in
            entry.waiter.map { (place: place, receipt: $0) }
        }
        for (place, receipt) in sent + queued {
            receipt.willReport(lost.slice(place..<place + 1))
            settle(receipt, missed: Failure(.unconfirmed(1), peer: link.peer))
        }
        for wait in link.confirmations.takeWaits(where: { _ in true }) {
            wait.waiter.willReport(lost.slice(0..<min(count, wait.unsettled(in: settled))))
            end(wait, on: link)
        }
        if let leaver = link.farewell?.waiter {
            if !hasArrived { leaver.willReport(lost) }
            settle(leaver, missed: hasArrived || count == 0 ? nil : Failure(.unconfirmed(count), peer: link.peer))
        }
        (link.outbox, link.sendQueue) = (Outbox(), SendQueue())
    }

    // MARK: A member that holds the others up

    private func watchForStall(of link: Link, holdingUp recipients: [NamedNode]) {
        guard link.session.settings.backlog > 0, recipients.count > 1, link.stall == nil else { return }
        link.stall = (link.sendingProgress, after(Timing.stalledMember), recipients.map(\.id))
    }

    /// Whether its backlog is full, it has taken nothing for a whole term, and others could take more.
    func holdsOthersUp(_ link: Link) -> Bool {
        guard let (progress, deadline, recipients) = link.stall, isDue(max(deadline, judgeFrom)) else { return false }
        link.stall =
            link.sendQueue.blocked.isEmpty ? nil : (link.sendingProgress, after(Timing.stalledMember), recipients)
        return link.isMember && link.sendingProgress == progress && !link.sendQueue.isEmpty
            && recipients.compactMap(link.session.member).contains { $0.sendQueue.isEmpty && $0.interruption == nil }
    }
}
