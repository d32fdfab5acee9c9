/// The Members part: the app's sessions, who is in them, and their queues in both directions.
///
/// It decides nobody's admission. The parts above it know a member only by its ``Membership``.
final class Members {
    enum Event {
        case joined(at: [Address])
        case moved(to: [Address])
        case left(Departure)
        /// What it says of its own group.
        case told(Frame)
    }

    let sending: Sending
    let receiving: Receiving
    let streams: SessionStreams

    private let context: Context
    private let channels: Channels
    private let table = SessionTable()
    private let budget: LargeMessageBudget
    private let parting: Parting
    private let emit: (Membership, Event) -> Void

    init(_ context: Context, channels: Channels, emit: @escaping (Membership, Event) -> Void) {
        self.context = context
        self.channels = channels
        self.emit = emit
        budget = LargeMessageBudget(context, table: table, channels: channels)
        parting = Parting(context, table: table, channels: channels, budget: budget, emit: emit)
        sending = Sending(context, table: table, channels: channels)
        receiving = Receiving(context, table: table, budget: budget, parting: parting)
        streams = SessionStreams(context, table: table, channels: channels)
    }

    // MARK: Sessions

    func open(_ settings: SessionSettings) -> SessionID {
        let session = Session(settings: settings, context: context)
        table.sessions[session.id] = session
        return session.id
    }

    var sessions: [SessionID] { table.sessions.keys }
    func isOpen(_ id: SessionID) -> Bool { table.open(id) != nil }
    func settings(of id: SessionID) -> SessionSettings? { table[id]?.settings }
    /// Whether no further event can be queued.
    func hasEnded(_ id: SessionID) -> Bool { table[id].map { !$0.isOpen && $0.members.isEmpty } ?? true }

    func leave(_ id: SessionID, text: String) -> OperationID {
        guard let session = table[id] else { return context.operations.ended(with: .done) }
        if exchange(&session.isOpen, with: false) {
            for topic in [Topic.events(id), .roster(id), .arrivals(id), .datagrams(id)] { context.signal(topic) }
        }
        return parting.sayGoodbye(to: session.present, .left, text: text)
    }

    /// Stops waiting for the goodbyes of a session that has been left.
    func endAll(in id: SessionID) { table[id]?.members.values.forEach(parting.endAtOnce) }

    /// Nobody will read this session any more. It goes once its goodbyes are through.
    func discard(_ id: SessionID) {
        guard let session = table[id] else { return }
        (session.isDiscarded, session.mailbox) = (true, Mailbox())
        for kind in StreamKind.allCases { streams.setHandles(kind, false, names: [], in: id) }
        parting.removeIfDiscarded(session)
        context.signal(.events(id))
    }

    // MARK: What the app reads

    func nextNotice(in id: SessionID) -> CoreEvent? { table[id]?.mailbox.popNotice() }
    func noticeCount(in id: SessionID) -> Int { table[id]?.noticeCount ?? 0 }
    func losses(in id: SessionID) -> [Failure] { table[id]?.losses.unarrived ?? [] }
    func takeLosses(in id: SessionID) -> [Failure] { table[id]?.losses.takeUnarrived() ?? [] }
    func takeOrphanedLosses() -> [Failure] { parting.takeOrphanedLosses() }

    func nextDatagram(ofKind kind: String?, in id: SessionID) -> (payload: Payload, sender: NamedNode)? {
        table[id]?.datagrams.popFirst(ofKind: kind).map { ($0.payload, $0.sender) }
    }

    func changeDatagramSubscriptions(to kind: String, by change: Int, in id: SessionID) {
        table[id]?.datagrams.changeSubscriptions(to: kind, by: change)
        context.signal(.datagrams(id))
    }

    // MARK: Members

