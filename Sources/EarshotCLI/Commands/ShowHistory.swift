import Earshot
import EarshotApp
import EarshotFoundation

enum ShowHistory: Command {
    static let syntax = Syntax(
        name: "history", operands: "[WORD…]", operandCount: 0...Int.max, summary: "Print or search the history",
        details: """
            Prints what the service, chat and ui have kept, oldest first. With words, it prints what has all of them in its text, its
            sender or a file's name, in any letter case.
            """)

    static func run(_ context: Context) async throws {
        guard let home = context.home else {
            throw CommandError.usage("With --ephemeral nothing is kept, so there is no history.")
        }
        let (words, output) = (context.arguments.operands.joined(separator: " "), context.output)
        let found = try await abandonable { Result { try searchHistory(in: home, for: words) } }.get()
        let paired = found.isEmpty || output.isJSON ? [] : try await context.trustStore().devices()
        let labels = Labels(own: nil, paired: paired, company: [])
        for (entry, conversation) in found where output.isWorking {
            guard output.isJSON else {
                output.print(entry.inOneLine(in: conversation, labels: labels))
                continue
            }
            output.emit(
                "entry",
                [
                    "text": .string(entry.text), "time": .number(Int64(entry.time.timeIntervalSince1970 * 1000)),
                    "sender": .string(entry.sender), "direction": .string(entry.direction.rawValue),
                    "conversation": .text(entry.conversation), "status": .string(entry.status.rawValue),
                    "problem": .text(entry.problem),
                    "names": .texts(entry.transfer?.items.map(\.name) ?? []),
                ])
        }
        if found.isEmpty, !output.isJSON {
            output.notice(words.isEmpty ? "The history is empty." : "Nothing has all those words.")
        }
    }
}

extension Entry {
    /// - Parameters:
    ///   - conversation: Its name, to say whom the entry was for, or nil where that is plain.
    ///   - labels: For its sender and its recipient.
    func inOneLine(in conversation: String?, labels: Labels) -> String {
        let parts = Calendar(identifier: .gregorian).dateComponents([.year, .month, .day, .hour, .minute], from: time)
        let two = { (number: Int?) in String(100 + (number ?? 0)).dropFirst() }
        let when = "\(parts.year ?? 0)-\(two(parts.month))-\(two(parts.day)) \(two(parts.hour)):\(two(parts.minute))"
        let recipient = conversation.flatMap { self.recipient(named: $0, labels: labels) }
        let who = labels.sender(of: self) + (recipient.map { " → \($0)" } ?? "")
        let what = transfer.map { "[\($0.label)]" } ?? text.escapedForDisplay
        return
            "\(when)  \(who): \(what)\(status == .delivered ? "" : " (\(status.rawValue)\(problem.map { ": \($0.escapedForDisplay)" } ?? ""))")"
    }

    /// Nil if it was this device.
    private func recipient(named name: String, labels: Labels) -> String? {
        switch conversation {
        case .group: name.escapedForDisplay
        case _ where direction != .outgoing: nil
        case .device(let id): labels.brief(Device(id: id, name: name))
        case .guest: "the guest \(name.escapedForDisplay)"
        }
    }
}
