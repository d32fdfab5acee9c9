// Carrying a link on over a new connection, and telling a peer that restarted from one that is out of reach.
//
// Both sides say `resume`. Then the chooser numbers the connection and both say `attach`. A higher number always wins,
// so redials that cross end on the same connection.
extension NodeCore {
    /// Everything that discovery sees. An interrupted member may be among it, at a new address.
    package func setSightings(_ newSightings: [Sighting]) {
        let old = exchange(&sightings, with: newSightings)
        for link in links.values where link.interruption != nil || link.isOnRadio {
            let key = link.peer.id.key
            if newSightings.contains(where: { $0.node.id.key == key && !old.contains($0) }) {
                link.interruption?.nextRedial = after(.zero)
                considerMoving(link)
            }
        }
    }

    func redial(_ link: Link) {
        link.interruption?.nextRedial = after(Timing.redial)
        let peer = link.peer.id
        let seen = sightings.filter { $0.node.id.key == peer.key }
        if !isRedialPromising(link) {
            // A radio is slow to connect, and a second call would only wait for the first.
            let isRadioBusy = attempts.values.contains {
                $0.link === link && $0.target.addresses.contains(where: \.isRadio)
            }
            dial(link, at: addressesToRedial(link).filter { !isRadioBusy || !$0.isRadio })
        }
        // The hello of another run of the same identity tells whether it is this one's successor.
        for other in seen where other.node.id != peer && link.parent == nil {
            guard let checked = link.interruption?.checkedInstances, checked.count < Limits.addressesTold,
                !checked.contains(other.node.id.instance)
            else { continue }
            link.interruption?.checkedInstances.append(other.node.id.instance)
            dial(link, at: other.addresses)
        }
    }

    func isRedialPromising(_ link: Link) -> Bool {
        attempts.values.contains { $0.link === link && $0.wasAnswered && now - $0.startedAt < Timing.redialPatience }
    }

    func addressesToRedial(_ link: Link) -> [Address] {
        let known = link.addresses
        return known.prefix(1) + sightings.filter { $0.node.id == link.peer.id }.flatMap(\.addresses)
            + [link.listenerBesideSuccessor].compactMap(\.self) + known.dropFirst()
    }

    func dial(_ link: Link, at addresses: [Address]) {
        let target = Target(key: link.peer.id.key, instance: link.peer.id.instance, addresses: addresses)
        start(.resume(link), to: target, expecting: link.peer, service: link.service, timeout: Timing.step)
    }

    func askToResume(_ link: Link, on connection: Connection) {
        connection.phase = .resuming(link)
        send(.resume(link: link.id, received: link.inbox.received), on: connection)
    }

    func askedToResume(_ id: LinkID, received: UInt64, by greeting: Greeting, on connection: Connection)
        throws(Violation)
    {
        guard let link = link(id, resumedBy: greeting.peer.id) else {
            guard let ended = endedLinks[id], ended.peer == greeting.peer.id, ended.until > now else {
                return refuse(connection, .unknownLink)
            }
            return close(connection, after: ended.goodbye)
        }
        askToResume(link, on: connection)
        try receive(.resume(link: id, received: received), whileResuming: link, over: connection)
    }

    func receive(_ frame: Frame, whileResuming link: Link, over connection: Connection) throws(Violation) {
        let weNumber = isChooser(with: link.peer.id)
        switch frame {
        case .resume(link.id, let received):
            try link.outbox.acknowledge(received: received)
            if weNumber { attach(connection, to: link, number: link.connectionNumber + 1) }
        case .attach(let number, let position) where !weNumber:
            guard number > link.connectionNumber else { return drop(connection, Failure(.cancelled)) }
            try link.inbox.replay(from: position)
            attach(connection, to: link, number: number)
        case .goodbye(let reason, let text, let taken):
            try receivedGoodbye(reason, text: text, taken: taken, on: link)
        // A new bulk link's first connection may outrun the frame that makes it.
        case .refuse(.unknownLink, _) where link.parent == nil || link.connectionNumber > 0:
            end(link, .lost, isOurDoing: false)
        case .refuse(let reason, let text):
            drop(connection, Failure(.peer(reason), text: text))
        default:
            throw Violation("a frame out of turn while resuming")
        }
    }

    private func attach(_ connection: Connection, to link: Link, number: UInt64) {
        if let old = link.connection { close(old) }
        link.connection = connection
        (link.connectionNumber, link.attachedAt) = (number, now)
        link.segmentSize = connection.segmentSize ?? link.segmentSize
        if link.parent == nil { prepareDatagrams(on: connection) }
        link.farewell?.isSent = false
        connection.phase = .linked(link, isReplayKnown: !isChooser(with: link.peer.id))
        connection.deadline = nil
        send(.attach(number: number, position: link.outbox.rewind()), on: connection)
        send(link.inbox.tell(), on: connection)
        link.acknowledgeAt = nil
        succeed(connection, .done)
        if let listener = connection.greeting?.listener, listener != link.listener, link.parent == nil {
            link.listener = listener
            learn(link.toldAddresses, of: link)
            signal(.roster(link.session.id))
        }
        considerMoving(link)
        serveWaiters(on: link)
    }

    /// Two processes may share a key, so another instance alone proves nothing. It takes a newer one, and the old
    /// one's port closed or taken over.
    func noticeSuccessor(_ greeting: Greeting, uptimeMilliseconds: UInt64) {
        for link in links.values where link.peer.id.key == greeting.peer.id.key && link.peer.id != greeting.peer.id {
            guard link.parent == nil, uptimeMilliseconds <= (now - link.lastHeard + Timing.redial).wholeMilliseconds
            else { continue }
            link.successor = greeting
            link.interruption?.nextRedial = after(.zero)
            endIfSucceeded(link)
        }
    }

    /// A redial was refused at this address.
    func foundClosed(_ address: Address, of link: Link) {
        guard let interruption = link.interruption, address == link.listener || address == link.listenerBesideSuccessor
        else { return }
        link.interruption?.isPortClosed = true
        if let shorter = link.session.settings.closedPortGracePeriod, !interruption.isPaused, link.parent == nil {
            link.interruption?.graceEnds = min(interruption.graceEnds, after(shorter))
        }
        endIfSucceeded(link)
    }

    func endIfSucceeded(_ link: Link) {
        guard let interruption = link.interruption, let successor = link.successor, !interruption.isPaused,
            interruption.isPortClosed || [link.listener, link.listenerBesideSuccessor].contains(successor.listener)
        else { return }
        end(link, .restarted, isOurDoing: false)
    }
}
