// Dialling by ourselves: peers that were introduced, and those that `joinNearby` finds.
extension NodeCore {
    /// Whom the session is to invite by itself. A nil service stops that.
    package func setNearby(_ sightings: [Sighting], service: String?, in id: SessionID) {
        guard let session = sessions[id], session.isOpen else { return }
        session.nearby = service.map { ($0, sightings) }
        refreshNearby(in: session)
    }

    /// Replaces the paired devices. A session that admits them lets go of members that were forgotten.
    package func setTrusted(_ devices: [Contact]) {
        let before = exchange(&trustedKeys, with: Set(devices.map(\.key)))
        trusted = devices
        for session in sessions.values where session.isOpen {
            for node in session.shunned.keys where trustedKeys.contains(node.key) && !before.contains(node.key) {
                session.shunned[node] = nil
                session.prospects[node]?.consent = .unasked
            }
            for key in before.filter({ !isTrusted($0) }).sorted() {
                for node in session.prospects.keys where node.key == key && session.prospects[node]?.hasConsent == true
                {
                    session.prospects[node]?.consent = .unasked
                }
                if session.settings.admitsPaired { forget(expel(key, from: session, .notPaired, text: "")) }
            }
            refreshNearby(in: session)
        }
        wake(at: now)
    }

    func refreshNearby(in session: Session) {
        var found = session.nearby?.sightings ?? []
        if session.nearby != nil, !trusted.isEmpty {
            // Where multicast is blocked, a paired device may still be where it was last.
            let present = Set(sightings.map(\.node.id.key) + session.links.keys.map(\.key))
            for device in trusted where !present.contains(device.key) && !device.addresses.isEmpty {
                let node = NamedNode(id: NodeID(key: device.key, instance: .zero), name: device.name)
                found.append(Sighting(node: node, addresses: device.addresses, invitesByItself: true))
            }
        }
        let current = Set(found.map(\.node.id))
        for node in session.prospects.keys where !current.contains(node) {
            session.prospects[node]?.nearbyAddresses = nil
            forgetIfGroundless(node, in: session)
        }
        for sighting in found where sighting.node.id != me.id {
            guard var prospect = prospect(for: sighting.node, in: session, invitesByItself: sighting.invitesByItself),
                prospect.nearbyAddresses != sighting.addresses
            else { continue }
            prospect.nearbyAddresses = sighting.addresses
            let soonest = firstTry(for: sighting.node.id, invitesByItself: sighting.invitesByItself)
            prospect.nextTry = min(prospect.nextTry, soonest)
            session.prospects[sighting.node.id] = prospect
            wake(at: prospect.nextTry)
        }
    }

    /// The known prospect, or a new one if there is room.
    func prospect(for node: NamedNode, in session: Session, invitesByItself: Bool) -> Prospect? {
        if let known = session.prospects[node.id] { return known }
        guard session.prospects.count < Limits.prospects else { return nil }
        var prospect = Prospect(node: node, nextTry: firstTry(for: node.id, invitesByItself: invitesByItself))
        if session.member(node.id) != nil { prospect.consent = .given }
        return prospect
    }

    /// A remembered address waits too, to give discovery its chance.
    func firstTry(for node: NodeID, invitesByItself: Bool) -> Instant {
        let waits = node.instance == .zero || (invitesByItself && !isChooser(with: node))
        return waits ? now + Timing.secondInviter : now
    }

    func forgetIfGroundless(_ node: NodeID, in session: Session) {
        guard let prospect = session.prospects[node], !prospect.hasGrounds else { return }
        stopAsking(about: node, in: session)
        session.prospects[node] = nil
        if prospect.isUnreachable { signal(.roster(session.id)) }
    }

    func shun(_ node: NodeID, in session: Session, as shun: Session.Shun = .leftAlone) {
        stopAsking(about: node, in: session, telling: .noAnswer)
        session.shunned[node] = shun
        session.shunned.dropOldest(keeping: Limits.prospects)
    }

    /// The reason is for the peer, if it has dialled meanwhile and waits for the same answer.
    func stopAsking(about node: NodeID, in session: Session, telling reason: Reason = .notIntroduced) {
        guard case .asking(let question) = session.prospects[node]?.consent else { return }
        let waiting = questions[question]?.connection.flatMap { connections[$0] }
        withdraw(question)
        session.prospects[node]?.consent = .unasked
        session.prospects[node]?.nextTry = after(Timing.redial)
        if let waiting { refuse(waiting, reason) }
    }

    func consent(toDialling node: NodeID, in id: SessionID?) {
        id.flatMap { sessions[$0] }?.prospects[node]?.consent = .given
        wake(at: now)
    }

