import Earshot

enum Generate: Command {
    static let syntax = Syntax(
        name: "generate", operands: "bash|zsh|fish|man", operandCount: 1...1,
        summary: "Print a shell's completions, or the man page",
        details: "The packages install all four. Without one, in bash: source <(earshot generate bash)")

    static func run(_ context: Context) async throws {
        guard !context.output.isJSON else { throw CommandError.usage("This prints a file, so it takes no --json.") }
        let commands = EarshotCommand.commands.map { $0.syntax }
        let text =
            switch context.arguments.operands[0] {
            case "bash": BashCompletions.script(for: commands)
            case "zsh": ZshCompletions.script(for: commands)
            case "fish": FishCompletions.script(for: commands)
            case "man": ManPage.source(for: commands)
            case let other:
                throw CommandError.usage("Give bash, zsh, fish or man, not \"\(other.escapedForDisplay)\".")
            }
        context.output.print(text)
    }
}
