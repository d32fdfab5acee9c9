/// The Admission part: decides who joins a session, and takes a connection from an invitation to a member.
///
/// It takes the frames of the stages from `awaitingInvitation` to `rejoining`.
final class Admission {
    enum Event {
        /// Something has changed that may have kept the session from inviting this peer by itself.
        case mayInvite(NodeID, after: Duration)
        /// Such an invitation has ended. With no failure, the peer has joined.
        case tried(NodeID, introducedTo: SessionID?, Failure?)
        /// One dial fewer waits for a peer to show up.
        case dialFreed
    }

    /// What became of a wish to invite a peer by ourselves.
    enum Approach: Equatable {
        case dialling
        /// The policy is against it, or the app is being asked. A `mayInvite` follows if that changes.
        case notNow
        case tryAgain(after: Duration)
        case noRoom(Reason)
        /// A `dialFreed` follows.
        case tooManyDials
    }

    let trusted: TrustedDevices

    private let context: Context
    private let members: Members
    private let gates: Gates
    private let decisions: Decisions
    private let offers: Offers
    private let joining: Joining
    private let rejoining: Rejoining
    private let inviting: Inviting
    private let answering: Answering
    private let emit: (SessionID, Event) -> Void
    /// For the decisions that no connection waits for, and so would not end with one.
    private let expiry: Alarm
    /// Of devices that are or have been members, for an app that invites one again.
    private var addresses = OrderedTable<KeyID, [Address]>()

    init(
        _ context: Context, connections: Connections, dialler: Dialler, channels: Channels, members: Members,
        emit: @escaping (SessionID, Event) -> Void
    ) {
        self.context = context
        self.members = members
        self.emit = emit
        (trusted, gates, decisions) = (TrustedDevices(context), Gates(emit: emit), Decisions(context))
        offers = Offers(context, dialler: dialler, emit: emit)
        joining = Joining(
            context, connections: connections, dialler: dialler, channels: channels, members: members,
            decisions: decisions, offers: offers)
        rejoining = Rejoining(context, connections: connections, dialler: dialler, offers: offers, joining: joining)
        inviting = Inviting(
            context, connections: connections, dialler: dialler, channels: channels, offers: offers, joining: joining)
        answering = Answering(
            context, connections: connections, members: members, gates: gates, trusted: trusted, decisions: decisions,
            joining: joining)
        expiry = Alarm(context.deadlines)
        expiry.ring = { [unowned self] in expireDecisions() }
    }

    // MARK: The app

    var pendingDecisions: [Decision] { decisions.all }
    func setHandledServices(_ services: Set<String>) { answering.handledServices = services }
    func setNearbyService(_ service: String?, in session: SessionID) { gates[session]?.nearbyService = service }
    func setRequiredInfo(_ info: [String: String], in session: SessionID) { gates[session]?.requiredInfo = info }
    func lastAddresses(of key: KeyID) -> [Address] { addresses[key] ?? [] }
    func guests(of session: SessionID) -> GuestList? { gates[session]?.guests }
    func open(_ session: SessionID, _ settings: SessionSettings) {
        gates[session] = Gate(session: session, settings: settings)
    }

    /// Ends every way into the session, the half-finished ones too.
    func close(_ session: SessionID) {
        guard let gate = gates[session] else { return }
        gates[session] = nil
        abandonCandidates(Failure(.closed), telling: .notListening) { $0.gate === gate }
        for offer in gate.offers { inviting.withdraw(offer, .closed) }
        for decision in decisions.all where decision.session == session {
            decisions.withdraw(decision.id)
            answering.refuseRequest(awaiting: decision.id, .left)
        }
    }

    /// Those that have no connection would outlive a suspension.
    func suspend() { abandonCandidates(Failure(.suspended), telling: .withdrawn) { _ in true } }

    /// Naming a peer is consent to it, whatever the policy. A group key is proved all the same.
    func invite(
        _ target: Target, expecting peer: NamedNode?, to session: SessionID, service: String?, context bytes: [UInt8],
        timeout: Duration
    ) -> OperationID {
        guard let gate = gates[session] else { return context.operations.failed(.closed) }
        if let peer, members.isConnected(peer.id, in: session),
            let member = members.membership(of: peer.id, in: session)
        {
            return context.operations.ended(with: .joined(member.peer))
        }
        if let reason = members.obstacle(toAdmitting: peer?.id, into: session) {
            return context.operations.failed(.local(reason), peer: peer)
        }
        if let key = target.key { gate.barred.remove(key) }
        let operation = context.operations.begin()
        inviting.start(
            .app(operation), from: gate, to: target, expecting: peer, service: service ?? gate.settings.service,
            context: bytes, timeout: timeout)
        return operation
    }

