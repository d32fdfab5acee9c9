import Earshot
import EarshotApp

enum Chat: ServiceCommand {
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
        var settings = try context.messengerSettings()
        if context.console.facts.inputIsTerminal || context.arguments.operands.isEmpty {
            if try await context.runInService(self) { return }
        } else if try context.home.flatMap(ServiceSocket.connect) != nil, !context.arguments.has(everyone),
            !context.arguments.has(auto)
        {
            // In the service's group, a script's PEERs would be introduced to each other. Unseen, this takes nothing from the service.
            settings.isVisible = false
        } else if try await context.runInService(self) {
            return
        }
        (settings.isForPerson, settings.countsUnread) = (isForPerson(context), false)
        settings.asksOnceForGroup = settings.isForPerson || Input.terminal != nil
        settings.memberLimit = max(settings.memberLimit, quorum ?? 0)
        settings.areLinesWrittenOut = { context.output.isWorking }
        try await context.withNode(listens: true) { [settings] node in
            try await converse(context, through: Messenger(node: node, settings: settings))
        }
    }

    static func run(_ context: Context, in service: Service) async throws {
        try await converse(context, through: service.messenger)
    }

    private static func isForPerson(_ context: Context) -> Bool {
        context.console.facts.inputIsTerminal && !context.output.isJSON
    }

    private static func converse(_ context: Context, through messenger: Messenger) async throws {
        if isForPerson(context) {
            try await TerminalChat(context: context, messenger: messenger).run()
        } else {
            try await ChatRoom(context: context, messenger: messenger).run()
        }
    }
}
