/// One link's ordered bytes in both directions, with their credit. It outlives the connections that carry it, and knows
/// no session.
final class Channel {
    /// How long it waits for a peer that is out of reach.
    struct Patience {
        let gracePeriod: Duration
        let closedPortGracePeriod: Duration?
    }

    struct Goodbye {
        let reason: Reason
        let text: String
    }

    /// How it ended.
    struct Ending {
        let reason: Reason
        let text: String
        let isOurDoing: Bool
        /// Whether it was our own goodbye, and all that was offered got there before it.
        let hasAllArrived: Bool
    }

    let id: LinkID
    let peer: NamedNode
    /// Those that both sides have.
    let additions: Additions
    /// Set on a bulk channel, which carries its parent's files and nothing else.
    let parent: Channel?
    let alarm: Alarm
    /// Shared with its bulk channels.
    let meter: LinkMeter
    let route: Route
    var streams = StreamSet()
    /// Nil if it neither relays nor may be relayed.
    var relayRole: RelayRole?
    var bulk: (ours: Channel?, theirs: Channel?)

    private let context: Context
    private var outbox = Outbox()
    private var inbox: Inbox
    private var acknowledgeAt: Instant?
    private var hold = FloodHold()
    private var isGoodbyeWritten = false
    /// Set while our goodbye must wait for the tunnels that it would cut: how long its answer may then take.
    private var heldGoodbye: Duration?
    /// Set while we are ending it, with the time at which we stop waiting for the answer.
    private(set) var goodbye: (said: Goodbye, deadline: Instant)?
    /// Set once the peer has ended it. Our answer may wait a moment.
    private(set) var peersGoodbye: Goodbye?
    private(set) var ending: Ending?
    /// False from the first goodbye on.
    private(set) var isOpen = true

    init(id: LinkID, peer: NamedNode, additions: Additions, route: Route, parent: Channel?, context: Context) {
        self.id = id
        self.peer = peer
        self.additions = additions
        self.route = route
        self.parent = parent
        self.context = context
        alarm = Alarm(context.deadlines)
        meter = parent?.meter ?? LinkMeter(now: context.now)
        inbox = Inbox(additions: additions)
    }

    var isInterrupted: Bool { route.interruption != nil }
    /// Where the peer was last reached.
    var listener: Address { route.detour.map(Address.init) ?? route.listener }
    /// Where it was last reached directly, and where else it says that it listens.
    var addresses: [Address] {
        parent?.addresses ?? [route.listener].filter { $0.carrier != .relay }
            + (peer.isGuest || context.me.isGuest ? [] : route.toldAddresses)
    }
    var bulkChannels: [Channel] { [bulk.ours, bulk.theirs].compactMap(\.self) }
    /// Bytes that have crossed, in either direction.
    var progress: UInt64 { inbox.received + outbox.acknowledged }

    // MARK: Sending

    /// Positions in our sequenced frames: the end of those that are queued, and of those that have arrived.
    var endPosition: UInt64 { outbox.end }
    var acknowledgedPosition: UInt64 { outbox.acknowledged }
    var messagesSent: UInt64 { outbox.sent }
    /// The numbers of the messages that the peer has confirmed or refused.
    var settledMessages: NumberSet { outbox.settled }
    var unconfirmedCount: Int { outbox.unconfirmed }
    var haveMessagesArrived: Bool { outbox.hasAllArrived }
    /// False while the peer leaves megabytes unacknowledged.
    var isKeepingUp: Bool { outbox.hasRoomToOpen }
    var hasRoomForStreams: Bool { outbox.hasRoomForStreams }
    var isOverfull: Bool { outbox.isOverfull }
    var unwrittenBytes: Int { outbox.unwritten }
    var queuedBytes: Int { outbox.queuedBytes }
    var bytesInFlight: Int { outbox.bytesInFlight }

    /// Queues a message if there is room. For a large one it asks the peer for room; offer it again once granted.
    @inline(__always)
    func offer(_ payload: Payload) -> Bool { outbox.offer(payload, streamsWait: !streams.blocked.isEmpty) }
    /// The charge that a batch of small messages may have, if its frames have up to `size` bytes.
    func room(forBatchOf size: Int) -> Int { streams.blocked.isEmpty ? outbox.room(forBatchOf: size) : 0 }
    func append(frames: [UInt8], ofMessages count: Int, charge: Int) {
        outbox.append(frames: frames, ofMessages: count, charge: charge)
        hold.noteBatch(ofMessages: count, now: context.now)
        if hold.endsAt == nil || outbox.hasFullWrite { markForWriting() }
    }
    /// Marks it for writing, unless small messages are flooding it.
    func writeUnlessFlooded() {
        if !hold.holds(now: context.now, alarm: alarm) || outbox.hasFullWrite { markForWriting() }
    }
    func endHold() { if hold.end(now: context.now) { markForWriting() } }
    var isAcknowledgementDue: Bool { acknowledgeAt != nil }
    /// The message last offered will not be offered again.
    func withdrawOffer() { outbox.withdrawOffer() }
    /// Gives how many of these were not settled before.
    func settle(_ numbers: Range<UInt64>) throws(Violation) -> Int { try outbox.settle(numbers) }
    func markForWriting() { route.connection?.markForWriting() }

