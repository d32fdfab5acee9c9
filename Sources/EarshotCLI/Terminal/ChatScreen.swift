import Earshot
import EarshotApp
import Synchronization

/// Shows the app's updates in a terminal: what has happened as lines, and what is going on as the status below them.
@MainActor
final class ChatScreen {
    private let messenger: Messenger
    private nonisolated let output: Output
    private let editor: (any Editor)?
    private let isAttached: Bool
    private var printer: ChatPrinter
    private var status = ChatStatus()
    /// Entries of which it has said that they wait in the outbox.
    private var saidToWait: Set<Entry.ID> = []
    private nonisolated let failed = Atomic(false)

    init(messenger: Messenger, context: Context, editor: (any Editor)?) {
        (self.messenger, output, self.editor, isAttached) = (
            messenger, context.output, editor, context.console.isAttached
        )
        printer = ChatPrinter(session: messenger.chat.session, output: output, style: context.console.facts.style)
    }

    private var labels: Labels { Labels(node: messenger.node) }

    /// Whether a line was lost, or a PEER not reached.
    nonisolated var hasFailed: Bool { failed.load(ordering: .relaxed) }

    nonisolated func fail(_ error: any Error) {
        let failure = CommandError(error)
        if !failure.isReported { output.error(failure) }
        failed.store(true, ordering: .relaxed)
    }

    /// Runs until it is cancelled.
    func keepClocksRunning() async {
        while (try? await Task.sleep(for: .seconds(1))) != nil { editor?.setStatus(status.lines) }
    }

    /// What the service has taken while nobody was looking.
    func showWhatWasMissed() {
        for conversation in messenger.overview.conversations where conversation.unread > 0 {
            let entries = (try? messenger.timeline.entries(in: conversation.id, withNotes: false).entries) ?? []
            let missed = entries.filter { $0.direction == .incoming }.suffix(conversation.unread)
            if missed.count < conversation.unread {
                output.notice("\(conversation.unread - missed.count) earlier unread lines are in \"earshot history\".")
            }
            for entry in missed { output.print(entry.inOneLine(in: conversation.name, labels: labels)) }
            messenger.timeline.markRead(conversation.id)
        }
    }

    func show(_ update: Update) {
        printer.show(update)
        switch update {
        case .overview(let overview): show(overview)
        case .entry(let entry): show(entry)
        case .notice(let notice): output.notice(notice.isProblem ? "earshot: \(notice.text)" : notice.text)
        case .transfer(let news):
            let report = TransferReport(peer: news.peer, output: output, showsBar: false)
            if case .ended(let result) = news.stage {
                _ = news.isIncoming ? report.received(result, into: messenger.settings.folder) : report.sent(result)
            } else if case .endedWithLocalSend(let outcome) = news.stage, outcome.problem == nil {
                _ = report.ended(outcome, isIncoming: news.isIncoming)
            }
        default: return
        }
        editor?.setStatus(status.lines)
    }

    private func show(_ overview: Overview) {
        if let pairing = overview.pairing, pairing.digits != status.overview?.pairing?.digits,
            let question = pairing.question
        {
            output.notice(question)
        }
        // What has come since the first one has been shown here.
        for conversation in overview.conversations where conversation.unread > 0 && status.overview != nil {
            messenger.timeline.markRead(conversation.id)
        }
        status.overview = overview
        let devices = overview.conversations.filter { $0.kind == .device && ($0.state != .away || $0.isWaitedFor) }
        editor?.setNames(devices.map(\.name) + overview.prompts.map(\.name))
    }

    private func show(_ entry: Entry) {
        guard entry.direction != .note else { return }
        let isNew = status.follow(entry)
        let start = entry.transfer?.label ?? "\"\(entry.text.escapedForDisplay.cut(toWidth: 40))\""
        if entry.status == .queued, let problem = entry.problem, saidToWait.insert(entry.id).inserted {
            output.notice("Waits in the outbox: \(start). \(problem)")
        } else if entry.status.isFinal, saidToWait.remove(entry.id) != nil, entry.status == .delivered,
            entry.transfer == nil
        {
            output.notice("✓ Delivered: \(start).")
        }
        guard let transfer = entry.transfer else {
            guard entry.status == .failed else { return }
            // The service's lines are not all this chat's.
            if !isAttached { failed.store(true, ordering: .relaxed) }
            let outcome = entry.recipientsInWords.map { "Delivered only\($0)" } ?? "Not delivered"
            return output.notice("✗ \(outcome): \(start). \(entry.problem ?? "")")
        }
        if isNew {
            output.notice(
                entry.direction == .incoming
                    ? "Receiving \(transfer.label) from \(labels.sender(of: entry))…" : "Offering \(transfer.label)…")
        } else if entry.status == .cancelled {
            output.notice("Cancelled \(transfer.label).")
        } else if entry.status == .failed, let problem = entry.problem {
            output.notice("earshot: \(problem)")
        }
    }
}
