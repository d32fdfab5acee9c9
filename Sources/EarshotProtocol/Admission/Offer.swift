/// An invitation of ours, from the app's call or the session's own choice until the peer has joined or never will.
final class Offer {
    enum Origin {
        case app(OperationID)
        /// The session dials by itself: a peer that it has found, or the session that an introduction has named.
        case automatic(NodeID, introducedTo: SessionID?)
    }

    let gate: Gate
    let origin: Origin
    let context: [UInt8]
    let dial: Dial
    /// The link that the latest `invite` has proposed.
    var link = LinkID.zero

    init(from gate: Gate, origin: Origin, context: [UInt8], dial: Dial) {
        self.gate = gate
        self.origin = origin
        self.context = context
        self.dial = dial
    }

    /// Whom we mean, and then whom the handshake has proved.
    var peer: NamedNode? { dial.peer }
    var key: KeyID? { dial.target.key ?? peer?.id.key }
    var isByHand: Bool { if case .app = origin { true } else { false } }
    var introducedTo: SessionID? { if case .automatic(_, let session) = origin { session } else { nil } }
}

/// The offers that are under way. It is the one place where an offer ends.
final class Offers {
    private let context: Context
    private let dialler: Dialler
    private let emit: (SessionID, Admission.Event) -> Void
    private var byDial: [Int: Offer] = [:]

    init(_ context: Context, dialler: Dialler, emit: @escaping (SessionID, Admission.Event) -> Void) {
        self.context = context
        self.dialler = dialler
        self.emit = emit
    }

    subscript(dial: Dial) -> Offer? { byDial[dial.id] }

    func add(_ offer: Offer) {
        byDial[offer.dial.id] = offer
        offer.gate.offers.append(offer)
        context.signal(.roster(offer.gate.session))
    }

    /// With no failure, the peer has joined.
    func end(_ offer: Offer, failure: Failure?) {
        guard byDial.removeValue(forKey: offer.dial.id) != nil else { return }
        let session = offer.gate.session
        offer.gate.offers.removeAll { $0 === offer }
        dialler.cancel(offer.dial)
        context.signal(.roster(session))
        var failure = failure
        if failure?.cause != .reachedSelf, let peer = offer.peer { failure?.peer = peer }
        switch offer.origin {
        case .automatic(let node, let introducedTo):
            emit(session, .tried(node, introducedTo: introducedTo, failure))
        case .app(let operation):
            if let failure {
                context.log(
                    .info, "invitation failed", ["peer": failure.peer, "address": failure.address, "why": failure])
            }
            context.operations.complete(
                operation, failure.map(Outcome.failed) ?? offer.peer.map(Outcome.joined) ?? .done)
            if failure != nil, let peer = offer.peer { emit(session, .mayInvite(peer.id, after: .zero)) }
        }
        emit(session, .dialFreed)
    }
}
