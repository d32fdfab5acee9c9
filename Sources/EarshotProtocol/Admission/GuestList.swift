/// What one session has settled about guests: which of its own may ask to join, and whose else it agrees to.
final class GuestList {
    enum Answer: Equatable {
        case pending(DecisionID)
        case yes, no
    }

    /// Our own guests, each with whether it has been here before.
    var expected: [NodeID: Bool] = [:]
    private(set) var departures: [NodeID: Departure] = [:]
    /// By host. One answer covers all guests of that run of the host.
    var answers: [NodeID: Answer] = [:]
    private let settings: SessionSettings

    init(_ settings: SessionSettings) { self.settings = settings }

    /// A guest can neither pair nor hold a key, and nobody can invite it before it is there.
    var policyForOwn: GuestPolicy {
        if let chosen = settings.guests { return chosen }
        switch settings.policy {
        case .anyone: return .admit
        case .asking: return .ask
        case .paired, .groupKey, .invited, .invitedOrIntroduced: return .refuse
        }
    }

    func policy(forGuestsOf host: NodeID) -> GuestPolicy {
        switch answers[host] {
        case .yes: return .admit
        case .no: return .refuse
        case .pending, nil:
            let isTrusting = [.invitedOrIntroduced, .asking(includingIntroduced: false)].contains(settings.policy)
            return settings.guests == nil && isTrusting ? .admit : policyForOwn
        }
    }

    func left(_ node: NodeID, _ departure: Departure) {
        if expected[node] != nil { departures[node] = departure }
    }

    func forget(_ guest: NodeID) { (expected[guest], departures[guest]) = (nil, nil) }
}