    func peers(in id: SessionID) -> [NamedNode] { table[id]?.present.map(\.peer) ?? [] }
    func membership(of node: NodeID, in id: SessionID) -> Membership? { table[id]?.member(node)?.membership }
    func isMember(_ node: NodeID, of id: SessionID) -> Bool { table[id]?.member(node) != nil }
    func isConnected(_ node: NodeID, in id: SessionID) -> Bool {
        table[id]?.member(node)?.channel.isInterrupted == false
    }
    func addresses(in id: SessionID) -> [(peer: NamedNode, address: Address)] {
        table[id]?.present.map { ($0.peer, $0.channel.listener) } ?? []
    }
    func statistics(of node: NodeID, in id: SessionID) -> LinkStatistics? { table[id]?.member(node)?.statistics }
    /// Also while it is saying goodbye.
    func link(with node: NodeID, in id: SessionID) -> LinkID? { table[id]?.members[node]?.channel.id }
    func isPresent(_ node: NodeID, on link: LinkID) -> Bool {
        table.members[link].map { $0.isPresent && $0.peer.id == node } ?? false
    }

    func states(in id: SessionID) -> [(peer: NamedNode, state: PeerState)] {
        table[id]?.present.map { ($0.peer, $0.channel.isInterrupted ? .interrupted : .connected) } ?? []
    }

    /// Why the session has no room, if it has none. A peer that it holds already takes no more.
    func obstacle(toAdmitting peer: NodeID?, into id: SessionID, besides promised: Int = 0) -> Reason? {
        guard let session = table.open(id) else { return .notListening }
        let limit = session.settings.memberLimit
        if !session.mailbox.hasRoomForMember(limit: limit) || session.mailbox.largeBytes > Limits.message {
            session.mailbox.dropWhatIsOver()
            budget.grant()
        }
        guard session.mailbox.hasRoomForMember(limit: limit) else {
            if !exchange(&session.hasToldOfUnread, with: true) {
                context.log(
                    .error,
                    "A session turns peers away, since too many of its messages are unread. Read its `events`, or its `messages(of:)`."
                )
            }
            return .busy
        }
        if let peer, session.member(peer) != nil || !session.rivals(of: peer).isEmpty { return nil }
        return session.presentCount + promised >= limit ? .full : nil
    }

    /// Two runs that are both alive would otherwise replace each other for ever.
    func hasLaterRun(than greeting: Greeting, in id: SessionID) -> Bool {
        table[id]?.rivals(of: greeting.peer.id).contains {
            !$0.channel.isInterrupted && $0.membership.startedAt > greeting.startedAt
        } ?? false
    }

    /// Ends a link that is only waiting for its goodbye, since the peer is about to join again.
    func endIfLeaving(_ node: NodeID, in id: SessionID) {
        if let member = table[id]?.members[node], !member.isPresent { parting.endAtOnce(member) }
    }

    /// A link that the session still has with this peer is left over, and ends.
    func add(_ membership: Membership, over channel: Channel) {
        guard let session = table[membership.session] else { return }
        if let leftOver = session.members[membership.peer.id] {
            channels.end(leftOver.channel, .lost, isOurDoing: false)
            parting.remove(leftOver)
        }
        for rival in session.rivals(of: membership.peer.id) {
            channels.end(rival.channel, .replaced, isOurDoing: true)
            parting.remove(rival)
        }
        let member = Member(membership, in: session, over: channel, context: context)
        member.alarm.ring = { [unowned self] in
            sending.endIfStalled(member)
            receiving.answerGoodbyeIfDue(of: member)
        }
        session.add(member)
        table.members[channel.id] = member
        context.log(.info, "member joined", ["peer": member.peer, "address": channel.listener])
        session.notify(.joined(member.peer), about: member)
        emit(membership, .joined(at: channel.addresses))
    }

    /// The operation misses those whom what was queued did not reach within the drain time.
    func sayGoodbye(in id: SessionID, _ reason: Reason, text: String, to isMeant: (NodeID) -> Bool) -> OperationID {
        parting.sayGoodbye(to: table[id]?.present.filter { isMeant($0.peer.id) } ?? [], reason, text: text)
    }

