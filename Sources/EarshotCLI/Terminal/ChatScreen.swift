import Earshot
import EarshotApp
import EarshotLocking
import Glibc

/// Shows the app's updates in a terminal: what has happened as lines, and what is going on as the status below them.
final class ChatScreen: Sendable {
    private struct State {
        var printer: ChatPrinter
        var status = ChatStatus()
        var asking: [Int: Task<Void, Never>] = [:]
        var hasFailed = false
    }

    private let messenger: Messenger
    private let prompts: Prompts
    private let output: Output
    private let editor: LineEditor?
    private let state: Lock<State>

    init(messenger: Messenger, prompts: Prompts, output: Output, editor: LineEditor?) {
        self.messenger = messenger
        self.prompts = prompts
        self.output = output
        self.editor = editor
        state = Lock(State(printer: ChatPrinter(node: messenger.node, output: output, style: .of(STDOUT_FILENO))))
    }

    /// Whether a line was lost, or a PEER not reached.
    var hasFailed: Bool { state.withLock(\.hasFailed) }

    func fail(_ error: any Error) {
        let failure = CommandError(error)
        if !failure.isReported { output.error(failure) }
        state.withLock { $0.hasFailed = true }
    }

    /// Runs until it is cancelled.
    func keepClocksRunning() async {
        while (try? await Task.sleep(for: .seconds(1))) != nil { state.withLock { editor?.setStatus($0.status.lines) } }
    }

    @Sendable func show(_ update: Update) {
        state.withLock { state in
            switch update {
            case .overview(let overview): show(overview, in: &state)
            case .entry(let entry): show(entry, in: &state)
            case .chat(let event, let session):
                state.printer.show(event)
                output.warnIfCopiedIdentity(joining: event, session)
            case .notice(let text, let isProblem): output.notice(isProblem ? "earshot: \(text)" : text)
            case .transferred(let entry, let peer, let result): end(entry, with: peer, result)
            case .cleared: break
            }
            editor?.setStatus(state.status.lines)
        }
    }

    private func show(_ overview: Overview, in state: inout State) {
        if let pairing = overview.pairing, pairing.digits != state.status.overview?.pairing?.digits,
            let question = pairing.question
        {
            output.notice(question)
        }
        state.status.overview = overview
        let devices = overview.conversations.filter { $0.kind == .device && $0.state != .away }
        editor?.setNames(devices.map(\.name) + overview.prompts.map(\.name))
        for id in state.asking.keys where !overview.prompts.contains(where: { $0.id == id }) {
            state.asking.removeValue(forKey: id)?.cancel()
        }
        for prompt in overview.prompts where state.asking[prompt.id] == nil {
            guard let peer = prompt.peer else { continue }
            state.asking[prompt.id] = Task { [prompts, messenger] in
                let timeLeft = Duration.seconds(prompt.expires.timeIntervalSinceNow)
                let isYes = await prompts.ask(peer, prompt.wish, timeLeft: timeLeft, on: .standard) {}
                if !Task.isCancelled { try? await messenger.answer(prompt: prompt.id, isYes: isYes) }
            }
        }
    }

    private func show(_ entry: Entry, in state: inout State) {
        guard entry.direction != .note else { return }
        let isNew = state.status.follow(entry)
        guard let transfer = entry.transfer else {
            guard entry.status == .failed else { return }
            state.hasFailed = true
            let start = entry.text.escapedForDisplay.cut(toWidth: 40)
            let outcome = entry.recipientsInWords.map { "Delivered only\($0)" } ?? "Not delivered"
            return output.notice("✗ \(outcome): \"\(start)\". \(entry.problem ?? "")")
        }
        if isNew {
            let sender = entry.sender.escapedForDisplay
            output.notice(
                entry.direction == .incoming
                    ? "Receiving \(transfer.label) from \(sender)…" : "Offering \(transfer.label)…")
        } else if entry.status == .cancelled {
            output.notice("Cancelled \(transfer.label).")
        } else if entry.status == .failed, let problem = entry.problem {
            output.notice("earshot: \(problem)")
        }
    }

    private func end(_ entry: Entry, with peer: Peer, _ result: TransferResult) {
        let report = TransferReport(peer: peer, output: output, showsBar: false)
        _ =
            entry.direction == .incoming
            ? report.received(result, into: messenger.settings.folder) : report.sent(result)
    }
}
