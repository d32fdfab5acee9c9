// From acceptance to `joined`. This is where crossed invitations become one link.
//
// Of two nodes, the lower chooses. The other sends `ready` on one connection at a time and lists the links that it
// holds, so the chooser always knows which of its own links with that node are real and which are left over.
extension NodeCore {
    func isChooser(with peer: NodeID) -> Bool { me.id < peer }

    func agree(_ connection: Connection, session: Session, link: LinkID, remoteSession: SessionID, peerIsMesh: Bool) {
        guard let greeting = connection.greeting else { return }
        let candidate = Candidate(
            session: session, link: link, remoteSession: remoteSession, isMesh: peerIsMesh && session.settings.isMesh)
        let deadline = after(Timing.agreement)
        connection.phase = .agreed(candidate)
        connection.deadline = deadline
        connection.attempt?.deadline = nil
        signal(.roster(session.id))
        if session.settings.checksMembers {
            candidate.lastCheck = pose(
                .lastCheck, about: greeting.peer, for: session, service: greeting.service, deadline: deadline,
                on: connection)
        }
        advanceCandidates(with: greeting.peer.id)
    }

    func receive(
        _ frame: Frame, for candidate: Candidate, from greeting: Greeting, on connection: Connection
    ) throws(Violation) {
        switch frame {
        case .ready(let ready) where isChooser(with: greeting.peer.id) && candidate.peerReady == nil:
            candidate.peerReady = ready
        case .join(let addresses) where candidate.hasSentReady:
            join(candidate, greeting, addresses: addresses, on: connection)
        default:
            throw Violation("a frame out of turn before joining")
        }
        advanceCandidates(with: greeting.peer.id)
    }

    func abandon(_ candidate: Candidate, with peer: NodeID?) {
        withdraw(candidate.lastCheck)
        stopAsking(after: candidate.link)
        signal(.roster(candidate.session.id))
        if candidate.hasSentReady, let peer { advanceCandidates(with: peer) }
    }

    /// Another link got there first. If it joins the same two sessions, whoever waits has what it wanted.
    func settleDuplicate(_ candidate: Candidate, on connection: Connection, cause: Failure.Cause) {
        if let peer = connection.greeting?.peer, let member = candidate.session.member(peer.id),
            member.remoteSession == candidate.remoteSession
        {
            succeed(connection, .joined(member.peer))
        }
        drop(connection, Failure(cause), telling: cause == .local(.duplicate) ? .duplicate : nil)
    }

    var candidates: [(candidate: Candidate, greeting: Greeting, connection: Connection)] {
        connections.values.compactMap { connection in
            guard case .agreed(let candidate) = connection.phase, let greeting = connection.greeting else { return nil }
            return (candidate, greeting, connection)
        }
    }

    func advanceCandidates(with peer: NodeID) {
        // Each step may end other candidates, so look afresh after it.
        while true {
            let waiting = candidates.filter { $0.greeting.peer.id == peer }
            let checked = waiting.filter { $0.candidate.lastCheck == nil && $0.candidate.session.isOpen }
            if isChooser(with: peer) {
                guard let next = checked.first(where: { $0.candidate.peerReady != nil }),
                    let ready = next.candidate.peerReady
                else { return }
                choose(next.candidate, next.greeting, ready, on: next.connection)
            } else {
                guard let next = checked.first(where: { !$0.candidate.hasSentReady }) else { return }
                if let earlier = waiting.first(where: \.candidate.hasSentReady) {
                    // One that was cut may never get its answer, and must not hold up a peer that is here now.
                    guard earlier.connection.isCut else { return }
                    drop(earlier.connection, Failure(.transport(.broken("the connection was closed"))))
                } else {
                    sendReady(for: next.candidate, to: peer, on: next.connection)
                }
            }
        }
    }

    private func sendReady(for candidate: Candidate, to peer: NodeID, on connection: Connection) {
        if let reason = obstacle(toJoining: candidate, with: peer) { return refuse(connection, reason) }
        if let leaving = candidate.session.links[peer], !leaving.isMember { endAtOnce(leaving) }
        let held = links.values.filter { $0.peer.id == peer && $0.parent == nil }.map(\.id)
        guard held.count < Limits.linksWithOnePeer else { return refuse(connection, .busy) }
        candidate.hasSentReady = true
        let ready = Frame.Ready(existing: candidate.session.links[peer]?.id, held: held, addresses: ownAddresses)
        send(.ready(ready), on: connection)
    }

    private func choose(_ candidate: Candidate, _ greeting: Greeting, _ ready: Frame.Ready, on connection: Connection) {
        let peer = greeting.peer.id
        let inTheWay = [candidate.session.links[peer], ready.existing.flatMap { links[$0] }].compactMap(\.self)
        if inTheWay.contains(where: { $0.peer.id == peer && $0.isMember && ready.held.contains($0.id) }) {
            return settleDuplicate(candidate, on: connection, cause: .local(.duplicate))
        }
        if let reason = obstacle(toJoining: candidate, with: peer) { return refuse(connection, reason) }
        send(.join(addresses: ownAddresses), on: connection)
        join(candidate, greeting, addresses: ready.addresses, on: connection)
    }

    /// Once `ready` is sent we cannot refuse, so it holds a place.
    private func obstacle(toJoining candidate: Candidate, with peer: NodeID) -> Reason? {
        let session = candidate.session
        if session.barred.contains(peer.key) { return .removed }
        let others = candidates.map(\.candidate).filter { $0 !== candidate && $0.hasSentReady }
        if links[candidate.link] != nil || others.contains(where: { $0.link == candidate.link }) {
            return .protocolViolation
        }
        return obstacle(toAdmitting: peer, into: session, besides: others.count { $0.session === session })
    }

    func join(_ candidate: Candidate, _ greeting: Greeting, addresses: [Address], on connection: Connection) {
        let (session, peer) = (candidate.session, greeting.peer)
        let link = Link(candidate, greeting: greeting, weDialled: connection.isOutgoing, now: now)
        connection.phase = .linked(link, isReplayKnown: true)
        connection.deadline = nil
        if let leftOver = session.links[peer.id] {
            if leftOver.isMember { end(leftOver, .lost, isOurDoing: false) } else { endAtOnce(leftOver) }
        }
        (link.connection, link.segmentSize) = (connection, connection.segmentSize)
        prepareDatagrams(on: connection)
        links[link.id] = link
        session.links[peer.id] = link
        notify(session, .joined(peer), about: link)
        startHeartbeat()
        learn(addresses, of: link)
        joinedGroup(link)

        succeed(connection, .joined(peer))
        for attempt in attempts.values where attempt.offer?.session === session && attempt.peer?.id == peer.id {
            finish(attempt, .success(.joined(peer)))
        }
        acceptWaitingInvitations(from: peer.id, into: session)
    }
}