    /// Queues a sequenced frame other than a message.
    func post(_ frame: Frame) {
        outbox.post(frame)
        didPost()
    }

    func post(streamFrame frame: Frame) { outbox.post(streamFrame: frame) }

    private func didPost() {
        markForWriting()
        if outbox.isOverfull { alarm.after(.zero) }
    }

    /// Call it when all that there is room for has been offered.
    func flush() {
        wakeStreams()
        if !outbox.isAllWritten { markForWriting() }
    }

    func wakeStreams() {
        if !streams.blocked.isEmpty, outbox.hasMuchRoomForStreams {
            for handle in exchange(&streams.blocked, with: []) { context.stir(handle) }
        }
        if streams.isOpeningBlocked, outbox.hasRoomToOpen || !isOpen {
            streams.isOpeningBlocked = false
            context.signal(.streamPlaces)
        }
    }

    /// The next bytes for its connection. A goodbye follows only what has been offered, so it waits while there is more.
    func appendOutput(to bytes: inout [UInt8], hasMoreToOffer: Bool) {
        hold.end(now: context.now)
        if inbox.verdicts.hasUntold { inbox.verdicts.tell(through: &outbox) }
        while bytes.count < Limits.fullWrite, let chunk = outbox.nextChunk() {
            if bytes.isEmpty { bytes = chunk } else { bytes += chunk }
        }
        // The log still holds a chunk, so adding to a large one would copy it. It waits until it is due.
        let canRideAlong = (1..<Limits.fullWrite).contains(bytes.count)
        if inbox.hasNews, canRideAlong || acknowledgeAt.map({ $0 <= context.now }) == true {
            inbox.tell().encode(into: &bytes)
        }
        if !inbox.hasNews { acknowledgeAt = nil }
        if !isOpen, let said = goodbye?.said, !isGoodbyeWritten, heldGoodbye == nil, outbox.isAllWritten,
            !hasMoreToOffer
        {
            isGoodbyeWritten = true
            frame(saying: said).encode(into: &bytes)
        }
        wakeStreams()
    }

    // MARK: Receiving

    var receivedPosition: UInt64 { inbox.received }
    var takesMessageRun: Bool { isOpen && route.isReplayKnown && inbox.takesMessageRun }
    /// Whether messages have come that the app has neither confirmed nor refused.
    var hasUnjudgedMessages: Bool { inbox.verdicts.judgedCount < inbox.arrived }
    /// Bytes of the node's budget that are set aside for large messages still to come.
    var promisedBytes: Int { inbox.promised }
    var isWaitingForGrant: Bool { inbox.isWaitingForGrant }
    var hasReservations: Bool { inbox.hasReservations }

    /// Gives the number of its first message.
    func receive(_ run: MessageRun) throws(Violation) -> UInt64 {
        try inbox.receive(run)
        meter.countReceived(run.size)
        return inbox.arrived - UInt64(run.count)
    }

    /// Counts a sequenced frame, and says whether it is new.
    func advance(by size: Int) throws(Violation) -> Bool {
        guard try inbox.advance(by: size) else { return false }
        meter.countReceived(size)
        return true
    }

    /// Takes a frame that is part of a message, or about room for one.
    func receive(messageFrame frame: Frame) throws(Violation) -> Arrival? {
        switch frame {
        case .message(let format, let bytes): return .message(try inbox.whole(format, bytes), number: inbox.arrived - 1)
        case .messageStart(let format, let size, let reservation):
            try inbox.start(format, size: size, reservation: reservation)
            return nil
        case .piece(let bytes): return try inbox.piece(bytes).map { .message($0, number: inbox.arrived - 1) }
        case .reserve(let id, let size):
            try inbox.reserve(id: id, size: size)
            return .reservationChanged
        case .release(let id):
            inbox.release(id: id)
            return .reservationChanged
        case .grant(let id):
            outbox.grant(id)
            return .granted
        default: throw .outOfTurn
        }
    }

    func receive(_ acknowledgement: Frame.Acknowledgement) throws(Violation) {
        let before = outbox.acknowledged
        try outbox.acknowledge(acknowledgement)
        meter.countSent(Int(outbox.acknowledged - before))
        inbox.verdicts.peerAcknowledged(outbox.acknowledged)
    }

