import Earshot
import EarshotApp

/// What a command line asks for.
enum Invocation {
    case print(String)
    case run(any Command.Type, Arguments)

    init(parsing words: [String], commands: [any Command.Type]) throws {
        var rest = words[...]
        var arguments = Arguments()
        var command: (any Command.Type)?
        var optionsHaveEnded = false
        while let word = rest.popFirst() {
            if word == "--", !optionsHaveEnded {
                optionsHaveEnded = true
            } else if word.hasPrefix("-"), word != "-", !optionsHaveEnded {
                try Self.parse(
                    option: ["-h": "--help", "-V": "--version", "-v": "--version"][word] ?? word, from: &rest,
                    for: command, of: commands, into: &arguments)
            } else if command != nil {
                arguments.operands.append(word)
            } else if word == "help" {
                arguments.values[.help] = [""]
            } else {
                command = try Self.command(named: word, among: commands)
            }
        }
        if arguments.has(.version) {
            self = .print("earshot \(EarshotCommand.version)")
        } else if arguments.has(.help) {
            self = .print(command.map { Help.page(for: $0.syntax) } ?? Help.overview(of: commands.map { $0.syntax }))
        } else if let command {
            try Self.check(arguments.operands, against: command.syntax)
            self = .run(command, arguments)
        } else {
            throw CommandError.usage("Give a command.\n\n\(Help.overview(of: commands.map { $0.syntax }))")
        }
    }

    private static func command(named name: String, among commands: [any Command.Type]) throws -> any Command.Type {
        if let command = commands.first(where: { $0.syntax.name == name }) { return command }
        let synonyms = [
            "unpair": "forget", "untrust": "forget", "list": "peers", "ls": "peers", "recv": "receive",
            "version": "--version", "completion": "generate", "completions": "generate", "man": "generate",
        ]
        let hint = (synonyms[name] ?? closest(to: name, among: commands.map { $0.syntax.name })).map {
            "Did you mean \"\($0)\"?"
        }
        throw CommandError.usage("There is no command \"\(name.escapedForDisplay)\". \(hint ?? "See earshot --help.")")
    }

    private static func parse(
        option word: String, from rest: inout ArraySlice<String>, for command: (any Command.Type)?,
        of commands: [any Command.Type], into arguments: inout Arguments
    ) throws {
        let spelling = String(word.prefix { $0 != "=" })
        let attached = spelling == word ? nil : String(word.dropFirst(spelling.count + 1))
        let known = (command?.syntax.options ?? []) + Option.shared
        guard let option = known.first(where: { $0.spelling == spelling }) else {
            let owner = commands.first { $0.syntax.options.contains { $0.spelling == spelling } }
            let near = closest(to: String(spelling.drop { $0 == "-" }), among: known.map(\.name))
            let hint =
                owner.map { "It goes after the command \"\($0.syntax.name)\"." } ?? near.map {
                    "Did you mean \"--\($0)\"?"
                }
                ?? "See earshot \(command.map { "\($0.syntax.name) " } ?? "")--help."
            throw CommandError.usage("There is no option \"\(spelling.escapedForDisplay)\" here. \(hint)")
        }
        guard option.value != nil else {
            guard attached == nil else { throw CommandError.usage("\(spelling) takes no value.") }
            arguments.values[option] = [""]
            return
        }
        // In `--name --json`, the value was more likely forgotten than meant to be "--json".
        guard let value = attached ?? (rest.first?.hasPrefix("--") == true ? nil : rest.popFirst()) else {
            throw CommandError.usage("\(spelling) needs a value: \(option.label).")
        }
        arguments.values[option, default: []].append(value)
    }

    private static func check(_ operands: [String], against syntax: Syntax) throws {
        if operands.count < syntax.operandCount.lowerBound {
            let missing = syntax.operandList[operands.count].placeholder
            throw CommandError.usage("\(missing) is missing. Usage: \(syntax.usage)")
        }
        if operands.count > syntax.operandCount.upperBound {
            let extra = operands[syntax.operandCount.upperBound].escapedForDisplay
            let hint =
                syntax.options.contains(FileReceiver.folderOption)
                ? "a folder goes after --to" : "put quotes round a name with spaces"
            throw CommandError.usage("\"\(extra)\" is one word too many; \(hint). Usage: \(syntax.usage)")
        }
    }
}

/// The candidate that a slip of the fingers would explain: a longer or shorter form, or at most two edits away.
func closest(to word: String, among candidates: [String]) -> String? {
    let typed = Array(word.lowercased().prefix(64))
    let scored = candidates.map { candidate in
        let isPart =
            min(typed.count, candidate.count) >= 3 && (candidate.starts(with: typed) || typed.starts(with: candidate))
        let distance = editDistance(typed, Array(candidate))
        return (candidate: candidate, distance: isPart ? min(distance, 2) : distance)
    }
    return scored.filter { $0.distance <= min(2, $0.candidate.count / 2) }.min { $0.distance < $1.distance }?.candidate
}

/// Insertions, deletions, replacements and swaps of neighbours each count as one.
private func editDistance(_ first: [Character], _ second: [Character]) -> Int {
    var rows = [Array(0...second.count)]
    for (i, one) in first.enumerated() {
        var row = [i + 1]
        for (j, other) in second.enumerated() {
            var best = min(row[j] + 1, rows[i][j + 1] + 1, rows[i][j] + (one == other ? 0 : 1))
            if i > 0, j > 0, one == second[j - 1], first[i - 1] == other { best = min(best, rows[i - 1][j - 1] + 1) }
            row.append(best)
        }
        rows.append(row)
    }
    return rows[first.count][second.count]
}
