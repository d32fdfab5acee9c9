// From an invitation to its acceptance: proofs of a group key, finding the session, and applying its policy.
extension NodeCore {
    // MARK: Inviting

    /// Naming a peer is consent to it, whatever the policy. A group key is proved all the same.
    package func invite(
        _ target: Target, expecting peer: NamedNode?, to id: SessionID, service: String?, context: [UInt8],
        timeout: Duration
    ) -> OperationID {
        guard let session = sessions[id], session.isOpen else { return operation(thatFailed: .closed) }
        if let peer, let member = session.member(peer.id), member.interruption == nil {
            return operation(thatEndedWith: .joined(member.peer))
        }
        if let reason = obstacle(toAdmitting: peer?.id, into: session) {
            return operation(thatFailed: .local(reason), peer: peer)
        }
        if let key = target.key { session.barred.remove(key) }
        let operation = newOperation()
        start(
            .invite(Offer(session: session, context: context)), to: target, expecting: peer,
            service: service ?? session.settings.service, timeout: timeout, operation: operation)
        return operation
    }

    func present(_ offer: Offer, on connection: Connection) {
        guard let peer = connection.greeting?.peer else { return }
        let session = offer.session
        if offer.prospect == nil {
            session.barred.remove(peer.id.key)
            session.shunned[peer.id] = nil
        }
        signal(.roster(session.id))
        if let key = session.groupKey {
            connection.phase = .proving(offer, key: key)
            send(.keyProof(crypto.groupProof(key: key, exporter: connection.exporter, byDialler: true)), on: connection)
        } else {
            sendInvite(offer, on: connection)
        }
        // Their invitation may be waiting for the very consent that the app has now given.
        acceptWaitingInvitations(from: peer.id, into: session)
    }

    func checkListenersProof(_ proof: [UInt8], key: [UInt8], for offer: Offer, on connection: Connection) {
        let expected = crypto.groupProof(key: key, exporter: connection.exporter, byDialler: false)
        guard crypto.secretsAreEqual(proof, expected) else { return refuse(connection, .wrongKey) }
        sendInvite(offer, on: connection)
    }

    private func sendInvite(_ offer: Offer, on connection: Connection) {
        let timeLeft = (connection.attempt?.deadline ?? now) - now
        let invite = Frame.Invite(
            session: offer.session.id, link: crypto.randomID(), isMesh: offer.session.settings.isMesh,
            isAutomatic: offer.prospect != nil && offer.introducedTo == nil,
            timeoutMilliseconds: UInt32(clamping: timeLeft.wholeMilliseconds), introducedTo: offer.introducedTo,
            purpose: offer.session.settings.purpose, context: offer.context)
        connection.phase = .inviting(offer, invite.link)
        connection.deadline = nil
        send(.invite(invite), on: connection)
    }

    // MARK: Being invited

    func checkDiallersProof(_ proof: [UInt8], on connection: Connection) {
        let exporter = connection.exporter
        let match = sessions.values.filter(\.isOpen).compactMap(\.groupKey).first {
            crypto.secretsAreEqual(proof, crypto.groupProof(key: $0, exporter: exporter, byDialler: true))
        }
        guard let key = match else { return refuse(connection, .wrongKey) }
        connection.phase = .awaitingRequest(provenKey: key)
        send(.keyProof(crypto.groupProof(key: key, exporter: exporter, byDialler: false)), on: connection)
    }

    func received(_ invite: Frame.Invite, provenKey: [UInt8]?, on connection: Connection) {
        let timeout = min(Duration.milliseconds(invite.timeoutMilliseconds), Timing.longestInvitation)
        consider(Request(invite: invite, provenKey: provenKey, deadline: now + timeout), on: connection)
    }

