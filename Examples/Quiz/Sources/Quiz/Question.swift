import Earshot
import Foundation

/// One question of a file in which each has a `?`, and has its choices on the lines below. The right one starts with `*`.
struct Question {
    let text: String
    var choices: [String] = []
    var rightChoices: [Int] = []

    var rightChoice: Int { rightChoices[0] }

    static func read(from path: String) throws -> [Question] {
        guard let file = try? String(contentsOfFile: path, encoding: .utf8) else {
            throw Refusal("Cannot read \(path) as UTF-8 text.")
        }
        var questions: [Question] = []
        for line in file.split(whereSeparator: \.isNewline).map({ $0.trimmingCharacters(in: blanks) })
        where !line.isEmpty {
            guard line.hasPrefix("*") || !line.contains(where: "?？؟".contains), var last = questions.popLast() else {
                questions.append(Question(text: line))
                continue
            }
            if line.hasPrefix("*") { last.rightChoices.append(last.choices.count) }
            last.choices.append(line.trimmingPrefix("*").trimmingCharacters(in: blanks))
            questions.append(last)
        }
        if let odd = questions.first(where: { !(2...4).contains($0.choices.count) || $0.rightChoices.count != 1 }) {
            throw Refusal("\"\(odd.text)\" needs 2 to 4 choices, one of them with a *. Each question needs a ?.")
        }
        guard !questions.isEmpty else { throw Refusal("\(path) has no questions.") }
        return questions
    }

    private static let blanks = CharacterSet.whitespaces.union(["\u{FEFF}"])
}
