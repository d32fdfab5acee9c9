import Earshot
import EarshotApp
import EarshotDesktop
import EarshotWeb

/// Shows the service's requests and arrivals as desktop notifications.
@MainActor
final class Notifier {
    private static let longestText = 300

    private let messenger: Messenger
    private let page: WebApp
    private let notifications = Notifications()
    private var digits: String?

    init(messenger: Messenger, page: WebApp) { (self.messenger, self.page) = (messenger, page) }

    func close() async { await notifications.close() }

    func show(_ update: Update) {
        switch update {
        case .asked(let prompt):
            let answer = { [messenger] (isYes: Bool) in
                { @MainActor in _ = try? messenger.questions.answer(prompt.id, isYes: isYes) }
            }
            let note = Notifications.Note(
                title: "Request from \(prompt.name.escapedForDisplay)", body: prompt.inWords(node: messenger.node),
                buttons: [("Accept", answer(true)), ("Decline", answer(false))], whenClicked: openPage(at: nil),
                isQuestion: true)
            notifications.set(note, for: "prompt \(prompt.id)")
        case .settled(let prompt, _): notifications.set(nil, for: "prompt \(prompt.id)")
        case .overview(let overview): show(overview.pairing)
        case .entry(let entry): show(entry)
        // What was deleted must not stay on the screen.
        case .cleared(let conversation):
            notifications.takeDown { $0.hasPrefix("entry \(conversation?.description ?? "")") }
        default: break
        }
    }

    private func show(_ entry: Entry) {
        if entry.direction == .outgoing, entry.status == .failed, entry.job != nil {
            let open = openPage(at: entry.conversation)
            let note = Notifications.Note(
                title: "Not delivered", body: entry.problem ?? "", buttons: [open], whenClicked: open)
            return notifications.set(note, for: "failure")
        }
        guard entry.direction == .incoming, entry.status == .delivered else { return }
        // Opening a peer's file itself could run it.
        var open = openPage(at: entry.conversation)
        if entry.transfer != nil { open.run = { [messenger] in Desktop.open(messenger.settings.folder) } }
        let note = Notifications.Note(
            title: "\(entry.transfer == nil ? "Text" : "Files") from \(Labels(node: messenger.node).sender(of: entry))",
            body: entry.transfer?.label ?? Self.excerpt(of: entry.text), buttons: [open], whenClicked: open)
        notifications.set(note, for: "entry \(entry.conversation) \(entry.transfer == nil ? "text" : "files")")
    }

    private func show(_ pairing: PairingProgress?) {
        let current = pairing?.stage == .comparing ? pairing?.digits : nil
        guard exchange(&digits, with: current) != current else { return }
        guard let current, let pairing else { return notifications.set(nil, for: "pairing") }
        let answer = { [self] (isYes: Bool) in
            { @MainActor in if self.digits == current { try? self.messenger.pairing.answer(digitsMatch: isYes) } }
        }
        let note = Notifications.Note(
            title: "Pairing: \(current.prefix(3)) \(current.suffix(3))",
            body: "Does \((pairing.name ?? "").escapedForDisplay) (\(pairing.shortID ?? "")) show the same digits?",
            buttons: [("They match", answer(true)), ("They differ", answer(false))], whenClicked: openPage(at: nil),
            isQuestion: true)
        notifications.set(note, for: "pairing")
    }

    private static func excerpt(of text: String) -> String {
        let start = String(text.unicodeScalars.prefix(longestText))
        let lines = start.split(whereSeparator: \.isNewline).map { String($0).escapedForDisplay }
        return lines.prefix(5).joined(separator: "\n") + (start == text && lines.count <= 5 ? "" : "…")
    }

    private func openPage(at conversation: ConversationID?) -> Notifications.Note.Action {
        ("Open", { [page] in Desktop.open(page.makeOpeningURL() + (conversation.map { "#\($0)" } ?? "")) })
    }
}
