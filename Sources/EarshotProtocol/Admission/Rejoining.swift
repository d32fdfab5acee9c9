/// Mends a cut between our `ready` and the chooser's `join`.
///
/// The chooser may have made the link, and then it redials as for any interruption. So the candidate outlives its
/// connection until a `resume`, from either side, shows which it is. Its stage is `rejoining`, which `resuming` follows.
final class Rejoining {
    private let context: Context
    private let connections: Connections
    private let dialler: Dialler
    private let offers: Offers
    private let joining: Joining
    /// The dials that ask after a link. One may outlast its candidate.
    private var asking: [(dial: Dial, link: LinkID)] = []

    init(_ context: Context, connections: Connections, dialler: Dialler, offers: Offers, joining: Joining) {
        self.context = context
        self.connections = connections
        self.dialler = dialler
        self.offers = offers
        self.joining = joining
    }

    func keep(_ candidate: Candidate) {
        let alarm = Alarm(context.deadlines)
        let patience = candidate.gate.settings.gracePeriod
        candidate.connection = nil
        candidate.cut = .init(
            alarm: alarm, giveUpAt: alarm.after(max(patience, Timing.step)), nextTry: alarm.after(.zero))
        alarm.ring = { [unowned self] in tick(candidate) }
        joining.advance(with: candidate.peer.id)
    }

    private func tick(_ candidate: Candidate) {
        guard let cut = candidate.cut else { return }
        guard !cut.alarm.isDue(cut.giveUpAt) else {
            return joining.abandon(candidate, Failure(.timedOut), telling: nil)
        }
        // The app's call keeps to its timeout. The peer may be using the link already, so that is not given up with it.
        if let offer = candidate.offer, offer.isByHand, cut.alarm.isDue(offer.dial.deadline) {
            offers.end(offer, failure: Failure(.timedOut))
        }
        guard cut.alarm.isDue(cut.nextTry) else { return }
        let (greeting, peer, link) = (candidate.greeting, candidate.peer.id, candidate.terms.link)
        var dials = asking.filter { $0.link == link }.map(\.dial)
        if !dials.contains(where: \.wasAnswered) {
            let addresses = [greeting.listener] + context.discoveredAddresses(of: peer)
            let dial = dialler.start(
                .rejoin, to: Target(key: peer.key, instance: peer.instance, addresses: addresses),
                expecting: greeting.peer, service: greeting.service, timeout: Timing.step)
            asking.append((dial, link))
            dials.append(dial)
        }
        candidate.cut?.dials = dials
        candidate.cut?.nextTry = cut.alarm.after(Timing.redial)
    }

    func handle(_ event: Dialler.Event, of dial: Dial) {
        asking.removeAll { $0.dial.isOver && $0.dial !== dial }
        guard let index = asking.firstIndex(where: { $0.dial === dial }), case let link = asking[index].link else {
            return
        }
        switch event {
        case .answered(let connection, _):
            connection.enter(.rejoining)
            connection.send(.resume(link: link, received: 0))
        case .failed(let failure):
            asking.remove(at: index)
            // The peer has said that there is no such link, or its process has gone.
            guard [.peer(.unknownLink), .peer(.left), .transport(.refused)].contains(failure.cause) else { return }
            for candidate in joining.all where candidate.terms.link == link && candidate.cut != nil {
                joining.abandon(candidate, Failure(.connectionClosed), telling: nil)
            }
        case .portClosed: break
        }
    }

    /// If we were waiting for the peer's `join`, its `resume` stands for that.
    func peerResumes(_ link: LinkID, from peer: NodeID, on connection: Connection) throws(Violation) {
        if connection.stage == .rejoining {
            guard let index = asking.firstIndex(where: { $0.dial.winner === connection && $0.link == link }) else {
                throw Violation("a frame out of turn while resuming")
            }
            dialler.finish(asking.remove(at: index).dial)
        }
        for candidate in joining.candidates(with: peer) where candidate.terms.link == link {
            // As the chooser: the peer is about to give this one up, so a late `ready` must not make a link.
            guard candidate.hasSentReady else {
                joining.refuse(candidate, .withdrawn)
                continue
            }
            if let stale = candidate.connection.take() { connections.close(stale) }
            joining.join(candidate, addresses: [])
        }
        asking.removeAll { $0.dial.isOver }
        joining.advance(with: peer)
    }
}
