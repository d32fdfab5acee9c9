/// Our invitations, from the dial to the peer's `accept`.
///
/// Its stages are `proving`, if the session has a group key, and then `inviting`, which `agreed` follows.
final class Inviting {
    private let context: Context
    private let connections: Connections
    private let dialler: Dialler
    private let channels: Channels
    private let offers: Offers
    private let joining: Joining
    private var presented: [ConnectionID: Offer] = [:]

    init(
        _ context: Context, connections: Connections, dialler: Dialler, channels: Channels, offers: Offers,
        joining: Joining
    ) {
        self.context = context
        self.connections = connections
        self.dialler = dialler
        self.channels = channels
        self.offers = offers
        self.joining = joining
    }

    func start(
        _ origin: Offer.Origin, from gate: Gate, to target: Target, expecting peer: NamedNode?, service: String,
        context bytes: [UInt8], timeout: Duration
    ) {
        // An invitation may wait minutes for a person, so nothing would show that it is stuck in a path.
        let segmentSize = bytes.count > Limits.smallestSegment ? Limits.smallestSegment : nil
        var target = target
        // A device that was only remembered is no member of anyone's, or it would have been introduced.
        let isRemembered = if case .automatic = origin { target.instance == nil } else { false }
        if let peer, peer.sharesProcess(with: context.me), peer.id != context.me.id {
            target.addresses = [Address(inProcess: peer.id)]
        } else if target.key != nil, !isRemembered, !channels.relays(in: gate.session).isEmpty {
            target.addresses.append(Address(.anyMember(of: gate.session)))
        }
        let dial = dialler.start(
            .invite, to: target, expecting: peer, service: service, timeout: timeout, segmentSize: segmentSize)
        let offer = Offer(from: gate, origin: origin, context: bytes, dial: dial)
        offers.add(offer)
        guard case .app(let operation) = origin else { return }
        context.operations.whenCancelled(operation) { [unowned self] in withdraw(offer, .cancelled) }
    }

    func withdraw(_ offer: Offer, _ cause: Failure.Cause) {
        offers.end(offer, failure: Failure(cause))
        guard let peer = offer.peer?.id else { return }
        for candidate in joining.candidates(with: peer) where candidate.offer === offer {
            joining.abandon(candidate, Failure(cause), telling: .withdrawn)
        }
        joining.advance(with: peer)
    }

    func present(_ offer: Offer, to peer: NodeID, on connection: Connection) {
        if offer.isByHand { offer.gate.pardon(peer) }
        presented[connection.id] = offer
        context.signal(.roster(offer.gate.session))
        guard let key = offer.gate.groupKey else { return sendInvite(offer, on: connection) }
        connection.enter(.proving)
        connection.send(.keyProof(context.crypto.groupProof(key: key, exporter: connection.exporter, byDialler: true)))
    }

    private func sendInvite(_ offer: Offer, on connection: Connection) {
        let settings = offer.gate.settings
        offer.link = context.crypto.randomID()
        let invite = Frame.Invite(
            session: offer.gate.session, link: offer.link, isMesh: settings.isMesh,
            isAutomatic: !offer.isByHand && offer.introducedTo == nil,
            timeoutMilliseconds: UInt32(clamping: (offer.dial.deadline - context.now).wholeMilliseconds),
            introducedTo: offer.introducedTo, purpose: settings.purpose, context: offer.context,
            room: offer.introducedTo.map { _ in offer.gate.room(in: context) })
        connection.enter(.inviting, for: nil)
        connection.send(.invite(invite))
    }

    func receive(_ frame: Frame, from greeting: Greeting, on connection: Connection) throws(Violation) {
        guard let offer = presented[connection.id] else { return }
        switch (connection.stage, frame, offer.gate.groupKey) {
        case (.proving, .keyProof(let proof), let key?):
            let expected = context.crypto.groupProof(key: key, exporter: connection.exporter, byDialler: false)
            guard context.crypto.secretsAreEqual(proof, expected) else {
                return connections.refuse(connection, .wrongKey)
            }
            sendInvite(offer, on: connection)
        case (.inviting, .accept(let session, let isMesh), _):
            presented[connection.id] = nil
            dialler.finish(offer.dial)
            let terms = Candidate.Terms(
                link: offer.link, remoteSession: session, isPeerMesh: isMesh, isByHand: offer.isByHand)
            joining.begin(
                Candidate(
                    for: offer.gate, greeting: greeting, terms: terms, on: connection, offer: offer, acceptance: nil))
        default: throw .outOfTurn
        }
    }

    func dropped(_ connection: Connection) { presented[connection.id] = nil }
}
