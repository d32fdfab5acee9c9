import Earshot

/// Applies `--accept` and `--key-file`, and asks the person at the terminal where they say to.
struct Doorkeeper: Sendable {
    let context: Context
    let node: Node

    /// - Parameter ask: Puts the question on this terminal.
    func admission(asking ask: @escaping @Sendable (Invitation, _ terminal: Input) async -> Bool) -> Admission {
        if let key = context.groupKey { return .groupKey(key) }
        switch context.acceptance {
        case .all: return .anyone
        case .paired: return .paired
        case .ask:
            return .asking { invitation in
                // Merely being nearby is no reason to prompt.
                if invitation.origin == .nearby { return invitation.isPaired }
                context.output.emit(
                    "invitation", ["peer": .peer(invitation.peer), "paired": .bool(invitation.isPaired)])
                if invitation.isPaired { return true }
                guard let terminal = Input.terminal else {
                    warnOfNoTerminal(invitation.peer)
                    invitation.decline(reason: "nobody is at its terminal, and this device is not paired there")
                    return false
                }
                return await ask(invitation, terminal)
            }
        }
    }

    func warnOfNoTerminal(_ peer: Peer) {
        context.output.warning(
            "declined",
            "Declined \(Labels(node: node).full(peer)): there is no terminal to ask on. To allow it, pair with it, or run \"earshot trust \(peer.id)\", or use --accept all.",
            about: peer)
    }
}