    /// For links that nothing carries any more, so that a goodbye would wait in vain.
    func endLinks(in id: SessionID, with isMeant: (NamedNode) -> Bool) {
        for member in table[id]?.present ?? [] where isMeant(member.peer) {
            channels.end(member.channel, member.channel.isInterrupted ? .lost : .left, isOurDoing: false)
        }
    }

    /// False for one that leaves megabytes unacknowledged: more for it would only pile up.
    func isKeepingUp(_ node: NodeID, in id: SessionID) -> Bool { table[id]?.member(node)?.channel.isKeepingUp == true }
    func tell(_ news: Frame, to node: NodeID, in id: SessionID) { table[id]?.member(node)?.channel.post(news) }

    /// Whether a failure to join would be heard of. If not, it is better told later.
    func takesNotices(in id: SessionID) -> Bool { table[id]?.mailbox.hasRoomForNotices == true }
    func couldNotJoin(_ peer: NamedNode, _ failure: Failure, in id: SessionID) {
        table[id]?.notify(.couldNotJoin(peer, failure), about: nil)
    }

    // MARK: From the channels

    /// Takes the small messages that are next on a connection in one piece.
    func receiveMessageRun(on channel: Channel, over connection: Connection) throws(Violation) {
        guard channel.takesMessageRun, let member = table.members[channel.id], let run = connection.nextMessageRun()
        else { return }
        context.log(.trace, "messages came", ["connection": connection.id, "count": run.count, "bytes": run.size])
        try receiving.deliver(run, from: member)
    }

    func receive(_ arrival: Arrival, on channel: Channel) throws(Violation) {
        guard let member = table.members[(channel.parent ?? channel).id] else { return }
        let session = member.session
        switch arrival {
        case .message(let payload, let number): receiving.deliver(payload, number: number, from: member)
        case .datagram(let payload):
            session.datagrams.append((payload, member.peer, member.datagramsUnread))
            context.signal(.datagrams(session.id))
        case .stream(let opening): streams.receive(opening, in: session)
        case .acknowledged(let taken):
            try member.sender.confirm(0..<taken)
            if session.mailbox.hasSubscriptions { receiving.rebalance(member) }
            member.sender.serve()
        case .verdict(let verdict): try member.sender.receive(verdict)
        case .filter(let filter): member.sender.setFilter(filter)
        case .reservationChanged: budget.reservationChanged(on: channel)
        case .granted: member.sender.serve()
        case .goodbye(let taken):
            try member.sender.confirm(0..<taken)
            receiving.answerGoodbye(of: member)
        case .groupNews(let news): if member.membership.isMesh { emit(member.membership, .told(news)) }
        case .routing, .tunnel: break
        }
    }

    func appendOutput(of channel: Channel, to bytes: inout [UInt8]) {
        guard let sender = table.members[channel.id]?.sender, !sender.isIdle else {
            return channel.appendOutput(to: &bytes, hasMoreToOffer: false)
        }
        channel.appendOutput(to: &bytes, hasMoreToOffer: true)
        sender.serve()
    }

    func handle(_ event: ChannelEvent, of channel: Channel) {
        guard let member = table.members[channel.id], member.channel === channel else { return }
        let session = member.session
        switch event {
        case .interrupted:
            member.isInterruptionReported = member.isPresent && session.mailbox.hasRoomForNotices
            if member.isInterruptionReported { session.notify(.interrupted(member.peer), about: member) }
        case .resumed:
            budget.renewTerm(of: channel)
            if member.isInterruptionReported { session.notify(.resumed(member.peer), about: member) }
        case .attached: member.sender.serve()
        case .moved: emit(member.membership, .moved(to: channel.addresses))
        case .goodbyeHeld: break
        case .ended: parting.remove(member)
        }
        context.signal(.roster(session.id))
    }
}
