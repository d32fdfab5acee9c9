internal import Earshot

/// A peer that the app invites, and what the browser knows of where it is.
struct Invitee: Sendable {
    let label: PeerLabel
    let service: String
    let lastSeen: NearbyPeer?
    /// Whether the browser still runs, so that `lastSeen` is as good as a new search.
    let isWatched: Bool
    /// Whether the app invites it as its answer to `foundPeer`.
    let wasJustFound: Bool

    /// A peer ID may come from another browser, or outlast the peer's process, so this searches if it must.
    func invite(into run: Session, context: [UInt8], timeout: Duration) async throws {
        let deadline = ContinuousClock.now + timeout
        if let lastSeen {
            do {
                try await run.invite(lastSeen.exactDestination, context: context, timeout: timeout)
                return
            } catch let error as EarshotError where !isWatched && [.unreachable, .wrongIdentity].contains(error.code) {}
        }
        guard let nearby = try await search(for: run, until: deadline) else { throw MCError(.timedOut) }
        try await run.invite(nearby.exactDestination, context: context, timeout: max(.zero, deadline - .now))
    }

    private func search(for run: Session, until deadline: ContinuousClock.Instant) async throws -> NearbyPeer? {
        let browser = try run.node.browse(service: service)
        defer { browser.stop() }
        return await firstToEnd(
            {
                var sightings = Sightings(node: run.node)
                for await nearby in browser.peers {
                    let claims = nearby.filter { PeerLabel($0.peer) == label && $0 != lastSeen }
                    if let found = await sightings.settle(claims).first { return found }
                }
                return nil
            },
            {
                try? await Task.sleep(until: deadline)
                return nil
            },
            {
                // It ends with the session.
                for await _ in run.members {}
                return nil
            })
    }
}
