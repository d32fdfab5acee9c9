enum FishCompletions {
    static func script(for commands: [Syntax]) -> String {
        let names = commands.map { "complete -c earshot -n '__earshot_at \"\"' -a \($0.name) -d \(quoted($0.summary))" }
        let shared = Option.shared.map { "complete -c earshot \(specification($0))" }
        return #"""
            # fish completion for earshot, made by "earshot generate fish".

            # Whether the line so far has this command, and a number of operands that passes a test such as "-eq 0".
            function __earshot_at --argument-names command comparison number
                set -l words
                set -l is_value false
                for word in (commandline -opc)[2..-1]
                    if $is_value
                        set is_value false
                    else if contains -- $word \#(Completions.optionsWithValues(in: commands).joined(separator: " "))
                        set is_value true
                    else if not string match -qr -- '^(-.|help$)' $word
                        set -a words $word
                    end
                end
                test "$words[1]" = "$command"; or return
                test -z "$comparison"; or test (count $words[2..-1]) $comparison $number
            end

            function __earshot_peers
                \#(Completions.pairedNames)
            end

            complete -c earshot -f
            \#((names + shared + commands.flatMap(lines)).joined(separator: "\n"))
            """#
    }

    private static func lines(_ command: Syntax) -> [String] {
        let start = "complete -c earshot -n '__earshot_at \(command.name)"
        let operands = command.operandList.enumerated().compactMap { position, operand in
            candidates(operand.kind).map { "\(start) \(operand.repeats ? "-ge" : "-eq") \(position)' \($0)" }
        }
        return command.options.map { "\(start)' \(specification($0))" } + operands
    }

    private static func specification(_ option: Option) -> String {
        let value = option.kind.map { [$0 == .file ? "-r" : "-x", candidates($0)].compactMap(\.self) } ?? []
        return (["-l", option.name] + value + ["-d", quoted(option.help)]).joined(separator: " ")
    }

    private static func candidates(_ kind: ValueKind) -> String? {
        switch kind {
        case .text: nil
        case .file: "-F"
        case .folder: "-a '(__fish_complete_directories)'"
        case .interface: "-a '(\(Completions.interfaceNames))'"
        case .peer: "-a '(__earshot_peers)'"
        case .choice(let words): "-a \(quoted(words.joined(separator: " ")))"
        }
    }

    private static func quoted(_ text: String) -> String { "'\(text.escaping("'\\"))'" }
}