    func tickGroup(_ session: Session) {
        if isDue(session.introduceAt) { introduceMembers(of: session) }
        guard !isSuspended, session.prospects.count > 0 else { return }
        var dialling = attempts.values.count { $0.offer?.session === session && $0.winner == nil }
        for node in session.prospects.values.filter({ isDue($0.orphaned?.until) }).map(\.node.id) {
            session.prospects[node]?.dropIntroductions()
            forgetIfGroundless(node, in: session)
        }
        for node in session.prospects.keys where session.links[node] == nil {
            guard let prospect = session.prospects[node], wouldDial(prospect, in: session) else { continue }
            if case .asking(let question) = prospect.consent {
                if isDue(questions[question]?.question.deadline) { shun(node, in: session) }
            } else if isDue(prospect.nextTry) {
                if dialling >= Limits.automaticDials {
                    wake(at: now + Timing.stagger)
                } else if approach(prospect, in: session) {
                    dialling += 1
                }
            }
        }
    }

    private func wouldDial(_ prospect: Prospect, in session: Session) -> Bool {
        let node = prospect.node.id
        guard !prospect.isDialling, session.shunned[node] == nil, !session.barred.contains(node.key) else {
            return false
        }
        switch session.settings.policy {
        case .paired: return isTrusted(node.key)
        case .invited: return prospect.hasConsent
        case .invitedOrIntroduced: return prospect.introducer != nil || prospect.hasConsent
        case .anyone, .groupKey, .asking: return true
        }
    }

    /// Asks the app if the policy wants that, or else dials. Says whether it dialled.
    private func approach(_ prospect: Prospect, in session: Session) -> Bool {
        let node = prospect.node
        guard !isBeingAdmitted(node.id, into: session) else {
            session.prospects[node.id]?.nextTry = after(Timing.redial)
            return false
        }
        if let reason = obstacle(toAdmitting: node.id, into: session) {
            session.prospects[node.id]?.nextTry = after(Timing.longestBackOff)
            report(Failure(.local(reason), peer: node), about: node.id, in: session)
            return false
        }
        let service = session.nearby?.service ?? session.settings.service
        if case .asking = session.settings.policy, !prospect.hasConsent, !isPaired(node.id.key, for: session),
            prospect.introducer == nil || !session.trustsIntroduction(of: node.id.key)
        {
            // Nobody is asked about a device that may not be there at all.
            guard !prospect.isOnlyRemembered, questions.count < Limits.questions / 2 else {
                session.prospects[node.id]?.nextTry = after(Timing.longestRememberedBackOff)
                return false
            }
            let kind = prospect.introducer.map(Question.Kind.introduction) ?? .nearby
            let deadline = after(Timing.automaticInvitation)
            let question = pose(kind, about: node, for: session, service: service, deadline: deadline)
            session.prospects[node.id]?.consent = .asking(question)
            return false
        }
        session.prospects[node.id]?.beginDialling(now: now)
        let offer = Offer(session: session, prospect: node.id, introducedTo: prospect.introduction?.session)
        start(
            .invite(offer), to: prospect.target, expecting: prospect.isOnlyRemembered ? nil : node, service: service,
            timeout: Timing.automaticInvitation)
        return true
    }

    private func isBeingAdmitted(_ node: NodeID, into session: Session) -> Bool {
        candidates.contains { $0.greeting.peer.id == node && $0.candidate.session === session }
            || questions.values.contains { $0.question.peer.id == node && $0.question.session == session.id }
            || attempts.values.contains { $0.peer?.id == node && $0.offer?.session === session }
    }

    func triedByItself(_ node: NodeID, with offer: Offer, _ result: Result<Outcome, Failure>) {
        let session = offer.session
        session.prospects[node]?.isDialling = false
        wake(at: now)
        guard case .failure(var failure) = result, session.member(node) == nil else { return }
        session.prospects[node]?.backOff(now: now)
        switch failure.cause {
        case .peer(.notListening):
            // The session that we were introduced to has ended.
            session.prospects[node]?.dropIntroductions(to: offer.introducedTo)
            return forgetIfGroundless(node, in: session)
        case .peer(let reason) where Self.finalRefusals.contains(reason),
            .local(let reason) where Self.finalRefusals.contains(reason):
            shun(node, in: session)
        // Another version is told before any key is proved, so it may be an impostor's word.
        case .transport(.incompatible), .peer(.full), .peer(.busy), .local(.full), .local(.busy):
            break
        case .peer(.other):
            // A later version may have reasons that this one does not know.
            break
        case .transport, .wrongIdentity, .reachedSelf, .timedOut:
            failure.cause = Prospect.unreachable
        default:
            return
        }
        report(failure, about: node, in: session)
    }

    private static let finalRefusals: [Reason] = [
        .declined, .noAnswer, .notPaired, .keyRequired, .wrongKey, .removed, .protocolViolation,
    ]

    private func report(_ failure: Failure, about node: NodeID, in session: Session) {
        guard session.mailbox.hasRoomForNotices, session.prospects[node]?.shouldReport(failure.cause, now: now) == true,
            let peer = session.prospects[node]?.node
        else { return }
        notify(session, .couldNotJoin(failure.peer ?? peer, failure), about: nil)
    }
}
