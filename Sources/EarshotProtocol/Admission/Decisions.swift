/// The decisions that wait for the app, oldest first.
final class Decisions {
    private let context: Context
    private var table = OrderedTable<DecisionID, Decision>()

    init(_ context: Context) { self.context = context }

    var all: [Decision] { table.values }
    subscript(id: DecisionID) -> Decision? { table[id] }

    func pose(
        _ kind: Decision.Kind, about peer: NamedNode, for gate: Gate?, service: String, invite: Frame.Invite? = nil,
        deadline: Instant
    ) -> DecisionID {
        let decision = Decision(
            id: DecisionID(serial: context.nextSerial()), kind: kind, peer: peer, session: gate?.session,
            service: service, purpose: invite?.purpose ?? gate?.settings.purpose ?? "", context: invite?.context ?? [],
            deadline: deadline)
        table[decision.id] = decision
        context.log(.debug, "asking the app", ["peer": peer, "about": "\(kind)"])
        context.signal(.decisions)
        return decision.id
    }

    func withdraw(_ id: DecisionID?) {
        guard let id, table[id] != nil else { return }
        table[id] = nil
        context.signal(.decisions)
    }
}
