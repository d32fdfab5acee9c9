import Earshot
import Glibc

/// A subcommand: its manual entry, and what it does.
protocol Command: SendableMetatype {
    static var syntax: Syntax { get }
    static func run(_ context: Context) async throws
}

@main
enum EarshotCommand {
    static let version = "0.1.0"

    static var commands: [any Command.Type] {
        [
            Demo.self, ShowIdentity.self, ListPeers.self, Chat.self, Send.self, Receive.self, Pipe.self, Ping.self,
            Pair.self, ListTrusted.self, Trust.self,
            Forget.self, WriteKey.self, Doctor.self,
        ]
    }

    static func main() async {
        let words = CommandLine.arguments.dropFirst()
        let isJSON = words.prefix { $0 != "--" }.contains("--json")
        var output = Output(isJSON: isJSON)
        do {
            try requireUTF8Arguments()
            switch try Invocation(parsing: Array(words), commands: commands) {
            case .print(let text): output.print(text)
            case .run(let command, let arguments):
                // A pipe's standard output is the peer's alone.
                if command == Pipe.self { output = Output(isJSON: isJSON, resultsTo: STDERR_FILENO) }
                let context = try Context(arguments: arguments, output: output)
                try await context.signals.whileInterruptible { try await command.run(context) }
            }
            exit(output.hasFailed ? 1 : 0)
        } catch {
            let failure = CommandError(error)
            if !failure.isReported { output.error(failure) }
            exit(failure.isUsage ? 2 : 1)
        }
    }

    /// Swift would quietly replace the bad bytes, and so name another device or file.
    private static func requireUTF8Arguments() throws {
        for index in 1..<Int(max(1, CommandLine.argc)) {
            guard let word = CommandLine.unsafeArgv[index], String(validatingCString: word) == nil else { continue }
            throw CommandError.usage("The argument \"\(String(cString: word).escapedForDisplay)\" is not UTF-8.")
        }
    }
}
