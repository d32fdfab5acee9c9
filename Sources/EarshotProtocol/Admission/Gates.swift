/// The gates of the sessions that are open, oldest first.
final class Gates {
    private let emit: (SessionID, Admission.Event) -> Void
    private var table = OrderedTable<SessionID, Gate>()

    init(emit: @escaping (SessionID, Admission.Event) -> Void) { self.emit = emit }

    var all: [Gate] { table.values }

    subscript(session: SessionID) -> Gate? {
        get { table[session] }
        set { table[session] = newValue }
    }

    /// Gives the decision that was open. The peer may be asked about again a little later.
    func stopAsking(about node: NodeID, at gate: Gate) -> DecisionID? {
        guard let decision = gate.asking.removeValue(forKey: node) else { return nil }
        emit(gate.session, .mayInvite(node, after: Timing.redial))
        return decision
    }
}
