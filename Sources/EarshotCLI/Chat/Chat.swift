import Earshot

enum Chat: Command {
    static let auto = Option(name: "auto", help: "Invite everyone found whom --accept lets in with no prompt")
    static let hidden = Option(name: "hidden", help: "Answer only paired devices, members and holders of the link")
    static let stay = Option(name: "stay", help: "Stay after the end of the input")
    static let everyone = Option(name: "everyone", help: "Send piped lines to all members, and not only to the PEERs")
    static let waitFor = Option(name: "wait-for", value: "N", help: "Read piped lines only once N members have joined")

    static let syntax = Syntax(
        name: "chat", operands: "[PEER…]", operandCount: 0...Int.max, summary: "Chat with nearby devices",
        details: """
            Is discoverable, and invites each PEER. On a terminal, each line goes to all members, and /help lists the commands.
            Piped lines are never commands. They go to those PEERs alone, once each has answered. With no PEER they go to all
            members, once one has joined.
            """,
        options: [
            auto, hidden, stay, waitFor, everyone, FileReceiver.folderOption, FileReceiver.sizeOption,
            DirectWiFiOption.option,
        ])

    static func run(_ context: Context) async throws {
        let quorum = try context.arguments.number(waitFor, in: 0...Int.max)
        for peer in context.arguments.operands { _ = try PeerFinder.direct(peer) }
        try await context.withNode(listens: true) { node in
            if Input.standardIsTerminal, !context.output.isJSON {
                try await TerminalChat(context: context, node: node).run()
            } else {
                try await ChatRoom(context: context, node: node, quorum: quorum).run()
            }
        }
    }
}

extension Context {
    func announceChat(_ node: Node) {
        guard arguments.operands.isEmpty else {
            return output.ready(node, text: "Chatting as \(node.peer), at \(node.link)")
        }
        announce(node, as: "Chatting", reachedWith: "chat", isHidden: arguments.has(Chat.hidden))
    }
}