    func consider(_ request: Request, on connection: Connection) {
        guard let greeting = connection.greeting else { return }
        let (invite, peer) = (request.invite, greeting.peer)
        if invite.isAutomatic, advertised[greeting.service] == nil {
            return refuse(connection, .notListening)
        }
        let addressed = sessions.values.filter { $0.isOpen && isAddressed($0, by: invite, from: greeting) }
        let fitting = addressed.filter { $0.groupKey == request.provenKey }
        guard let session = fitting.first(where: { isInviting(peer.id, into: $0) }) ?? fitting.first else {
            if invite.introducedTo == nil, handledServices.contains(greeting.service) {
                return ask(.invitation, about: request, for: nil, on: connection)
            }
            let reason: Reason = addressed.isEmpty ? .notListening : request.provenKey == nil ? .keyRequired : .wrongKey
            return refuse(connection, reason)
        }
        if session.barred.contains(peer.id.key) { return refuse(connection, .removed) }
        if let reason = obstacle(toAdmitting: peer.id, into: session) { return refuse(connection, reason) }
        if session.member(peer.id) != nil || isInviting(peer.id, into: session)
            || isPaired(peer.id.key, for: session)
        {
            return accept(request, into: session, on: connection)
        }
        applyPolicy(of: session, to: request, from: peer, on: connection)
    }

    private func isAddressed(_ session: Session, by invite: Frame.Invite, from greeting: Greeting) -> Bool {
        guard session.settings.purpose == invite.purpose else { return false }
        if let named = invite.introducedTo { return session.id == named && session.settings.isMesh }
        let takesOnlyInvited = [.invited, .invitedOrIntroduced].contains(session.settings.policy)
        if takesOnlyInvited, !isInviting(greeting.peer.id, into: session) { return false }
        return greeting.service == session.settings.service || greeting.service == session.nearby?.service
    }

    private func applyPolicy(of session: Session, to request: Request, from peer: NamedNode, on connection: Connection)
    {
        switch session.settings.policy {
        case .anyone, .groupKey:
            accept(request, into: session, on: connection)
        case .paired:
            refuse(connection, .notPaired)
        case .asking where request.invite.introducedTo == nil:
            if request.invite.isAutomatic, session.shunned[peer.id] == .declined {
                return refuse(connection, .declined)
            }
            ask(.invitation, about: request, for: session, on: connection)
        case .asking, .invited, .invitedOrIntroduced:
            // Only a member's own word counts as an introduction, never the newcomer's claim.
            guard let prospect = session.prospects[peer.id], let introducer = prospect.introducer else {
                connection.phase = .awaitingIntroduction(request)
                connection.deadline = after(Timing.introduction)
                return
            }
            if session.shunned[peer.id] == .declined { return refuse(connection, .declined) }
            if prospect.hasConsent || session.trustsIntroduction(of: peer.id.key) {
                accept(request, into: session, on: connection)
            } else if session.settings.policy == .invited {
                refuse(connection, .declined, text: "it admits only those whom it invites")
            } else if !awaitAnswer(about: prospect, to: request, on: connection) {
                ask(.introduction(by: introducer), about: request, for: session, on: connection)
            }
        }
    }

    func accept(_ request: Request, into session: Session, on connection: Connection) {
        let invite = request.invite
        send(.accept(session: session.id, isMesh: session.settings.isMesh), on: connection)
        agree(connection, session: session, link: invite.link, remoteSession: invite.session, peerIsMesh: invite.isMesh)
    }

    func isTrusted(_ key: KeyID) -> Bool { key == me.id.key || trustedKeys.contains(key) }

    func isPaired(_ key: KeyID, for session: Session) -> Bool { session.settings.admitsPaired && isTrusted(key) }

    /// Inviting one process is no consent to another with the same key, once we know which one we mean.
    private func isInviting(_ node: NodeID, into session: Session) -> Bool {
        attempts.values.contains { $0.offer?.session === session && $0.key == node.key && $0.peer?.id ?? node == node }
    }

    /// Why the session has no room, if it has none. A peer that it holds already takes no more.
    func obstacle(toAdmitting peer: NodeID?, into session: Session, besides promised: Int = 0) -> Reason? {
        let limit = session.settings.memberLimit
        if !session.mailbox.hasRoomForMember(limit: limit) || session.mailbox.largeBytes > Limits.message {
            session.mailbox.dropWhatIsOver()
            grantReservations()
        }
        guard session.mailbox.hasRoomForMember(limit: limit) else {
            if !exchange(&session.hasToldOfUnread, with: true) { signal(.unread) }
            return .busy
        }
        if let peer, session.member(peer) != nil { return nil }
        return session.members.count + promised >= limit ? .full : nil
    }
}
