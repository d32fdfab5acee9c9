// The calls that are about one session. As in the rest of the door, each goes to the part that has the rule.
extension NodeCore {
    // MARK: Opening and ending

    package func openSession(_ settings: SessionSettings) -> SessionID {
        let id = router.members.open(settings)
        router.admission.open(id, settings)
        router.mesh.open(id)
        return id
    }

    package var openSessions: [SessionID] { router.members.sessions.filter(isOpen) }
    package func isOpen(_ id: SessionID) -> Bool { router.members.isOpen(id) }
    package func hasEnded(_ id: SessionID) -> Bool { router.members.hasEnded(id) }
    package func settings(of id: SessionID) -> SessionSettings? { router.members.settings(of: id) }

    /// Says goodbye after what is queued. The operation misses those whom that did not reach within the drain time.
    package func leave(_ id: SessionID, text: String) -> OperationID {
        call {
            $0.mesh.close(id)
            $0.admission.close(id)
            return $0.members.leave(id, text: text)
        }
    }

    /// Ends the session now, with a goodbye to whoever can still hear it.
    package func leaveAtOnce(_ id: SessionID) {
        forget(leave(id, text: ""))
        call { $0.members.endAll(in: id) }
    }

    /// Leaves a session whose events nobody will read any more. What was sent still drains.
    package func discard(_ id: SessionID) {
        forget(leave(id, text: ""))
        call { $0.members.discard(id) }
    }

    // MARK: Who is in it

    package var pendingDecisions: [Decision] { router.admission.pendingDecisions }
    /// Invitations to these reach the app even when no session takes them.
    package func setHandledServices(_ services: Set<String>) { router.admission.setHandledServices(services) }
    package func members(of id: SessionID) -> [NamedNode] { router.members.peers(in: id) }
    package func addresses(in id: SessionID) -> [(peer: NamedNode, address: Address)] {
        router.members.addresses(in: id)
    }
    package func absentPeers(of id: SessionID) -> [NamedNode]? { router.mesh.absent(from: id) }

    package func statistics(of member: NodeID, in id: SessionID) -> LinkStatistics? {
        router.members.statistics(of: member, in: id)
    }

    /// Later entries for a peer overrule earlier ones. A peer that is not listed is not connected.
    package func states(in id: SessionID) -> [(peer: NamedNode, state: PeerState)] {
        let (invited, accepted) = router.admission.connecting(in: id)
        return invited.map { ($0, .connecting) } + router.mesh.unreachable(in: id).map { ($0, .unreachable) }
            + accepted.map { ($0, .connecting) } + router.members.states(in: id)
    }

    package func invite(
        _ target: Target, expecting peer: NamedNode?, to id: SessionID, service: String?, context: [UInt8],
        timeout: Duration
    ) -> OperationID {
        call {
            $0.admission.invite(target, expecting: peer, to: id, service: service, context: context, timeout: timeout)
        }
    }

    /// Our own guest will ask to join this session.
    package func expect(guest: NodeID, isReturning: Bool, in id: SessionID) {
        router.admission.guests(of: id)?.expected[guest] = isReturning
    }

    /// How the link with a guest that was expected has ended, once it has.
    package func departure(ofGuest guest: NodeID, from id: SessionID) -> Departure? {
        router.admission.guests(of: id)?.departures[guest]
    }

    package func forget(guest: NodeID, in id: SessionID) { router.admission.guests(of: id)?.forget(guest) }

    /// Where a device was when it was last a member, and where discovery sees it.
    package func likelyAddresses(of key: KeyID) -> [Address] {
        context.sightings[key, default: []].flatMap(\.addresses) + router.admission.lastAddresses(of: key)
    }

    package func accept(_ decision: DecisionID, into id: SessionID?) -> OperationID {
        call { $0.admission.accept(decision, into: id) }
    }

    package func decline(_ decision: DecisionID, text: String) { call { $0.admission.decline(decision, text: text) } }

    package func remove(_ key: KeyID, from id: SessionID, text: String) -> OperationID {
        call { $0.admission.remove(key, from: id, text: text) }
    }

    /// Ends one member's link. Another run of that device may join again.
    package func endLink(with member: NodeID, in id: SessionID, _ reason: Reason, text: String) {
        forget(call { $0.members.sayGoodbye(in: id, reason, text: text) { $0 == member } })
    }

    // MARK: Sending

    package func sendIfRoom(
        _ payload: Payload, in id: SessionID, to recipient: NodeID, opening batch: inout MessageBatch
    ) -> Bool {
        router.members.sending.sendIfRoom(payload, in: id, to: recipient, opening: &batch)
    }

