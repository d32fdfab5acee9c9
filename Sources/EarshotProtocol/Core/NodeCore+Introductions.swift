// In a mesh, each member tells the others who its members are.
extension NodeCore {
    func learn(_ addresses: [Address], of link: Link) {
        link.toldAddresses = addresses
        link.introductionSerial = nextSerial()
        if link.isMesh { scheduleIntroductions(in: link.session) }
        considerMoving(link)
        let key = link.peer.id.key
        guard trustedKeys.contains(key) else { return }
        contacts.removeAll { $0.key == key }
        contacts.append(Contact(key: key, name: link.peer.name, addresses: link.addresses))
        signal(.contacts)
    }

    func scheduleIntroductions(in session: Session) {
        guard session.introduceAt == nil else { return }
        session.introduceAt = after((session.lastIntroducedAt.map { $0 + Timing.introductionBatch } ?? now) - now)
    }

    /// Tells each member what has changed since it was last told.
    func introduceMembers(of session: Session) {
        session.introduceAt = nil
        session.lastIntroducedAt = now
        let members = session.members.filter(\.isMesh)
        let latest = max(session.lastDepartureSerial, members.map(\.introductionSerial).max() ?? 0)
        for listener in members where listener.toldThroughSerial < latest {
            // News for a member that is not reading would pile up. It gets the latest when it reads again.
            guard listener.outbox.hasRoomToOpen else {
                session.introduceAt = after(Timing.redial)
                continue
            }
            if listener.toldThroughSerial < session.lastDepartureSerial {
                for gone in listener.introduced.filter({ session.member($0)?.isMesh != true }).sorted() {
                    listener.introduced.remove(gone)
                    post(.withdraw(gone), on: listener)
                }
            }
            for member in members where member.introductionSerial > listener.toldThroughSerial && member !== listener {
                listener.introduced.insert(member.peer.id)
                let introduction = Frame.Introduction(
                    node: member.peer, session: member.remoteSession, addresses: member.addresses)
                post(.introduce(introduction), on: listener)
            }
            listener.toldThroughSerial = latest
        }
    }

    func received(_ introduction: Frame.Introduction, from link: Link) {
        let (session, node) = (link.session, introduction.node)
        guard link.isMesh, node.id != me.id, node.id != link.peer.id, node.id.instance != .zero,
            link.vouchesFor.count < Limits.introductions || link.vouchesFor.contains(node.id)
        else { return }
        let introduce = { (prospect: inout Prospect) in prospect.introduced(introduction, by: link.peer) }
        var isNews = session.prospects.change(node.id, introduce)
        if isNews == nil, var prospect = prospect(for: node, in: session, invitesByItself: true) {
            isNews = introduce(&prospect)
            session.prospects[node.id] = prospect
        }
        if isNews != nil { link.vouchesFor.insert(node.id) }
        guard isNews == true, let planned = session.prospects[node.id]?.nextTry else { return }
        let nextTry = min(planned, firstTry(for: node.id, invitesByItself: true))
        session.prospects[node.id]?.nextTry = nextTry
        guard session.member(node.id) == nil else { return }
        wake(at: nextTry)
        for connection in connections.values where connection.greeting?.peer.id == node.id {
            if case .awaitingIntroduction(let request) = connection.phase { consider(request, on: connection) }
        }
    }

    func withdrawIntroduction(of node: NodeID, by link: Link) {
        link.vouchesFor.remove(node)
        link.session.prospects[node]?.lose(introducer: link.peer, keepUntil: nil)
        forgetIfGroundless(node, in: link.session)
    }

    func joinedGroup(_ link: Link) {
        let (session, peer) = (link.session, link.peer.id)
        session.shunned[peer] = nil
        session.declined[peer.key] = nil
        stopAsking(about: peer, in: session)
        session.prospects[peer]?.startAfresh(at: now)
        // Having been a member is consent enough to be reconnected.
        session.prospects[peer]?.consent = .given
        refreshNearby(in: session)
    }

    func leftGroup(_ link: Link, _ departure: Departure) {
        let (session, peer) = (link.session, link.peer)
        session.lastDepartureSerial = nextSerial()
        if link.isMesh { scheduleIntroductions(in: session) }
        // The word of a member that we threw out ends with it.
        let keepUntil = departure.isOurDoing ? nil : after(Timing.orphanedIntroduction)
        for node in session.prospects.keys {
            session.prospects[node]?.lose(introducer: peer, keepUntil: keepUntil)
            forgetIfGroundless(node, in: session)
        }
        switch departure.reason {
        case .left, .restarted: session.prospects[peer.id]?.dropIntroductions()
        case .removed, .notPaired, .protocolViolation: shun(peer.id, in: session)
        default: break
        }
        session.prospects[peer.id]?.startAfresh(at: after(Timing.redial))
        forgetIfGroundless(peer.id, in: session)
        refreshNearby(in: session)
        // A place is free, and someone may have been waiting for it.
        wake(at: now)
    }
}
