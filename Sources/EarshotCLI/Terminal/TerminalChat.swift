import Earshot
import EarshotApp

/// `earshot chat` for a person: the app's face in a terminal.
final class TerminalChat: Sendable {
    let context: Context
    let messenger: Messenger
    let screen: ChatScreen
    private let doorkeeper: Doorkeeper
    private let editor: (any Editor)?

    var output: Output { context.output }
    var prompts: Prompts { doorkeeper.prompts }

    init(context: Context, messenger: Messenger) async {
        (self.context, self.messenger) = (context, messenger)
        doorkeeper = Doorkeeper(context: context, node: messenger.node, style: .chat)
        editor = context.console.openEditor()
        screen = await ChatScreen(messenger: messenger, context: context, editor: editor)
    }

    func run() async throws {
        defer { editor?.close() }
        let seat = try await ChatSeat(
            context: context, messenger: messenger, doorkeeper: doorkeeper, wantsOverviews: true, show: screen.show)
        if context.console.isAttached { await screen.showWhatWasMissed() }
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
        if !context.console.isAttached, await messenger.timeline.underWay.contains(where: { $0.transfer != nil }) {
            screen.fail(CommandError(code: "interrupted", message: "A transfer is unfinished. Sent again, it goes on."))
        }
        await seat.leave()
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
            return !messenger.chat.members.isEmpty
        }
        try Task.checkCancellation()
        if !names.isEmpty, !joined, screen.hasFailed { throw CommandError.reported }
    }

    func invite(_ name: String) async throws {
        _ = try await PeerFinder(name, taking: .chat, node: messenger.node, context: context).reach { peer, timeLeft in
            output.notice("Inviting…")
            return try await messenger.chat.invite(peer, timeout: timeLeft)
        }
    }

    private func readKeyboard() async throws {
        var edited = editor?.lines.makeAsyncIterator()
        while let text = edited == nil ? try await context.console.input.text() : await edited?.next() {
            let line = ChatLine(typed: text)
            if case .command(.quit, _) = line { return await finishSending(includingLines: false) }
            do { try await carryOut(line) } catch { output.notice(CommandError(error).message) }
        }
        try Task.checkCancellation()
        if context.arguments.has(Chat.stay) { await waitForInterruption() }
        await finishSending(includingLines: true)
    }

    /// The service finishes it all by itself.
    private func finishSending(includingLines: Bool) async {
        if !context.console.isAttached {
            await messenger.finishSending(includingLines: includingLines, telling: output)
        }
    }
}