    /// Says yes. For an invitation, the operation ends when the peer has joined.
    func accept(_ id: DecisionID, into chosen: SessionID?) -> OperationID {
        guard let decision = decisions[id] else { return context.operations.failed(.peer(.withdrawn)) }
        guard let gate = (chosen ?? decision.session).flatMap({ gates[$0] }) else {
            return context.operations.failed(.closed, peer: decision.peer)
        }
        let node = decision.peer.id
        if case .guests(let host) = decision.kind { answer(.yes, aboutGuestsOf: host.id, in: decision.session) }
        if let asker = decision.session.flatMap({ gates[$0] }), asker.asking[node] == id {
            asker.asking[node] = nil
            asker.agree(to: node)
            emit(asker.session, .mayInvite(node, after: .zero))
        }
        if let joined = answering.admitRequest(awaiting: id, into: gate) { return joined }
        if let candidate = candidate(checkedBy: decision) { joining.passLastCheck(of: candidate) }
        decisions.withdraw(id)
        return context.operations.ended(with: .done)
    }

    func decline(_ id: DecisionID, text: String) {
        guard let decision = decisions[id] else { return }
        answering.refuseRequest(awaiting: id, .declined, text: text)
        if let candidate = candidate(checkedBy: decision) { joining.refuse(candidate, .declined, text: text) }
        decisions.withdraw(id)
        if case .guests(let host) = decision.kind { return answer(.no, aboutGuestsOf: host.id, in: decision.session) }
        guard let gate = decision.session.flatMap({ gates[$0] }) else { return }
        // Not wanting to invite a peer is no refusal of its own invitation.
        shun(decision.peer.id, at: gate, as: decision.kind == .nearby ? .leftAlone : .declined)
    }

    /// Ends our links with that device and bars it. Other members decide for themselves.
    func remove(_ key: KeyID, from session: SessionID, text: String) -> OperationID {
        guard let gate = gates[session] else { return context.operations.failed(.closed) }
        gate.barred.insert(key)
        return expel(key, from: gate, .removed, text: text)
    }

    /// Replaces the paired devices. A session that admits them lets go of members that were forgotten.
    func setTrusted(_ devices: [Contact]) {
        let (paired, forgotten) = trusted.replace(with: devices)
        for gate in gates.all {
            gate.trustChanged(paired: paired, forgotten: forgotten)
            for key in forgotten.sorted() where gate.settings.admitsPaired {
                context.operations.forget(expel(key, from: gate, .notPaired, text: ""))
            }
        }
    }

    /// Those that the session has invited, and those that both sides have accepted.
    func connecting(in session: SessionID) -> (invited: [NamedNode], accepted: [NamedNode]) {
        (gates[session]?.offers.compactMap(\.peer) ?? [], joining.all.filter { $0.gate.session == session }.map(\.peer))
    }

    private func candidate(checkedBy decision: Decision) -> Candidate? {
        joining.candidates(with: decision.peer.id).first { $0.lastCheck == decision.id }
    }

    private func expel(_ key: KeyID, from gate: Gate, _ reason: Reason, text: String) -> OperationID {
        for offer in gate.offers where offer.key == key { inviting.withdraw(offer, .local(.removed)) }
        abandonCandidates(Failure(.local(reason), text: text), telling: reason) {
            $0.gate === gate && $0.peer.id.key == key
        }
        return members.sayGoodbye(in: gate.session, reason, text: text) { $0.key == key }
    }

    private func abandonCandidates(_ failure: Failure, telling reason: Reason, where isMeant: (Candidate) -> Bool) {
        let meant = joining.all.filter(isMeant)
        for candidate in meant { joining.abandon(candidate, failure, telling: reason) }
        for candidate in meant { joining.advance(with: candidate.peer.id) }
    }

    // MARK: The mesh

    /// Nil says that no member introduces this peer any more.
    func setIntroducer(of node: NodeID, to introducer: NamedNode?, in session: SessionID) {
        guard let gate = gates[session] else { return }
        let isNew = exchange(&gate.introducers[node], with: introducer) == nil
        if isNew, introducer != nil { answering.reconsiderRequests(from: node) }
    }

