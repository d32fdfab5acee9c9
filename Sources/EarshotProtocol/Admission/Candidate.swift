/// An accepted invitation that is not a link yet.
final class Candidate {
    /// What both sides have agreed on.
    struct Terms {
        let link: LinkID
        let remoteSession: SessionID
        let isPeerMesh: Bool
        let isByHand: Bool
    }

    /// Its connection has failed after our `ready`, so the peer may have made the link.
    struct Cut {
        let alarm: Alarm
        let giveUpAt: Instant
        var nextTry: Instant
        var dials: [Dial] = []
    }

    let gate: Gate
    let greeting: Greeting
    let terms: Terms
    let weDialled: Bool
    /// Who waits for it: our invitation, or the app's acceptance of the peer's.
    let offer: Offer?
    let acceptance: OperationID?
    /// Nil once it is cut.
    var connection: Connection?
    var cut: Cut?
    var lastCheck: DecisionID?
    var hasSentReady = false
    var peerReady: Frame.Ready?

    init(
        for gate: Gate, greeting: Greeting, terms: Terms, on connection: Connection, offer: Offer?,
        acceptance: OperationID?
    ) {
        self.gate = gate
        self.greeting = greeting
        self.terms = terms
        self.connection = connection
        self.offer = offer
        self.acceptance = acceptance
        weDialled = connection.isOutgoing
    }

    var peer: NamedNode { greeting.peer }
}
