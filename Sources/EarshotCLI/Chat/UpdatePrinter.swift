import Earshot
import EarshotApp

/// Writes out what comes and goes, for a face with no screen of its own: a chat that a program drives, and the service.
@MainActor
final class UpdatePrinter {
    /// Whether a transfer to this device was cut short, because this side stopped it.
    private(set) var hasCutTransfer = false
    private let messenger: Messenger
    private let output: Output
    private var chat: ChatPrinter
    private var reports: [Entry.ID: TransferReport] = [:]

    init(messenger: Messenger, output: Output) {
        (self.messenger, self.output) = (messenger, output)
        chat = ChatPrinter(session: messenger.chat.session, output: output)
    }

    func show(_ update: Update) {
        chat.show(update)
        switch update {
        case .notice(let notice):
            if notice.isProblem {
                output.warning(notice.code, notice.text, about: notice.peer)
            } else {
                output.notice(notice.text)
            }
        case .sender(let event): output.reportReachability(event, label: \.description)
        case .transfer(let news): show(news)
        default: break
        }
    }

    private func show(_ news: TransferNews) {
        let report =
            reports.removeValue(forKey: news.entry) ?? TransferReport(peer: news.peer, output: output, showsBar: false)
        switch news.stage {
        case .began(let contents):
            let label = Labels(node: messenger.node).full(news.peer)
            if !news.isIncoming || !output.isJSON {
                output.notice(
                    news.isIncoming ? "Receiving \(contents) from \(label)…" : "Offering \(contents)…")
            }
            reports[news.entry] = report
        case .progress(let bytes, let total):
            report.update(bytes: bytes, total: total)
            reports[news.entry] = report
        case .ended(let result):
            _ = news.isIncoming ? report.received(result, into: messenger.settings.folder) : report.sent(result)
        case .endedWithLocalSend(let outcome):
            _ = report.ended(outcome, isIncoming: news.isIncoming)
        case .failed(let error) where news.isIncoming:
            hasCutTransfer = hasCutTransfer || (error is CancellationError && messenger.isStopping)
            report.failedToReceive(error)
        case .failed(let error):
            let unfinished = CommandError(code: "interrupted", message: "The transfer to \(news.peer) is unfinished.")
            output.error(error is CancellationError ? unfinished : CommandError(error))
        }
    }
}
