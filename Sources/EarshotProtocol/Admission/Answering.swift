/// Peers' invitations: checks a group key, finds the session, and applies its policy.
///
/// Its stages are `awaitingInvitation`, after a proof of a group key, and then `awaitingIntroduction` and `deciding`, if
/// the policy needs a member's word or the app's. `agreed` follows.
final class Answering {
    /// An invitation that has come, until it is accepted or refused.
    private struct Request {
        let connection: Connection
        let greeting: Greeting
        let invite: Frame.Invite
        let provenKey: [UInt8]?
        let deadline: Instant
        var decision: DecisionID?

        var peer: NamedNode { greeting.peer }
    }

    /// Invitations to these reach the app even when no session takes them.
    var handledServices: Set<String> = []

    private let context: Context
    private let connections: Connections
    private let members: Members
    private let gates: Gates
    private let trusted: TrustedDevices
    private let decisions: Decisions
    private let joining: Joining
    private var provenKeys: [ConnectionID: [UInt8]] = [:]
    private var waiting = OrderedTable<ConnectionID, Request>()

    init(
        _ context: Context, connections: Connections, members: Members, gates: Gates, trusted: TrustedDevices,
        decisions: Decisions, joining: Joining
    ) {
        self.context = context
        self.connections = connections
        self.members = members
        self.gates = gates
        self.trusted = trusted
        self.decisions = decisions
        self.joining = joining
    }

    // MARK: From the peer

    func receiveProof(_ proof: [UInt8], on connection: Connection) {
        let prove = { [crypto = context.crypto] in
            crypto.groupProof(key: $0, exporter: connection.exporter, byDialler: $1)
        }
        let match = gates.all.compactMap(\.groupKey).first { context.crypto.secretsAreEqual(proof, prove($0, true)) }
        guard let key = match else { return connections.refuse(connection, .wrongKey) }
        provenKeys[connection.id] = key
        connection.enter(.awaitingInvitation)
        connection.send(.keyProof(prove(key, false)))
    }

    func receive(_ invite: Frame.Invite, from greeting: Greeting, on connection: Connection) {
        let timeout = min(Duration.milliseconds(invite.timeoutMilliseconds), Timing.longestInvitation)
        context.log(
            .debug, "invitation came", ["peer": greeting.peer, "service": greeting.service, "purpose": invite.purpose])
        consider(
            Request(
                connection: connection, greeting: greeting, invite: invite,
                provenKey: provenKeys.removeValue(forKey: connection.id), deadline: context.now + timeout))
    }

    /// A decision that was put before the peer dialled stays.
    func dropped(_ connection: Connection) {
        provenKeys[connection.id] = nil
        guard let request = waiting[connection.id] else { return }
        waiting[connection.id] = nil
        guard let decision = request.decision.flatMap({ decisions[$0] }),
            decision.session.flatMap({ gates[$0] })?.asking[decision.peer.id] != decision.id
        else { return }
        decisions.withdraw(decision.id)
    }

    // MARK: The policy

    private func consider(_ request: Request) {
        let (invite, peer) = (request.invite, request.peer.id)
        if invite.isAutomatic, context.advertised[request.greeting.service] == nil {
            return refuse(request, .notListening)
        }
        if request.peer.isGuest, !context.me.isGuest { return consider(fromGuest: request) }
        let addressed = gates.all.filter { isAddressed($0, by: request) }
        let fitting = addressed.filter { $0.groupKey == request.provenKey }
        guard let gate = fitting.first(where: { $0.isInviting(peer) }) ?? fitting.first else {
            if invite.introducedTo == nil, request.connection.address.detour == nil,
                handledServices.contains(request.greeting.service)
            {
                return ask(.invitation, about: request, for: nil)
            }
            return refuse(
                request, addressed.isEmpty ? .notListening : request.provenKey == nil ? .keyRequired : .wrongKey)
        }
        if gate.barred.contains(peer.key) { return refuse(request, .removed) }
        if !context.me.isGuest, invite.room?.belongs(with: gate.room(in: context)) == false {
            return refuse(request, .otherRoom)
        }
        if let reason = members.obstacle(toAdmitting: peer, into: gate.session) { return refuse(request, reason) }
        if members.isMember(peer, of: gate.session) || gate.isInviting(peer)
            || (gate.settings.admitsPaired && trusted.contains(peer.key))
        {
            return accept(request, into: gate)
        }
        guard context.me.isGuest else { return applyPolicy(of: gate, to: request) }
        // A guest is linked with whomever its host is.
        if gate.introducers[peer] == nil { awaitIntroduction(for: request) } else { accept(request, into: gate) }
    }

