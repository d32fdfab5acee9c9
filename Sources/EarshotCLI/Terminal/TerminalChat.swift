import Earshot
import EarshotApp
import Glibc

/// `earshot chat` for a person: the app's face in a terminal.
final class TerminalChat: Sendable {
    let context: Context
    let messenger: Messenger
    let screen: ChatScreen
    let prompts: Prompts
    /// Nil on a terminal that cannot be drawn on, or with the output redirected.
    private let editor: LineEditor?

    var output: Output { context.output }

    init(context: Context, node: Node) throws {
        var settings = try context.messengerSettings()
        settings.countsUnread = false
        settings.areLinesWrittenOut = { context.output.isWorking }
        self.context = context
        messenger = try Messenger(node: node, settings: settings)
        prompts = Prompts(.chat, node: node, output: context.output)
        editor = LineEditor(style: .of(STDOUT_FILENO))
        screen = ChatScreen(messenger: messenger, prompts: prompts, output: context.output, editor: editor)
    }

    func run() async throws {
        output.editor = editor
        defer { editor?.close() }
        await messenger.observe(screen.show)
        try await messenger.start()
        context.direct.answer(in: try await messenger.senders)
        let chat = try await messenger.chat
        async let _ = output.reportPaths(of: chat)
        context.announceChat(messenger.node)
        output.notice("/help lists the commands.")
        do {
            // The person may type, and answer prompts, while the invitations are still out.
            try await firstResult(
                of: { try await self.readKeyboard() }, { await self.screen.keepClocksRunning() },
                {
                    try await self.invitePeers()
                    await waitForInterruption()
                })
        } catch {
            if !(error is CancellationError) { screen.fail(error) }
        }
        editor?.close()
        if await messenger.cancelTransfers() {
            screen.fail(CommandError(code: "interrupted", message: "A transfer is unfinished. Sent again, it goes on."))
        }
        await Task { await messenger.stop() }.value
        if screen.hasFailed { throw CommandError.reported }
    }

    private func invitePeers() async throws {
        let names = context.arguments.operands
        let joined = await withTaskGroup { group in
            for name in names {
                group.addTask {
                    do { try await self.invite(name) } catch { self.screen.fail(error) }
                }
            }
            await group.waitForAll()
            return await !messenger.members.isEmpty
        }
        try Task.checkCancellation()
        if !names.isEmpty, !joined, screen.hasFailed { throw CommandError.reported }
    }

    func invite(_ name: String) async throws {
        try await PeerFinder(name, taking: .chat, node: messenger.node, context: context).reach { peer, timeLeft in
            output.notice("Inviting…")
            try await messenger.invite(peer, timeout: timeLeft)
        }
    }

    private func readKeyboard() async throws {
        var edited = editor?.lines.makeAsyncIterator()
        while let text = edited == nil ? try await Input.standard.text() : await edited?.next() {
            let line = ChatLine(typed: text)
            if case .command(.quit, _) = line { return await finishSending(includingLines: false) }
            do { try await carryOut(line) } catch { output.notice(CommandError(error).message) }
        }
        try Task.checkCancellation()
        if context.arguments.has(Chat.stay) { await waitForInterruption() }
        await finishSending(includingLines: true)
    }

    private func finishSending(includingLines: Bool) async {
        if await messenger.isSending(includingLines: false) {
            output.notice("Waiting for the files to be sent. Ctrl-C leaves now.")
        }
        await messenger.waitUntilSent(includingLines: includingLines)
    }
}
