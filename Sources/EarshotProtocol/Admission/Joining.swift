/// From acceptance to a member. This is where crossed invitations become one link.
///
/// Of two nodes, the lower chooses. The other sends `ready` on one connection at a time and lists the links that it
/// holds, so the chooser always knows which of its own links with that node are real and which are left over.
///
/// Its stages are `agreed` and, once we have said `ready`, `awaitingJoin`. `linked` follows either.
final class Joining {
    private let context: Context
    private let connections: Connections
    private let dialler: Dialler
    private let channels: Channels
    private let members: Members
    private let decisions: Decisions
    private let offers: Offers
    /// By peer, each in the order of acceptance.
    private var candidates = OrderedTable<NodeID, [Candidate]>()

    init(
        _ context: Context, connections: Connections, dialler: Dialler, channels: Channels, members: Members,
        decisions: Decisions, offers: Offers
    ) {
        self.context = context
        self.connections = connections
        self.dialler = dialler
        self.channels = channels
        self.members = members
        self.decisions = decisions
        self.offers = offers
    }

    var all: [Candidate] { candidates.values.flatMap(\.self) }
    func candidates(with peer: NodeID) -> [Candidate] { candidates[peer] ?? [] }

    func candidate(on connection: Connection) -> Candidate? {
        connection.greeting.flatMap { candidates(with: $0.peer.id).first { $0.connection === connection } }
    }

    // MARK: Steps

    func begin(_ candidate: Candidate) {
        let (gate, peer) = (candidate.gate, candidate.peer)
        candidates[peer.id] = candidates(with: peer.id) + [candidate]
        candidate.connection?.enter(.agreed, for: Timing.agreement)
        context.signal(.roster(gate.session))
        if gate.settings.checksMembers {
            candidate.lastCheck = decisions.pose(
                .lastCheck, about: peer, for: gate, service: candidate.greeting.service,
                deadline: context.now + Timing.agreement)
        }
        advance(with: peer.id)
    }

    func passLastCheck(of candidate: Candidate) {
        decisions.withdraw(candidate.lastCheck.take())
        advance(with: candidate.peer.id)
    }

    func receive(_ frame: Frame, on connection: Connection) throws(Violation) {
        guard let candidate = candidate(on: connection) else { return }
        let peer = candidate.peer.id
        switch frame {
        case .ready(let ready) where context.isChooser(with: peer) && candidate.peerReady == nil:
            candidate.peerReady = ready
        case .join(let addresses) where candidate.hasSentReady: join(candidate, addresses: addresses)
        case .refuse(.duplicate, _): settleDuplicate(candidate, cause: .peer(.duplicate))
        case .refuse(let reason, let text): abandon(candidate, Failure(.peer(reason), text: text), telling: nil)
        default: throw Violation("a frame out of turn before joining")
        }
        advance(with: peer)
    }

    /// Each step may end other candidates, so it looks afresh after each.
    func advance(with peer: NodeID) {
        while let waiting = candidates[peer] {
            let checked = waiting.filter { $0.lastCheck == nil }
            if context.isChooser(with: peer) {
                guard let next = checked.first(where: { $0.peerReady != nil }), let ready = next.peerReady else {
                    return
                }
                choose(next, ready)
            } else {
                guard let next = checked.first(where: { !$0.hasSentReady }) else { return }
                guard let earlier = waiting.first(where: \.hasSentReady) else {
                    sendReady(for: next)
                    continue
                }
                // One that was cut may never get its answer, and must not hold up a peer that is here now.
                guard earlier.cut != nil else { return }
                abandon(earlier, Failure(.connectionClosed), telling: nil)
            }
        }
    }

    private func sendReady(for candidate: Candidate) {
        if let reason = obstacle(toJoining: candidate) { return refuse(candidate, reason) }
        let (peer, session) = (candidate.peer.id, candidate.gate.session)
        members.endIfLeaving(peer, in: session)
        let held = channels.links(with: peer)
        guard held.count < Limits.linksWithOnePeer else { return refuse(candidate, .busy) }
        candidate.hasSentReady = true
        candidate.connection?.enter(.awaitingJoin)
        candidate.connection?.send(
            .ready(
                Frame.Ready(existing: members.link(with: peer, in: session), held: held, addresses: context.addresses)))
    }

    private func choose(_ candidate: Candidate, _ ready: Frame.Ready) {
        let peer = candidate.peer.id
        let inTheWay = [members.link(with: peer, in: candidate.gate.session), ready.existing].compactMap(\.self)
        if inTheWay.contains(where: { members.isPresent(peer, on: $0) && ready.held.contains($0) }) {
            return settleDuplicate(candidate, cause: .local(.duplicate))
        }
        if let reason = obstacle(toJoining: candidate) { return refuse(candidate, reason) }
        candidate.connection?.send(.join(addresses: context.addresses))
        join(candidate, addresses: ready.addresses)
    }

