import Earshot
import EarshotApp
import Synchronization

/// `earshot chat` for a program, with piped input or `--json`: invites, relays lines, and keeps track of whether anything was lost.
final class ChatRoom: Sendable {
    /// After Ctrl-C, how long lines that are on their way get to be confirmed.
    private static let lastWait = Duration.seconds(1)

    private let context: Context
    private let session: Session
    private let prompts: Prompts
    private let receiver: FileReceiver
    private let outgoingFiles: ChatFiles
    private let quorum: Int?
    private let hasFailed = Atomic(false)
    private let isInteractive = Input.standardIsTerminal

    private var node: Node { session.node }
    private var output: Output { context.output }

    init(context: Context, node: Node, quorum: Int?) throws {
        self.context = context
        self.quorum = quorum
        let doorkeeper = Doorkeeper(context: context, node: node, style: .chat)
        prompts = doorkeeper.prompts
        receiver = try FileReceiver(doorkeeper: doorkeeper, showsBar: false)
        let gate = ChatGate(node: node) { await doorkeeper.ask(about: $0, who: $1) }
        // With no terminal there is no question to share, and a program wants an event for each peer.
        let admission = doorkeeper.admission { invitation in
            await Input.terminal == nil ? doorkeeper.ask(about: invitation, who: "") : gate.admits(invitation)
        }
        session = try node.openSession(
            admitting: admission, options: Ability.chatOptions(memberLimit: max(64, quorum ?? 0)))
        outgoingFiles = ChatFiles(session: session, output: context.output)
    }

    func run() async throws {
        let senders = try receiver.openSession()
        let receiving = [session.fileOffers(), senders.fileOffers()].map { offers in
            Task { await receiver.serve(offers) { if !$0, Task.isCancelled { self.fail(CommandError.reported) } } }
        }
        context.direct.answer(in: senders)
        async let _ = receiver.follow(senders)
        async let _ = output.reportPaths(of: session)
        try await open()

        // Printing outlives Ctrl-C, so that whatever has been confirmed to its sender is shown.
        let printing = Task { try await printEvents() }
        do {
            try await converse()
        } catch {
            if !(error is CancellationError) { fail(error) }
        }
        if !isInteractive, Task.isCancelled, await Input.standard.hasUnread {
            fail(CommandError(code: "interrupted", message: "Interrupted before all the input was sent."))
        }
        await outgoingFiles.waitUntilSent()
        for task in receiving { task.cancel() }
        await Task {
            for task in receiving { await task.value }
            await leave()
        }.value
        try await printing.value
        if hasFailed.load(ordering: .relaxed) { throw CommandError.reported }
    }

    private func open() async throws {
        if !context.arguments.has(Chat.hidden) { try node.advertise(info: Ability.info([.chat, .files])) }
        if context.arguments.has(Chat.auto) {
            try await session.joinNearby(matching: Ability.chat.requiredInfo, advertising: false)
        }
        context.announceChat(node)
    }

    private func leave() async {
        if (try? await session.waitUntilConfirmed(timeout: Self.lastWait)) == nil, !session.members.current.isEmpty {
            output.notice("Some lines are not confirmed. Trying a few seconds more; Ctrl-C leaves now.")
        }
        try? await session.leave()
    }

    private func converse() async throws {
        guard !isInteractive else {
            // The person may type, and answer prompts, while the invitations are still out.
            return try await firstResult(
                of: { try await self.readKeyboard() },
                {
                    _ = try await self.invitePeers()
                    await waitForInterruption()
                })
        }
        let invited = try await invitePeers()
        let named = context.arguments.has(Chat.everyone) ? nil : invited
        let needed = quorum ?? (context.arguments.operands.isEmpty ? 1 : 0)
        for await members in session.members where members.count >= needed { break }
        if invited != nil, named == nil, quorum == nil { try await waitForGroup() }
        try await readPipe(with: LineSender(session: session, named: named, fail: fail))
        try await endOfInput()
    }

    /// A line for everyone is lost on those of the group that have not joined by then.
    private func waitForGroup() async throws {
        guard let absent = try await withTimeout(context.timeout, { [session] in try await session.waitForGroup() })
        else {
            let message =
                "Not all of the group have joined within \(context.timeout.inSeconds), and they miss the lines."
            return fail(CommandError(code: "timedOut", message: message))
        }
        for peer in absent {
            fail(
                CommandError(
                    code: "unconfirmed", message: "\(peer) is in the group but has not joined, and misses the lines."))
        }
    }

