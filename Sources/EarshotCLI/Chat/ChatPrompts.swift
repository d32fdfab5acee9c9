import Earshot

/// Invitations that wait for `/accept` or `/decline`.
actor ChatPrompts {
    private let node: Node
    private let output: Output
    private var waiting: [(invitation: Invitation, answer: AsyncStream<Bool>.Continuation)] = []
    /// With piped input, the terminal is read only while a question is open.
    private var terminalReader: Task<Void, Never>?

    init(node: Node, output: Output) {
        self.node = node
        self.output = output
    }

    func ask(_ invitation: Invitation, on terminal: Input) async -> Bool {
        let (answers, answer) = AsyncStream<Bool>.makeStream()
        waiting.append((invitation, answer))
        let labels = Labels(node: node, company: waiting.map(\.invitation.peer))
        let label = labels.full(invitation.peer)
        let which = waiting.count > 1 ? " \(labels.id(of: invitation.peer))" : ""
        output.notice(
            "\(label) wants to chat. Type /accept\(which) or /decline\(which) within \(invitation.timeLeft.rounded.inSeconds)."
        )
        if !Input.standardIsTerminal, terminalReader == nil {
            terminalReader = Task { await readAnswers(from: terminal) }
        }
        defer {
            waiting.removeAll { $0.invitation == invitation }
            if waiting.isEmpty { terminalReader.take()?.cancel() }
        }
        for await isYes in answers { return isYes }
        output.notice("The invitation from \(label) needs no answer any more.")
        return false
    }

    func answer(_ isYes: Bool, for name: String?) {
        let matching = waiting.filter { entry in
            name.map { PeerName(text: $0).matches(id: entry.invitation.peer.id, name: entry.invitation.peer.name) }
                ?? true
        }
        let peers = matching.map(\.invitation.peer)
        guard let peer = peers.first else {
            return output.notice(waiting.isEmpty ? "No invitation is waiting." : "No such device is waiting.")
        }
        // Someone who slips in a second invitation must not get the answer that was meant for the first.
        guard peers.allSatisfy({ $0.id == peer.id }) else {
            let list = peers.map(Labels(node: node, company: peers).full).joined(separator: ", ")
            return output.notice("Several are waiting: \(list). Add the ID of the one that you mean.")
        }
        for entry in matching { entry.answer.yield(isYes) }
        if !isYes { output.notice("Declined \(peer).") }
    }

    private func readAnswers(from terminal: Input) async {
        while let line = try? await terminal.text() {
            if case .answer(let isYes, let name) = ChatLine(typed: line) {
                answer(isYes, for: name)
            } else {
                output.notice("Type /accept or /decline.")
            }
        }
    }
}

extension Duration {
    var rounded: Duration { .seconds((self / .seconds(1)).rounded()) }
}