    /// Once `ready` is sent we cannot refuse, so it holds a place.
    private func obstacle(toJoining candidate: Candidate) -> Reason? {
        let (gate, link) = (candidate.gate, candidate.terms.link)
        if gate.barred.contains(candidate.peer.id.key) { return .removed }
        if members.hasLaterRun(than: candidate.greeting, in: gate.session) { return .replaced }
        let others = all.filter { $0 !== candidate && $0.hasSentReady }
        if channels[link] != nil || others.contains(where: { $0.terms.link == link }) { return .protocolViolation }
        // Invitations that cross are two candidates, and need one place.
        let promised = others.count {
            $0.gate === gate && $0.peer.id != candidate.peer.id && !members.isMember($0.peer.id, of: gate.session)
        }
        return members.obstacle(toAdmitting: candidate.peer.id, into: gate.session, besides: promised)
    }

    // MARK: Ending

    /// With no connection, the peer is about to resume the link.
    func join(_ candidate: Candidate, addresses: [Address]) {
        let (gate, peer, terms) = (candidate.gate, candidate.peer, candidate.terms)
        // Another member may have taken the ID for a bulk link meanwhile.
        guard channels[terms.link] == nil else { return refuse(candidate, .protocolViolation) }
        let (settings, isMesh) = (gate.settings, terms.isPeerMesh && gate.settings.isMesh)
        let channel = channels.open(
            terms.link, with: candidate.greeting, at: addresses, over: candidate.connection,
            weDialled: candidate.weDialled,
            patience: .init(gracePeriod: settings.gracePeriod, closedPortGracePeriod: settings.closedPortGracePeriod),
            mesh: isMesh ? gate.session : nil)
        let membership = Membership(
            session: gate.session, peer: peer, remoteSession: terms.remoteSession,
            isMesh: isMesh, isByHand: terms.isByHand,
            additions: candidate.greeting.additions, startedAt: candidate.greeting.startedAt)
        members.add(membership, over: channel)
        gate.joined(peer.id)
        remove(candidate, failure: nil)

        // Our other invitations to that peer have what they wanted.
        for other in candidates(with: peer.id) where other.gate === gate && other.offer != nil {
            remove(other, failure: nil)
            if let connection = other.connection {
                connections.drop(connection, Failure(.cancelled), telling: .withdrawn)
            }
        }
        for offer in gate.offers where offer.peer?.id == peer.id { offers.end(offer, failure: nil) }
    }

    /// Another link got there first. If it joins the same two sessions, whoever waits has what it wanted.
    private func settleDuplicate(_ candidate: Candidate, cause: Failure.Cause) {
        let existing = members.membership(of: candidate.peer.id, in: candidate.gate.session)
        if existing?.remoteSession == candidate.terms.remoteSession { remove(candidate, failure: nil) }
        abandon(candidate, Failure(cause), telling: cause == .local(.duplicate) ? .duplicate : nil)
    }

    func refuse(_ candidate: Candidate, _ reason: Reason, text: String = "") {
        abandon(candidate, Failure(.local(reason), text: text), telling: reason)
    }

    /// Follow it with ``advance(with:)``, since another candidate may have waited for this one.
    func abandon(_ candidate: Candidate, _ failure: Failure, telling reason: Reason?) {
        remove(candidate, failure: failure)
        if let connection = candidate.connection { connections.drop(connection, failure, telling: reason) }
    }

    private func remove(_ candidate: Candidate, failure: Failure?) {
        let (peer, rest) = (candidate.peer, candidates(with: candidate.peer.id).filter { $0 !== candidate })
        guard rest.count < candidates(with: peer.id).count else { return }
        candidates[peer.id] = rest.isEmpty ? nil : rest
        decisions.withdraw(candidate.lastCheck.take())
        candidate.cut?.alarm.retire()
        // A dial that has said `resume` must run its course: the peer may have switched to it already.
        for dial in candidate.cut?.dials ?? [] where dial.winner == nil { dialler.cancel(dial) }
        context.signal(.roster(candidate.gate.session))
        var failure = failure
        failure?.peer = peer
        if failure?.address == nil { failure?.address = candidate.connection?.address }
        context.operations.complete(candidate.acceptance, failure.map(Outcome.failed) ?? .joined(peer))
        if let offer = candidate.offer { offers.end(offer, failure: failure) }
    }
}