    /// Gives those that have joined, or nil if none was named.
    private func invitePeers() async throws -> [Peer]? {
        let names = context.arguments.operands
        let joined = await withTaskGroup { group in
            for name in names { group.addTask { await self.invite(name) } }
            return await group.reduce(into: [Peer]()) { if let peer = $1 { $0.append(peer) } }
        }
        try Task.checkCancellation()
        guard !names.isEmpty else { return nil }
        if joined.isEmpty, !isInteractive || session.members.current.isEmpty { throw CommandError.reported }
        return joined
    }

    private func invite(_ name: String) async -> Peer? {
        do {
            return try await PeerFinder(name, taking: .chat, node: node, context: context).reach { peer, timeLeft in
                if isInteractive { output.notice("Inviting…") }
                return try await session.invite(
                    peer, context: ChatGate.context(listing: session.members.current), timeout: timeLeft)
            }
        } catch {
            fail(error)
            return nil
        }
    }

    private func readKeyboard() async throws {
        let sender = LineSender(session: session, named: nil, fail: fail)
        while let line = try await Input.standard.text() {
            switch ChatLine(typed: line) {
            case .nothing: break
            case .command(.quit, _): return
            case .command(.send, let paths): await outgoingFiles.send(paths)
            case .command(.cancel, _):
                let stopped = [await outgoingFiles.cancelTransfers(), await receiver.cancelTransfers()]
                if !stopped.contains(true) { output.notice("No files are on their way.") }
            case .command(.members, _): output.listMembers(of: session)
            case .command(.accept, let name): await prompts.answer(true, for: name.isEmpty ? nil : name)
            case .command(.decline, let name): await prompts.answer(false, for: name.isEmpty ? nil : name)
            case .command:
                output.notice("With --json the commands are /accept, /decline, /send, /cancel, /members and /quit.")
            case .unknown(let hint): output.notice(hint)
            case .message(let text):
                guard try await !sender.send(text) else { continue }
                output.notice(
                    await prompts.isAsking
                        ? "That was not sent. To answer, type /accept or /decline."
                        : "Nobody is here yet, so that was not sent.")
            }
        }
        try await endOfInput()
    }

    private func readPipe(with sender: LineSender) async throws {
        var number = 0
        while let bytes = try await Input.standard.line() {
            number += 1
            let content = number == 1 && bytes.starts(with: [0xEF, 0xBB, 0xBF]) ? bytes.dropFirst(3) : bytes[...]
            guard let text = String(validating: content, as: UTF8.self) else {
                fail(CommandError(code: "input", message: "Line \(number) is not UTF-8 text, and was not sent."))
                continue
            }
            guard try await !sender.send(text) else { continue }
            let who = context.arguments.operands.isEmpty ? "nobody" : "nobody whom it is for"
            let error = CommandError(
                code: "unconfirmed", message: "Line \(number) was not sent: \(who) is in the chat.")
            guard context.arguments.has(Chat.stay) || context.arguments.has(Chat.auto) else { throw error }
            fail(error)
        }
    }

    private func endOfInput() async throws {
        if context.arguments.has(Chat.stay) { await waitForInterruption() }
        do {
            try await output.mentioningDelay("Waiting for the last lines to be confirmed. Ctrl-C leaves now.") {
                try await session.waitUntilConfirmed()
            }
        } catch let error as EarshotError where error.code == .unconfirmed {
            // A loss is reported with its member's `left` event. One that is still here has said why it refused.
            if error.peers.contains(where: session.members.current.contains) { output.notice(error.message) }
        }
    }

    private func printEvents() async throws {
        var printer = ChatPrinter(node: node, output: output)
        try await session.handleEvents { event in
            printer.show(event)
            output.warnIfCopiedIdentity(joining: event, session)
            switch event {
            case .message(let message):
                guard ChatText(message) != nil else { throw Refusal(ChatText.unknownKind) }
                guard output.isWorking else { throw Refusal("its output is closed or full") }
            case .left(let peer, let departure) where departure.unconfirmedCount > 0:
                let message = "\(peer) has not confirmed the last \(counted(departure.unconfirmedCount, "line"))."
                fail(CommandError(code: "unconfirmed", message: message))
            default:
                break
            }
        }
    }

    @Sendable private func fail(_ error: any Error) {
        let failure = CommandError(error)
        if !failure.isReported { output.error(failure) }
        hasFailed.store(true, ordering: .relaxed)
    }
}