    package func close(_ batch: inout MessageBatch) { router.members.sending.close(&batch) }

    package func send(_ payload: Payload, in id: SessionID, to recipients: [NamedNode], timeout: Duration)
        -> OperationID?
    {
        router.members.sending.send(payload, in: id, to: recipients, timeout: timeout)
    }

    package func sendWithReceipt(_ payload: Payload, in id: SessionID, to recipients: [NamedNode], limit: Int? = nil)
        -> Queueing
    {
        router.members.sending.sendWithReceipt(payload, in: id, to: recipients, limit: limit)
    }

    package func sendDatagram(_ payload: Payload, in id: SessionID, to recipients: [NamedNode]) -> [Failure] {
        router.members.sending.sendDatagram(payload, in: id, to: recipients)
    }

    package func awaitConfirmation(in id: SessionID, from peers: [NamedNode]?, timeout: Duration?) -> OperationID {
        router.members.sending.awaitConfirmation(in: id, from: peers, timeout: timeout)
    }

    package func losses(in id: SessionID) -> [Failure] { router.members.losses(in: id) }
    package func takeLosses(in id: SessionID) -> [Failure] { router.members.takeLosses(in: id) }
    package func takeOrphanedLosses() -> [Failure] { router.members.takeOrphanedLosses() }

    // MARK: Receiving

    /// Taking a message this way confirms it.
    package func nextEvent(in id: SessionID) -> CoreEvent? {
        nextMessage(in: id).map { .message($0.payload, from: $0.sender) } ?? nextNotice(in: id)
    }

    /// Nil unless something other than a message is next among the events.
    package func nextNotice(in id: SessionID) -> CoreEvent? { router.members.nextNotice(in: id) }
    package func noticeCount(in id: SessionID) -> Int { router.members.noticeCount(in: id) }

    package func nextMessage(in id: SessionID) -> (payload: Payload, sender: NamedNode)? {
        router.members.receiving.nextMessage(in: id)
    }

    package func takeMessage(ofKind kind: String?, in id: SessionID) -> (Payload, NamedNode, Ticket)? {
        router.members.receiving.takeMessage(ofKind: kind, in: id)
    }

    package func preview(ofKind kind: String?, in id: SessionID) -> MessagePreview? {
        router.members.receiving.preview(ofKind: kind, in: id)
    }

    package func confirmPreviewed(_ count: Int, in id: SessionID) {
        router.members.receiving.confirmPreviewed(count, in: id)
    }

    package func hasMessage(ofKind kind: String?, in id: SessionID) -> Bool {
        router.members.receiving.hasMessage(ofKind: kind, in: id)
    }

    package func settle(_ ticket: Ticket, refusal: String?) {
        router.members.receiving.settle(ticket, refusal: refusal)
        // Only a refusal can end a link.
        if refusal != nil { router.deliverEvents() }
    }

    package func changeSubscriptions(to kind: String, by change: Int, in id: SessionID) {
        router.members.receiving.changeSubscriptions(to: kind, by: change, in: id)
    }

    package func setReadingEvents(_ isReading: Bool, in id: SessionID) {
        router.members.receiving.setReadingEvents(isReading, in: id)
    }

    /// The next of a kind that the app subscribes to or, with no kind, of any other.
    package func nextDatagram(ofKind kind: String? = nil, in id: SessionID) -> (payload: Payload, sender: NamedNode)? {
        router.members.nextDatagram(ofKind: kind, in: id)
    }

    package func changeDatagramSubscriptions(to kind: String, by change: Int, in id: SessionID) {
        router.members.changeDatagramSubscriptions(to: kind, by: change, in: id)
    }

    // MARK: Streams

    /// For reading, writing and closing them, none of which causes an event.
    package var streams: Streams { router.channels.streams }

    package func openStream(
        _ kind: StreamKind, named name: String, header: [UInt8], to peer: NamedNode, in id: SessionID, nested: Bool
    ) throws(Failure) -> StreamHandle? {
        try router.members.streams.open(kind, named: name, header: header, to: peer, in: id, nested: nested)
    }

    package func setHandles(_ kind: StreamKind, _ handles: Bool, names: Set<String>? = [], in id: SessionID) {
        router.members.streams.setHandles(kind, handles, names: names, in: id)
    }

    package func hasWaitingStream(_ kind: StreamKind, in id: SessionID) -> Bool {
        router.members.streams.hasWaiting(kind, in: id)
    }
    package func nextStream(_ kind: StreamKind, named name: String? = nil, in id: SessionID) -> IncomingStream? {
        router.members.streams.next(kind, named: name, in: id)
    }
}
