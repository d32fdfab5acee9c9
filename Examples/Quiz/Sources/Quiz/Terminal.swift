import Earshot
import Foundation

/// The keyboard and the screen.
enum Terminal {
    static func lines() -> AsyncStream<String> {
        AsyncStream { lines in
            Thread.detachNewThread {
                while let line = readLine() { lines.yield(line) }
                lines.finish()
            }
        }
    }

    /// Replaces what is on the screen.
    static func show(_ parts: String...) {
        FileHandle.standardOutput.write(Data("\u{1B}[H\u{1B}[2J\(parts.joined(separator: "\n\n"))\n".utf8))
    }
}

extension Screen {
    /// Names and questions come from others, so they are escaped.
    var text: String {
        var lines = [
            stage == .lobby
                ? "Waiting for players" : stage == .over ? "Final scores" : "Question \(round) of \(rounds)", "",
        ]
        if stage == .asking || stage == .revealing {
            lines +=
                [question, ""] + choices.enumerated().map { "\($0 == rightChoice ? "✓" : " ") \($0 + 1). \($1)" } + [""]
        }
        lines += scores.prefix(12).map {
            "\(String(format: "%6d", $0.points))  \($0.name)\(stage == .asking && $0.hasAnswered ? " ✓" : "")"
        }
        if scores.count > 12 { lines.append("        and \(scores.count - 12) more") }
        return lines.map(\.escapedForDisplay).joined(separator: "\n")
    }
}
