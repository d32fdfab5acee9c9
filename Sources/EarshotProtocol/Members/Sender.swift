/// The messages for one member, from the app's call until each is confirmed, refused or lost.
final class Sender {
    private let channel: Channel
    private let losses: Losses
    private let loss: Loss
    private var queue = SendQueue()
    private var confirmations = Confirmations()
    /// The entry of the queue that any reservation is for.
    private var lastOffered = 0
    /// How much of the queue its callers need not wait for.
    private var backlog = 0
    private(set) var refusedCount = 0

    init(channel: Channel, losses: Losses) {
        self.channel = channel
        self.losses = losses
        loss = Loss(to: channel.peer)
    }

    var isIdle: Bool { queue.isEmpty }
    var hasBlockedCallers: Bool { !queue.blocked.isEmpty }
    var queuedCount: Int { queue.queuedCount }
    var queuedBytes: Int { queue.queuedBytes }
    /// Messages that the peer has neither confirmed nor refused, those that have no room yet too.
    var unsettledCount: Int { channel.unconfirmedCount + queue.queuedCount }
    var hasAllArrived: Bool { channel.haveMessagesArrived && queue.queuedCount == 0 }
    /// Grows while the peer takes our bytes or our messages.
    var progress: UInt64 { channel.acknowledgedPosition + channel.settledMessages.count }

    // MARK: Sending

    /// If it says no, it has done nothing.
    @inline(__always)
    func sendIfRoom(_ payload: Payload) -> Bool {
        !Window.needsReservation(size: payload.bytes.count) && queue.isClear(for: payload.format)
            && channel.offer(payload)
    }

    /// Keeps a message that has no room, if the backlog allows. Says whether its caller must wait instead.
    func keep(_ payload: Payload, backlog: Int, orBlock caller: () -> Fanout) -> Bool {
        self.backlog = backlog
        let isKept = queue.blocked.isEmpty && queue.hasRoom(for: payload, within: backlog)
        if isKept { queue.queue(payload, receipt: nil) } else { queue.block(payload, caller: caller()) }
        return !isKept
    }

    /// Lets every caller go on, whatever the backlog.
    func keepAllBlocked() { while let caller = queue.unblockFirst(within: .max) { caller.settle() } }

    func hasRoom(for payload: Payload, within limit: Int) -> Bool { queue.hasRoom(for: payload, within: limit) }

    func hasRoomForReceipt(of payload: Payload, backlog: Int) -> Bool {
        queue.receiptCount < Limits.waitingReceipts || queue.hasRoom(for: payload, within: backlog)
    }

    func send(_ payload: Payload, receipt: Fanout) {
        queue.queue(payload, receipt: receipt)
        serve()
    }

    func setFilter(_ filter: KindFilter) {
        queue.filter = filter
        serve()
    }

    /// Sends what there is room for now.
    func serve() {
        while let (entry, isQueued) = queue.next() {
            if exchange(&lastOffered, with: entry.serial) != entry.serial { channel.withdrawOffer() }
            guard channel.offer(entry.payload) else { break }
            queue.remove(entry)
            if isQueued { confirmations.sent(entry, as: channel.messagesSent - 1) } else { entry.waiter?.settle() }
        }
        if queue.next() == nil { channel.withdrawOffer() }
        while let caller = queue.unblockFirst(within: backlog) { caller.settle() }
        channel.flush()
    }

    // MARK: What became of them

    /// The waiter is settled when all that has been sent so far is.
    func awaitConfirmation(_ waiter: Fanout) {
        guard unsettledCount > 0 else { return }
        confirmations.add(
            .init(
                waiter: waiter.extended(), lastSerial: queue.lastSerial, queued: queue.queuedCount,
                end: channel.messagesSent))
    }

    func confirm(_ numbers: Range<UInt64>) throws(Violation) {
        guard try channel.settle(numbers) > 0, !confirmations.isEmpty else { return }
        for (_, receipt) in confirmations.takeReceipts(for: numbers) { receipt.settle() }
        endWaitsThatAreThrough()
    }

    func receive(_ verdict: Frame.Verdict) throws(Violation) {
        for numbers in verdict.messages {
            guard let reason = verdict.refusal else {
                try confirm(numbers)
                continue
            }
            guard try channel.settle(numbers) == numbers.count else {
                throw Violation("it refused a message that it had judged already")
            }
            refusedCount += numbers.count
            let lost = losses.record(numbers.count, in: loss, reason: reason)
            confirmations.refused(numbers, because: reason, lost: lost)
            for (number, receipt) in confirmations.takeReceipts(for: numbers) {
                let place = Int(number - numbers.lowerBound)
                receipt.willReport(lost.slice(place..<place + 1))
                receipt.settle(missed: Failure(.unconfirmed(1), peer: channel.peer, text: reason))
            }
        }
        endWaitsThatAreThrough()
    }

    private func endWaitsThatAreThrough() {
        let settled = channel.settledMessages.prefix
        for wait in confirmations.takeWaits(where: { $0.queued == 0 && $0.end <= settled }) { end(wait) }
    }

    private func end(_ wait: Confirmations.Wait) {
        let count = wait.refused + wait.unsettled(in: channel.settledMessages)
        wait.waiter.settle(
            missed: count == 0 ? nil : Failure(.unconfirmed(count), peer: channel.peer, text: wait.refusal))
    }

    // MARK: Giving up

    /// Ends the waits of a caller that gives up. What it has queued stays.
    func abandon(_ waiter: Fanout, _ cause: Failure.Cause) {
        unblock(cause) { $0 === waiter }
        for wait in confirmations.takeWaits(where: { $0.waiter === waiter }) { end(wait) }
    }

    /// The messages of callers that wait for room are not sent after all.
    func unblock(_ cause: Failure.Cause, where isAbandoned: (Fanout) -> Bool = { _ in true }) {
        let callers = queue.removeBlocked(where: isAbandoned)
        for caller in callers { caller.settle(missed: Failure(cause, peer: channel.peer)) }
        if !callers.isEmpty, channel.ending == nil { serve() }
    }

    /// The channel has ended: records what it leaves unconfirmed, and tells all who wait for any of it.
    /// - Parameters:
    ///   - hasArrived: Whether it was our own goodbye, and all of that got there before it.
    ///   - leaver: The caller that waits for that goodbye.
    func loseUnsettled(hasArrived: Bool, telling leaver: Fanout?) {
        let (count, settled, peer) = (unsettledCount, channel.settledMessages, channel.peer)
        let lost = losses.record(count, in: hasArrived ? Loss(to: peer, hasArrived: true) : loss)
        losses.departed(peer, unconfirmed: count + refusedCount)
        unblock(.notMember)

        let receipts = confirmations.takeReceipts(for: 0..<channel.messagesSent)
        let sent = zip(settled.countMissing(below: receipts.map(\.number)), receipts).map { ($0, $1.waiter) }
        let queued = zip(channel.unconfirmedCount..., queue.queuedEntries).compactMap { place, entry in
            entry.waiter.map { (place, $0) }
        }
        for (place, receipt) in sent + queued {
            receipt.willReport(lost.slice(place..<place + 1))
            receipt.settle(missed: Failure(.unconfirmed(1), peer: peer))
        }
        for wait in confirmations.takeWaits(where: { _ in true }) {
            wait.waiter.willReport(lost.slice(0..<min(count, wait.unsettled(in: settled))))
            end(wait)
        }
        if !hasArrived { leaver?.willReport(lost) }
        leaver?.settle(missed: hasArrived || count == 0 ? nil : Failure(.unconfirmed(count), peer: peer))
        queue = SendQueue()
        channel.dropUnsent()
    }
}
