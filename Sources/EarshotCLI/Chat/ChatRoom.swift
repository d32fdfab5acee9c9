import Earshot
import EarshotApp
import EarshotLocking
import Synchronization

/// `earshot chat` for a program, with piped input or `--json`: invites, relays lines, and keeps track of whether anything was lost.
final class ChatRoom: Sendable {
    /// After Ctrl-C, how long lines that are on their way get to be confirmed.
    private static let lastWait = Duration.seconds(1)

    private let context: Context
    private let messenger: Messenger
    private let doorkeeper: Doorkeeper
    private let quorum: Int?
    private let hasFailed = Atomic(false)
    /// Those whom this chat has sent lines. The service has other members, and other losses.
    private let recipients = Lock<Set<Peer>>([])

    private var session: Session { messenger.chat.session }
    private var output: Output { context.output }
    private var input: Input { context.console.input }
    private var isInteractive: Bool { context.console.facts.inputIsTerminal }
    private var isAttached: Bool { context.console.isAttached }

    init(context: Context, messenger: Messenger) throws {
        (self.context, self.messenger) = (context, messenger)
        quorum = try context.arguments.number(Chat.waitFor, in: 0...Int.max)
        doorkeeper = Doorkeeper(context: context, node: messenger.node, style: .chat)
    }

    func run() async throws {
        let printer = await UpdatePrinter(messenger: messenger, output: output)
        let seat = try await ChatSeat(
            context: context, messenger: messenger, doorkeeper: doorkeeper, wantsOverviews: false
        ) { [self] in
            printer.show($0)
            noteLoss(in: $0)
        }
        do {
            try await converse()
        } catch {
            if !(error is CancellationError) { fail(error) }
        }
        if !isInteractive, Task.isCancelled, await input.hasUnread {
            fail(CommandError(code: "interrupted", message: "Interrupted before all the input was sent."))
        }
        if !isAttached { await messenger.finishSending(includingLines: false, telling: output) }
        await Task { await waitForLastLines() }.value
        await seat.leave()
        if await printer.hasCutTransfer || hasFailed.load(ordering: .relaxed) { throw CommandError.reported }
    }

    private func waitForLastLines() async {
        let present = isAttached ? session.members.current.filter(recipients.withLock(\.self).contains) : nil
        guard (try? await session.waitUntilConfirmed(by: present, timeout: Self.lastWait)) == nil,
            !session.members.current.isEmpty
        else { return }
        guard isAttached else {
            return output.notice("Some lines are not confirmed. Trying a few seconds more; Ctrl-C leaves now.")
        }
        if !hasFailed.load(ordering: .relaxed) {
            fail(
                CommandError(
                    code: "unconfirmed", message: "Some lines are not confirmed yet. The service goes on trying."))
        }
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
        try await readPipe(with: makeSender(to: named))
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
            return try await PeerFinder(name, taking: .chat, node: messenger.node, context: context).reach {
                peer, timeLeft in
                if isInteractive { output.notice("Inviting…") }
                return try await messenger.chat.invite(peer, timeout: timeLeft)
            }
        } catch {
            fail(error)
            return nil
        }
    }

    private func readKeyboard() async throws {
        let sender = makeSender(to: nil)
        let prompts = doorkeeper.prompts
        while let line = try await input.text() {
            switch ChatLine(typed: line) {
            case .nothing: break
            case .command(.quit, _): return
            case .command(.send, let typed):
                do { try await messenger.send(paths(typed: typed, in: context.console.facts.folder), to: .group) } catch
                {
                    output.error(CommandError(error))
                }
            case .command(.cancel, _):
                if await !messenger.timeline.cancelTransfers() { output.notice("No files are on their way.") }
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
        while let bytes = try await input.line() {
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
                try await session.waitUntilConfirmed(by: isAttached ? Array(recipients.withLock(\.self)) : nil)
            }
        } catch let error as EarshotError where error.code == .unconfirmed {
            // A loss is reported with its member's `left` event. One that is still here has said why it refused.
            if isAttached { throw error }
            if error.peers.contains(where: session.members.current.contains) { output.notice(error.message) }
        }
    }

    private func noteLoss(in update: Update) {
        guard case .chat(.left(let peer, let departure)) = update, departure.unconfirmedCount > 0,
            recipients.withLock({ $0.contains(peer) })
        else { return }
        let message = "\(peer) has not confirmed the last \(counted(departure.unconfirmedCount, "line"))."
        fail(CommandError(code: "unconfirmed", message: message))
    }

    private func makeSender(to named: [Peer]?) -> LineSender {
        LineSender(session: session, named: named, fail: fail) { [self] peers in
            recipients.withLock { $0.formUnion(peers) }
        }
    }

    @Sendable private func fail(_ error: any Error) {
        let failure = CommandError(error)
        if !failure.isReported { output.error(failure) }
        hasFailed.store(true, ordering: .relaxed)
    }
}