    /// Only our own guests ask us. We dial those of another host, once we have agreed to them.
    private func consider(fromGuest request: Request) {
        let guest = request.peer.id
        guard let gate = gates.all.first(where: { $0.guests.expected[guest] != nil }),
            request.connection.id.carrier == .process, let isReturning = gate.guests.expected[guest]
        else { return refuse(request, .notListening) }
        if gate.barred.contains(guest.key) { return refuse(request, .removed) }
        if let reason = members.obstacle(toAdmitting: guest, into: gate.session) { return refuse(request, reason) }
        switch gate.guests.policyForOwn {
        case .admit: accept(request, into: gate)
        case .ask: ask(.ownGuest(isReturning: isReturning), about: request, for: gate)
        case .refuse:
            context.log(
                .error,
                "A session turns a guest away, since its admission lets in none. Add admittingGuests or askingAboutGuests to it."
            )
            refuse(request, .declined, text: "it admits no guests")
        }
    }

    private func awaitIntroduction(for request: Request) {
        waiting[request.connection.id] = request
        guard request.connection.stage != .awaitingIntroduction else { return }
        request.connection.enter(.awaitingIntroduction, for: Timing.introduction)
    }

    private func isAddressed(_ gate: Gate, by request: Request) -> Bool {
        // A member's tunnel leads into its own session, and nowhere else.
        guard gate.settings.purpose == request.invite.purpose,
            request.connection.address.detour?.session ?? gate.session == gate.session
        else { return false }
        if let named = request.invite.introducedTo { return gate.session == named && gate.settings.isMesh }
        if gate.takesOnlyInvited, !gate.isInviting(request.peer.id) { return false }
        return [gate.settings.service, gate.nearbyService].contains(request.greeting.service)
    }

    private func applyPolicy(of gate: Gate, to request: Request) {
        let peer = request.peer.id
        switch gate.settings.policy {
        case .anyone, .groupKey: accept(request, into: gate)
        case .paired: refuse(request, .notPaired)
        case .asking where request.invite.introducedTo == nil:
            if request.invite.isAutomatic, gate.isDeclined(peer) { return refuse(request, .declined) }
            ask(.invitation, about: request, for: gate)
        case .asking, .invited, .invitedOrIntroduced:
            // Only a member's own word counts as an introduction, never the newcomer's claim.
            guard let introducer = gate.introducers[peer] else { return awaitIntroduction(for: request) }
            if gate.isDeclined(peer) { return refuse(request, .declined) }
            if gate.hasConsent(to: peer) || gate.trustsIntroduction(of: peer.key) {
                accept(request, into: gate)
            } else if gate.settings.policy == .invited {
                refuse(request, .declined, text: "it admits only those whom it invites")
            } else if let open = gate.asking[peer], case .introduction = decisions[open]?.kind {
                // The app is being asked about this introduction already, so the invitation waits for that answer.
                refuseRequest(awaiting: open, .withdrawn)
                hold(request, for: open)
            } else {
                ask(.introduction(by: introducer), about: request, for: gate)
            }
        }
    }

    /// A member has now introduced this peer.
    func reconsiderRequests(from peer: NodeID) {
        for request in waiting.values where request.peer.id == peer && request.connection.stage == .awaitingIntroduction
        {
            consider(request)
        }
    }

