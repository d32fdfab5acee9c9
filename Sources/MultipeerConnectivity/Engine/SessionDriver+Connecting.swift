internal import Earshot

// Invitations, custom discovery, and the order `connecting`, certificate, `connected`, `notConnected`.
extension SessionDriver {
    private static let directTimeout = Duration.seconds(30)

    private struct ConnectionData: Codable {
        var format = 1
        let from: UInt64
        let to: UInt64
        let link: String
    }

    func invite(_ invitee: Invitee, context: Data?, timeout: Duration) {
        let (isFirst, member) = (
            state.withLock { $0.invited.insert(invitee.label).inserted }, try? member(invitee.label)
        )
        let attempt = attempt(invitee.label) { run in
            guard invitee.lastSeen != nil || member == nil else { return }
            try await invitee.invite(into: run, context: context.map(Array.init) ?? [], timeout: timeout)
        }
        // An app that invites whomever it finds has only crossed that peer's own invitation, and has its answer.
        guard let member, !(isFirst && invitee.wasJustFound) else { return }
        onQueue { [self] in
            await attempt.value
            if members.contains(where: { $0 === member }), member.session.members.current.contains(member.peer) {
                tell(member.label, is: .connected)
            }
        }
    }

    func accept(_ invitation: Invitation) {
        attempt(PeerLabel(invitation.peer)) { run in
            defer { invitation.decline() }
            try await invitation.accept(into: run)
        }
    }

    func connectionData(for label: PeerLabel) throws -> Data {
        do {
            try hub.expectDirectInvitations()
            return try JSONEncoder().encode(
                ConnectionData(from: hub.label.number, to: label.number, link: hub.node.get().link.description))
        } catch {
            throw MCError.translating(error)
        }
    }

    /// Whoever calls second finds the other's invitation waiting. If they call at once, the invitations cross and join.
    func connect(to label: PeerLabel, with data: Data) {
        let task = attempt(label) { [hub] run in
            guard let given = try? JSONDecoder().decode(ConnectionData.self, from: data), given.from == label.number,
                given.to == hub.label.number, let link = PeerLink(given.link)
            else {
                throw MCError(
                    .invalidParameter,
                    "The connection data is not from \(label.name.escapedForDisplay), or not for this peer.")
            }
            let waiting = run.node.pendingInvitations.current.first {
                $0.service == run.service && $0.peer.id == link.id && PeerLabel($0.peer) == label
            }
            if let waiting, (try? await waiting.accept(into: run)) != nil { return }
            try await run.invite(link, timeout: Self.directTimeout)
        }
        state.withLock { $0.directAttempts.updateValue(task, forKey: label) }?.cancel()
    }

    func cancelConnecting(to label: PeerLabel) {
        state.withLock { $0.directAttempts.removeValue(forKey: label) }?.cancel()
    }

    /// A failure is `notConnected`, unless the delegate hears of that peer in another way, as when invitations cross.
    @discardableResult
    private func attempt(_ label: PeerLabel, _ work: @escaping @Sendable (Session) async throws -> Void) -> Task<
        Void, Never
    > {
        let run = Result { try self.run() }
        let (leaving, news) = (hub.departures(from: label), state.withLock { $0.lastNews[label] })
        return Task.detached { [self] in
            do {
                for departure in leaving { await departure.value }
                try await work(run.get())
            } catch {
                if [MCError.invalidParameter, .unavailable].contains(where: { $0 ~= MCError.translating(error) }) {
                    warnOnce(error.localizedDescription)
                }
                queue.async { [self] in
                    let isSettledElsewhere =
                        state.withLock { $0.lastNews[label] != news } || isConnectedOrArriving(label)
                    if !isSettledElsewhere, (try? run.get()).map(isCurrent) ?? true { tell(label, is: .notConnected) }
                }
            }
        }
    }

    /// Both sides have accepted. Crossed invitations get here twice, and the delegate is asked once.
    func check(_ peer: Peer, for run: Session) async -> Bool {
        let isMember = run.members.current.contains(peer)
        let verdict: Task<Bool, Never>? = state.withLock { state in
            guard state.run === run, PeerLabel(peer) != hub.label else { return nil }
            if isMember { return Task { true } }
            if let verdict = state.arriving[peer] { return verdict }
            state.arriving[peer] = onQueue { [self] in await askDelegate(about: peer, for: run) }
            return state.arriving[peer]
        }
        return await verdict?.value ?? false
    }

    private func askDelegate(about peer: Peer, for run: Session) async -> Bool {
        await catchUp(with: run)
        guard isCurrent(run) else { return false }
        let label = PeerLabel(peer)
        // Anyone can claim a member's ID, so even a restart waits until its old run is known to be gone.
        while let old = try? member(label), old.peer != peer {
            guard await old.turnsOutToBeGone() else {
                state.withLock { if $0.run === run { $0.arriving[peer] = nil } }
                return false
            }
            await catchUp(with: run)
            guard isCurrent(run) else { return false }
        }
        noteNews(of: label)
        if (try? member(label)) == nil { tell(label, is: .connecting) }
        onQueue { [self] in await watchArrival(of: peer, in: run) }

        let (answers, answer) = AsyncStream<Bool>.makeStream()
        let hasDelegate = tell { delegate, session in
            let certificate: [Any]? = [peer.certificate]
            delegate.session(session, didReceiveCertificate: certificate, fromPeer: MCPeerID(label)) {
                answer.yield($0)
            }
        }
        guard hasDelegate else {
            return state.withLock(\.owner).value.map { $0.securityIdentity == nil && !$0.requiresCertificateCallback }
                ?? false
        }
        return await answers.first { _ in true } ?? false
    }

    private func watchArrival(of peer: Peer, in run: Session) async {
        for await states in run.states where states[peer] != .connecting {
            if states[peer] == .connected || states[peer] == .interrupted { return }
            break
        }
        await catchUp(with: run)
        guard let verdict = state.withLock({ $0.run === run ? $0.arriving.removeValue(forKey: peer) : nil }) else {
            return
        }
        verdict.cancel()
        if !isConnectedOrArriving(PeerLabel(peer)) { tell(PeerLabel(peer), is: .notConnected) }
    }

    private func isConnectedOrArriving(_ label: PeerLabel) -> Bool {
        state.withLock { state in
            state.members.contains { $0.label == label } || state.arriving.keys.contains { PeerLabel($0) == label }
        }
    }

    /// Gives the member, unless the delegate is not to hear of it.
    func joined(_ peer: Peer, _ run: Session) -> Member? {
        // Two with one ID may pass their checks side by side. The first to join stays.
        guard (try? self.member(PeerLabel(peer))) == nil else {
            state.withLock { $0.arriving[peer] = nil }
            run.disconnect(peer)
            return nil
        }
        let member = Member(peer, in: run)
        let isNews = state.withLock { state in
            guard state.run === run else { return false }
            state.arriving[peer] = nil
            state.directAttempts[member.label] = nil
            state.members.append(member)
            return true
        }
        if isNews { tell(member.label, is: .connected) }
        return isNews ? member : nil
    }

    func left(_ peer: Peer) {
        let member = state.withLock { state in
            state.members.firstIndex { $0.peer == peer }.map { state.members.remove(at: $0) }
        }
        if let member { tell(member.label, is: .notConnected) }
    }

    private func noteNews(of label: PeerLabel) {
        state.withLock { state in
            // Forgetting costs at most one `notConnected` too many.
            if state.lastNews.count >= 4096 { state.lastNews = [:] }
            state.lastNews[label, default: 0] += 1
        }
    }
}