    /// The session has no grounds left to dial this peer.
    func forget(_ node: NodeID, in session: SessionID) {
        guard let gate = gates[session] else { return }
        gate.introducers[node] = nil
        answering.stopAsking(about: node, at: gate)
        if !members.isMember(node, of: session) { gate.forgetConsent(to: node) }
    }

    func wouldInvite(_ peer: NamedNode, into session: SessionID) -> Bool {
        gates[session]?.wouldInvite(peer, as: context.me, isTrusted: trusted.contains(peer.id.key)) ?? false
    }

    /// Asks the app if the policy wants that, or else dials. A `target` with no instance may not be there at all.
    func approach(_ peer: NamedNode, at target: Target, introducedTo: SessionID?, for session: SessionID) -> Approach {
        guard let gate = gates[session], wouldInvite(peer, into: session), gate.asking[peer.id] == nil else {
            return .notNow
        }
        guard gate.offers.count(where: { $0.dial.winner == nil }) < Limits.automaticDials else { return .tooManyDials }
        guard !isBeingAdmitted(peer.id, at: gate) else { return .tryAgain(after: Timing.redial) }
        if let reason = members.obstacle(toAdmitting: peer.id, into: session) { return .noRoom(reason) }
        let (service, introducer) = (gate.nearbyService ?? gate.settings.service, gate.introducers[peer.id])
        if peer.isGuest {
            guard context.me.isGuest || hasConsent(toGuest: peer, at: gate) else { return .notNow }
        } else if case .asking = gate.settings.policy, !gate.hasConsent(to: peer.id),
            !(gate.settings.admitsPaired && trusted.contains(peer.id.key)),
            introducer == nil || !gate.trustsIntroduction(of: peer.id.key)
        {
            guard target.instance != nil, decisions.all.count < Limits.decisions / 2 else {
                return .tryAgain(after: Timing.longestRememberedBackOff)
            }
            gate.asking[peer.id] = decisions.pose(
                introducer.map(Decision.Kind.introduction) ?? .nearby, about: peer, for: gate, service: service,
                deadline: expiry.after(Timing.automaticInvitation))
            return .notNow
        }
        inviting.start(
            .automatic(peer.id, introducedTo: introducedTo), from: gate, to: target,
            expecting: target.instance == nil ? nil : peer, service: service, context: [],
            timeout: Timing.automaticInvitation)
        return .dialling
    }

    /// Asks the app, if that is due. A `mayInvite` follows its yes.
    private func hasConsent(toGuest guest: NamedNode, at gate: Gate) -> Bool {
        guard let host = gate.introducers[guest.id], members.isMember(host.id, of: gate.session) else {
            return false
        }
        guard gate.guests.policy(forGuestsOf: host.id) == .ask else { return true }
        if gate.guests.answers[host.id] == nil {
            gate.guests.answers[host.id] = .pending(
                decisions.pose(
                    .guests(of: host), about: guest, for: gate, service: gate.settings.service,
                    deadline: expiry.after(Timing.automaticInvitation)))
        }
        return false
    }

    /// With nil, the host's next guest raises the question again.
    private func answer(_ answer: GuestList.Answer?, aboutGuestsOf host: NodeID, in session: SessionID?) {
        guard let gate = session.flatMap({ gates[$0] }) else { return }
        if case .pending(let id) = exchange(&gate.guests.answers[host], with: answer) { decisions.withdraw(id) }
        context.signal(.roster(gate.session))
        guard answer == .yes else { return }
        for node in gate.introducers.filter({ $1.id == host }).keys.sorted() {
            emit(gate.session, .mayInvite(node, after: .zero))
        }
    }

    /// A guest is a member only for as long as its host is, and it has no other members either.
    private func endGuestLinks(after member: NamedNode, _ departure: Departure, at gate: Gate) {
        gate.guests.left(member.id, departure)
        answer(nil, aboutGuestsOf: member.id, in: gate.session)
        let dependsOnIt = { [me = context.me] (peer: NamedNode) in peer.host == member.id || me.host == member.id }
        abandonCandidates(Failure(.local(.left)), telling: .left) { $0.gate === gate && dependsOnIt($0.peer) }
        members.endLinks(in: gate.session, with: dependsOnIt)
    }