    // MARK: Asking the app

    private func ask(_ kind: Decision.Kind, about request: Request, for gate: Gate?) {
        let others = waiting.values.filter { $0.decision != nil }
        guard
            others.count(where: { $0.connection.address.host == request.connection.address.host })
                < Limits.decisionsForOneHost
        else { return refuse(request, .busy) }
        if others.count >= Limits.decisions {
            // Invitations that are parked for hours must not lock everyone else out.
            guard let oldestStranger = others.first(where: { !trusted.contains($0.peer.id.key) }) else {
                return refuse(request, .busy)
            }
            refuse(oldestStranger, .busy)
        }
        // One decision about a peer is enough, and this one has its context.
        if let gate { stopAsking(about: request.peer.id, at: gate) }
        hold(
            request,
            for: decisions.pose(
                kind, about: request.peer, for: gate, service: request.greeting.service, invite: request.invite,
                deadline: request.deadline))
    }

    private func hold(_ request: Request, for decision: DecisionID) {
        waiting[request.connection.id] = request
        waiting[request.connection.id]?.decision = decision
        request.connection.enter(.deciding, for: request.deadline - context.now)
    }

    /// Withdraws the decision about inviting a peer. The reason is for that peer, if it has dialled meanwhile and waits
    /// for the same answer.
    func stopAsking(about node: NodeID, at gate: Gate, telling reason: Reason = .notIntroduced) {
        guard let decision = gates.stopAsking(about: node, at: gate) else { return }
        decisions.withdraw(decision)
        refuseRequest(awaiting: decision, reason)
    }

    func refuseRequest(awaiting decision: DecisionID, _ reason: Reason, text: String = "") {
        if let request = waiting.values.first(where: { $0.decision == decision }) {
            refuse(request, reason, text: text)
        }
    }

    /// The app's yes overrules a policy and a bar, but not a group key or the limit.
    /// - Returns: The operation that ends when the peer has joined, or nil if no invitation waits for this decision.
    func admitRequest(awaiting decision: DecisionID, into gate: Gate) -> OperationID? {
        guard let request = waiting.values.first(where: { $0.decision == decision }) else { return nil }
        let (peer, operation) = (request.peer, context.operations.begin())
        decisions.withdraw(decision)
        gate.agree(to: peer.id)
        let keyProblem: Reason? =
            gate.groupKey == request.provenKey ? nil : request.provenKey == nil ? .keyRequired : .wrongKey
        if let reason = keyProblem ?? members.obstacle(toAdmitting: peer.id, into: gate.session) {
            refuse(request, reason)
            context.operations.complete(
                operation, .failed(Failure(.local(reason), peer: peer, address: request.connection.address)))
        } else {
            gate.barred.remove(peer.id.key)
            accept(request, into: gate, for: operation)
        }
        return operation
    }

    // MARK: Answers

    private func accept(_ request: Request, into gate: Gate, for operation: OperationID? = nil) {
        let (invite, connection) = (request.invite, request.connection)
        waiting[connection.id] = nil
        connection.send(.accept(session: gate.session, isMesh: gate.settings.isMesh))
        let terms = Candidate.Terms(
            link: invite.link, remoteSession: invite.session, isPeerMesh: invite.isMesh,
            isByHand: !invite.isAutomatic && invite.introducedTo == nil)
        let candidate = Candidate(
            for: gate, greeting: request.greeting, terms: terms, on: connection, offer: nil, acceptance: operation)
        if let operation {
            context.operations.whenCancelled(operation) { [joining] in
                joining.abandon(candidate, Failure(.cancelled), telling: .withdrawn)
                joining.advance(with: candidate.peer.id)
            }
        }
        joining.begin(candidate)
    }

    private func refuse(_ request: Request, _ reason: Reason, text: String = "") {
        context.log(.info, "invitation refused", ["peer": request.peer, "reason": "\(reason)"])
        dropped(request.connection)
        connections.refuse(request.connection, reason, text: text)
    }
}
