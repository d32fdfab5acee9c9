/// How far a connection has got. The stage says which part takes its frames, and that part keeps the stage's data.
///
/// Only `linked` takes sequenced frames, so nothing that comes before consent has a place for a payload.
enum Stage: CaseIterable {
    /// The carrier is connecting, and running TLS.
    case securing
    /// The peer's key is proved, and we wait for its `hello`.
    case greeting
    /// We listen, and the dialler has not said what it wants.
    case awaitingRequest
    /// We listen, and the dialler has proved a group key. Only an invitation may follow.
    case awaitingInvitation
    /// We have proved a group key, and wait for the listener's proof.
    case proving
    /// We have invited, and wait for the answer.
    case inviting
    /// The dialler claims to be introduced, and we wait for a member to say so.
    case awaitingIntroduction
    /// The app is deciding on the dialler's invitation.
    case deciding
    /// Both sides have accepted. The app's last check and the `ready` are still to come.
    case agreed
    /// We have said `ready`, and wait for the chooser's `join`.
    case awaitingJoin
    /// We ask whether the peer made the link whose `join` never came.
    case rejoining
    /// A link is being resumed, and this connection has no number yet.
    case resuming
    /// It carries a link.
    case linked
    /// We measure round trips.
    case probing
    /// The dialler measures round trips.
    case answeringPings
    /// We have asked a radio's listener what it advertises.
    case awaitingDescription
    /// Two people are to compare digits.
    case pairing
    /// A last frame gets a moment to arrive. Nothing is read any more.
    case closing

    /// The stages that may follow, besides `closing`.
    var successors: [Stage] {
        switch self {
        case .securing: [.greeting]
        case .greeting:
            [.awaitingRequest, .proving, .inviting, .resuming, .rejoining, .probing, .pairing, .awaitingDescription]
        case .awaitingRequest:
            [.awaitingInvitation, .awaitingIntroduction, .deciding, .agreed, .resuming, .answeringPings, .pairing]
        case .awaitingInvitation: [.awaitingIntroduction, .deciding, .agreed]
        case .proving: [.inviting]
        case .inviting, .deciding: [.agreed]
        case .awaitingIntroduction: [.deciding, .agreed]
        case .agreed: [.awaitingJoin, .linked]
        case .awaitingJoin, .resuming: [.linked]
        case .rejoining: [.resuming]
        case .linked, .probing, .answeringPings, .awaitingDescription, .pairing, .closing: []
        }
    }

    /// What it means when the time runs out in this stage, and what the peer is then told.
    var expiry: (cause: Failure.Cause, told: Reason?) {
        switch self {
        case .securing, .greeting, .awaitingJoin: (.silence, nil)
        case .awaitingIntroduction: (.local(.notIntroduced), .notIntroduced)
        case .deciding, .pairing: (.local(.noAnswer), .noAnswer)
        default: (.timedOut, .withdrawn)
        }
    }
}

extension Failure.Cause {
    static let silence = Failure.Cause.transport(.unreachable("it does not answer"))
    static let connectionClosed = Failure.Cause.transport(.broken("the connection was closed"))
}
