import Earshot

/// Who gets in with no question asked, and who may be asked about.
public struct Consent: Sendable {
    public enum Acceptance: String, Sendable {
        case ask
        case paired
        case all
    }

    public let acceptance: Acceptance
    /// If there is one, it alone decides.
    public let groupKey: GroupKey?

    public init(acceptance: Acceptance, groupKey: GroupKey?) {
        self.acceptance = acceptance
        self.groupKey = groupKey
    }

    /// For a device that has got in.
    func needsNoQuestion(about id: PeerID, at node: Node) -> Bool {
        groupKey != nil || acceptance == .all || node.isPaired(id)
    }

    /// For a session that only dials.
    public var outgoing: Admission { groupKey.map(Admission.groupKey) ?? .invited }

    /// - Parameters:
    ///   - decide: Gets the invitations that need a person.
    ///   - passOver: Gets the strangers that were found and not invited: merely being nearby is no reason to prompt.
    public func admission(
        asking decide: @escaping @Sendable (Invitation) async -> Bool,
        passingOver passOver: @escaping @Sendable (String) async -> Void = { _ in }
    ) -> Admission {
        if let groupKey { return .groupKey(groupKey) }
        switch acceptance {
        case .all: return .anyone
        case .paired: return .paired
        case .ask:
            return .pairedOrAsking { invitation in
                guard invitation.origin == .nearby else { return await decide(invitation) }
                await passOver(
                    "Found \(invitation.peer), and did not invite it: it is not paired. Pair with it, or use --accept all or --key-file."
                )
                return false
            }
        }
    }
}
