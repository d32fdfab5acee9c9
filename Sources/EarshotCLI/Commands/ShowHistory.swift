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
        for (entry, conversation) in found where output.isWorking {
            guard output.isJSON else {
                output.print(
                    entry.inOneLine(
                        to: entry.direction == .outgoing || entry.conversation == .group ? conversation : nil))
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
    func inOneLine(to recipient: String?) -> String {
        let parts = Calendar(identifier: .gregorian).dateComponents([.year, .month, .day, .hour, .minute], from: time)
        let two = { (number: Int?) in String(100 + (number ?? 0)).dropFirst() }
        let when = "\(parts.year ?? 0)-\(two(parts.month))-\(two(parts.day)) \(two(parts.hour)):\(two(parts.minute))"
        let who = sender + (recipient.map { " → \($0)" } ?? "")
        let what = transfer.map { "[\($0.label)]" } ?? text.escapedForDisplay
        return
            "\(when)  \(who.escapedForDisplay): \(what)\(status == .delivered ? "" : " (\(status.rawValue)\(problem.map { ": \($0.escapedForDisplay)" } ?? ""))")"
    }
}