    /// Grants the large message that waits, if it fits. Says whether it did.
    func grant(from budget: inout Int) -> Bool {
        guard let grant = inbox.grant(from: &budget) else { return false }
        post(grant)
        return true
    }

    // MARK: Acknowledging

    /// A message has been taken or refused. Some of its credit may have gone back before.
    @inline(__always)
    func release(size: Int, credit: Int) { inbox.release(size: size, credit: credit) }
    func returnCredit(_ credit: Int) { inbox.returnCredit(credit) }
    @inline(__always)
    func confirm(_ number: UInt64, count: Int = 1) { inbox.verdicts.confirm(number..<number + UInt64(count)) }
    func refuse(_ number: UInt64, because reason: String) {
        inbox.verdicts.refuse(number..<number + 1, because: reason)
    }

    /// Call it after any of those four, so that the peer hears of it in time.
    @inline(__always)
    func tellOfProgress() {
        if inbox.verdicts.isFull {
            inbox.verdicts.tell(through: &outbox)
            didPost()
        }
        if acknowledgeAt == nil || inbox.hasUrgentNews { scheduleAcknowledgement() }
    }

    func scheduleAcknowledgement() {
        guard route.connection != nil, inbox.hasNews else { return }
        if inbox.hasUrgentNews {
            acknowledgeAt = context.now
            markForWriting()
        } else if acknowledgeAt == nil {
            acknowledgeAt = alarm.after(Timing.acknowledgement)
        }
    }

    func writeIfDue() {
        if alarm.isDue(acknowledgeAt) { markForWriting() }
        if alarm.isDue(hold.endsAt) { endHold() }
    }

    func acknowledgeNow() {
        route.connection?.send(inbox.tell())
        acknowledgeAt = nil
    }

    // MARK: A new connection

    func peerResumes(at received: UInt64) throws(Violation) { try outbox.acknowledge(received: received) }
    func peerReplays(from position: UInt64) throws(Violation) { try inbox.replay(from: position) }

    /// Gives the position of the first byte that the new connection will carry.
    func rewind() -> UInt64 {
        isGoodbyeWritten = false
        return outbox.rewind()
    }

    // MARK: Ending

    func beginGoodbye(_ said: Goodbye, waiting time: Duration, isHeld: Bool = false) {
        goodbye = (said, alarm.after(isHeld ? Timing.forever : time))
        heldGoodbye = isHeld ? time : nil
        stopTaking()
        markForWriting()
    }

    func releaseGoodbye() { if let time = heldGoodbye, let said = goodbye?.said { beginGoodbye(said, waiting: time) } }

    func receive(_ goodbye: Goodbye) {
        peersGoodbye = peersGoodbye ?? goodbye
        stopTaking()
    }

    /// A goodbye that is under way, from either side, keeps its reason.
    /// - Returns: The goodbye for a peer that asks after this link, and whether its connection still needs it.
    func end(_ cause: Goodbye, isOurDoing: Bool) -> (goodbye: Frame, isNeeded: Bool) {
        let (ours, why) = (goodbye?.said, goodbye?.said ?? peersGoodbye ?? cause)
        // An answer to our goodbye has no reason. A goodbye that has one crossed ours, and its sender reads no more.
        let hasAllArrived = ours != nil && peersGoodbye.map { $0.reason == .other } ?? outbox.hasAllArrived
        ending = Ending(
            reason: why.reason, text: why.text, isOurDoing: ours != nil || (isOurDoing && peersGoodbye == nil),
            hasAllArrived: hasAllArrived)
        stopTaking()
        alarm.retire()
        // A removed peer has not removed us.
        let isAnswer = ours == nil && peersGoodbye != nil
        return (
            frame(saying: isAnswer ? Goodbye(reason: .other, text: "") : why), !isGoodbyeWritten || peersGoodbye == nil
        )
    }

    /// A goodbye's count cannot say what verdicts do. They are sequenced, so whatever is logged before them goes too.
    func sendLastVerdicts(on connection: Connection) {
        guard !inbox.verdicts.haveArrived(acknowledged: outbox.acknowledged) else { return }
        inbox.verdicts.tell(through: &outbox)
        while let chunk = outbox.nextLoggedChunk() { connection.send(encoded: chunk) }
    }

    /// Unread messages may keep an ended channel alive for long. Call it once its losses are counted.
    func dropSpareMemory() { outbox.dropSpares() }
    func dropUnsent() { outbox = Outbox() }

    private func stopTaking() {
        isOpen = false
        inbox.dropUnfinished()
        wakeStreams()
    }

    private func frame(saying goodbye: Goodbye) -> Frame {
        .goodbye(goodbye.reason, text: goodbye.text, taken: inbox.verdicts.taken)
    }
}
