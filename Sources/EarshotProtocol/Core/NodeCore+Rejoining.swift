// A cut between our `ready` and the chooser's `join`. The chooser may have made the link, and then it redials as for any
// interruption. So the candidate outlives its socket until a `resume`, from either side, shows which it is.
extension NodeCore {
    /// Closes the socket of a connection that has failed at that moment, and keeps the rest. Says whether it is one.
    func cutIfPeerMayHaveJoined(_ connection: Connection) -> Bool {
        guard case .agreed(let candidate) = connection.phase, candidate.hasSentReady, !connection.isCut else {
            return false
        }
        cut(connection)
        connection.deadline = after(max(candidate.session.settings.gracePeriod, Timing.step))
        candidate.nextTry = after(.zero)
        return true
    }

    func askAfter(_ candidate: Candidate, of connection: Connection) {
        candidate.nextTry = after(Timing.redial)
        guard let greeting = connection.greeting, case let peer = greeting.peer.id,
            !attempts.values.contains(where: { $0.cutJoining == candidate.link && $0.wasAnswered })
        else { return }
        let addresses = [greeting.listener] + sightings.filter { $0.node.id == peer }.flatMap(\.addresses)
        start(
            .rejoin(candidate.link), to: Target(key: peer.key, instance: peer.instance, addresses: addresses),
            expecting: greeting.peer, service: greeting.service, timeout: Timing.step)
    }

    func stopAsking(after link: LinkID) {
        for attempt in attempts.values where attempt.cutJoining == link && attempt.winner == nil {
            finish(attempt, .failure(Failure(.cancelled)))
        }
    }

    /// Gives up if the peer has said that there is no such link, or its process has gone.
    func couldNotAsk(after link: LinkID, _ failure: Failure) {
        switch failure.cause {
        case .peer(.unknownLink), .peer(.left), .transport(.refused):
            for (candidate, _, connection) in candidates where candidate.link == link && connection.isCut {
                drop(connection, Failure(.transport(.broken("the connection was closed"))))
            }
        default:
            break
        }
    }

    func receive(_ frame: Frame, whileRejoining id: LinkID, with greeting: Greeting, on connection: Connection)
        throws(Violation)
    {
        switch frame {
        case .resume(id, _):
            guard let link = link(id, resumedBy: greeting.peer.id) else { return refuse(connection, .unknownLink) }
            connection.phase = .resuming(link)
            try receive(frame, whileResuming: link, over: connection)
        case .refuse(let reason, let text): drop(connection, Failure(.peer(reason), text: text))
        case .goodbye: drop(connection, Failure(.peer(.left)))
        default: throw Violation("a frame out of turn while resuming")
        }
    }

    /// The link that a peer says `resume` for. If we were waiting for its `join`, the `resume` stands for that.
    func link(_ id: LinkID, resumedBy peer: NodeID) -> Link? {
        if let link = links[id] { return link.peer.id == peer ? link : nil }
        for (candidate, greeting, connection) in candidates where candidate.link == id && greeting.peer.id == peer {
            guard candidate.hasSentReady else {
                // We are the chooser. The peer is about to give this one up, so a late `ready` must not make a link.
                refuse(connection, .withdrawn)
                continue
            }
            cut(connection)
            join(candidate, greeting, addresses: [], on: connection)
            stopAsking(after: id)
            advanceCandidates(with: peer)
            return links[id]
        }
        return nil
    }

    private func cut(_ connection: Connection) {
        if !exchange(&connection.isCut, with: true) { commands.append(.close(connection.id)) }
    }
}