    /// The session invites this peer by itself no more.
    func leaveAlone(_ node: NodeID, in session: SessionID) {
        if let gate = gates[session] { shun(node, at: gate, as: .leftAlone) }
    }

    private func isBeingAdmitted(_ node: NodeID, at gate: Gate) -> Bool {
        joining.candidates(with: node).contains { $0.gate === gate } || gate.offers.contains { $0.peer?.id == node }
            || decisions.all.contains { $0.peer.id == node && $0.session == gate.session }
    }

    private func shun(_ node: NodeID, at gate: Gate, as shun: Gate.Shun) {
        answering.stopAsking(about: node, at: gate, telling: .noAnswer)
        gate.shun(node, as: shun)
        context.signal(.roster(gate.session))
    }

    private func expireDecisions() {
        for decision in decisions.all {
            if case .guests(let host) = decision.kind, expiry.isDue(decision.deadline) {
                answer(nil, aboutGuestsOf: host.id, in: decision.session)
            }
            guard let gate = decision.session.flatMap({ gates[$0] }), gate.asking[decision.peer.id] == decision.id,
                expiry.isDue(decision.deadline)
            else { continue }
            shun(decision.peer.id, at: gate, as: .leftAlone)
        }
    }

    // MARK: From the parts below

    func receive(_ frame: Frame, from greeting: Greeting, on connection: Connection) throws(Violation) {
        switch (connection.stage, frame) {
        case (.awaitingRequest, .keyProof(let proof)): answering.receiveProof(proof, on: connection)
        case (.awaitingRequest, .invite(let invite)), (.awaitingInvitation, .invite(let invite)):
            answering.receive(invite, from: greeting, on: connection)
        case (.proving, _), (.inviting, _): try inviting.receive(frame, from: greeting, on: connection)
        case (.agreed, _), (.awaitingJoin, _): try joining.receive(frame, on: connection)
        default: throw .outOfTurn
        }
    }

    func peerResumes(_ link: LinkID, from peer: NodeID, on connection: Connection) throws(Violation) {
        try rejoining.peerResumes(link, from: peer, on: connection)
    }

    func handle(_ event: Dialler.Event, of dial: Dial) {
        guard let offer = offers[dial] else { return rejoining.handle(event, of: dial) }
        switch event {
        case .answered(let connection, let greeting):
            inviting.present(offer, to: greeting.peer.id, on: connection)
            // Their invitation may be waiting for the very consent that the app has now given.
            admitWaitingRequests(from: greeting.peer.id, into: offer.gate)
            emit(offer.gate.session, .dialFreed)
        case .failed(let failure): offers.end(offer, failure: failure)
        case .portClosed: break
        }
    }

    func dropped(_ connection: Connection, _ failure: Failure) {
        inviting.dropped(connection)
        answering.dropped(connection)
        guard let candidate = joining.candidate(on: connection) else { return }
        if candidate.hasSentReady, case .transport = failure.cause { return rejoining.keep(candidate) }
        joining.abandon(candidate, failure, telling: nil)
        joining.advance(with: candidate.peer.id)
    }

    func handle(_ event: Members.Event, of member: Membership) {
        guard let gate = gates[member.session], case let node = member.peer.id else { return }
        switch event {
        case .joined(let addresses):
            saw(member.peer, at: addresses)
            answering.stopAsking(about: node, at: gate)
            admitWaitingRequests(from: node, into: gate)
        case .moved(let addresses): saw(member.peer, at: addresses)
        case .left(let departure):
            endGuestLinks(after: member.peer, departure, at: gate)
            if [.removed, .notPaired, .protocolViolation].contains(departure.reason) {
                shun(node, at: gate, as: .leftAlone)
            }
        case .told: break
        }
    }

    private func saw(_ peer: NamedNode, at new: [Address]) {
        guard !peer.isGuest else { return }
        trusted.saw(peer, at: new)
        addresses[peer.id.key] = new
        addresses.dropOldest(keeping: Limits.knownPeers)
    }

    private func admitWaitingRequests(from node: NodeID, into gate: Gate) {
        for decision in decisions.all where decision.peer.id == node && decision.session == gate.session {
            guard let joined = answering.admitRequest(awaiting: decision.id, into: gate) else { continue }
            context.operations.forget(joined)
            if gate.asking[node] == decision.id { _ = gates.stopAsking(about: node, at: gate) }
        }
    }
}
