import Earshot
import EarshotLibC

/// A subcommand: its manual entry, and what it does.
protocol Command: SendableMetatype {
    static var syntax: Syntax { get }
    static func run(_ context: Context) async throws
}

@main
enum EarshotCommand {
    static let version = "0.2.0"

    static var commands: [any Command.Type] {
        let common: [any Command.Type] = [
            Demo.self, ShowIdentity.self, ListPeers.self, Chat.self, UserInterface.self, Serve.self, Send.self,
            Receive.self,
            Share.self, Get.self, Pipe.self, ShowOutbox.self, ListRequests.self, Accept.self, Decline.self,
            ShowHistory.self, Ping.self,
            Pair.self, ListTrusted.self, Trust.self,
            Forget.self, WriteKey.self,
        ]
        #if os(Linux)
            return common + [HostHotspot.self, Doctor.self, Generate.self]
        #else
            return common + [Doctor.self, Generate.self]
        #endif
    }

    static func main() async {
        reserveStandardDescriptors()
        tuneProcess()
        // Or Avahi's dns_sd would tell the user to have this program rewritten.
        setenv("AVAHI_COMPAT_NOWARN", "1", 0)
        let words = CommandLine.arguments.dropFirst()
        let isJSON = words.prefix { $0 != "--" }.contains("--json")
        var output = Output(isJSON: isJSON)
        do {
            switch try Invocation(parsing: Array(words), commands: commands) {
            case .print(let text): output.print(text)
            case .run(let command, let arguments):
                try requireUTF8Arguments(except: command == Send.self ? arguments.operands.dropFirst() : [])
                try requireSpareDescriptors()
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

    static var rawArguments: [[UInt8]] {
        (1..<Int(max(1, CommandLine.argc))).compactMap { index in
            CommandLine.unsafeArgv[index].map { Array(UnsafeRawBufferPointer(start: $0, count: strlen($0))) }
        }
    }

    /// Swift would quietly replace the bad bytes, and so name another device or folder.
    private static func requireUTF8Arguments(except paths: ArraySlice<String>) throws {
        let repaired = rawArguments.filter { String(validating: $0, as: UTF8.self) == nil }.map {
            String(decoding: $0, as: UTF8.self)
        }
        guard let word = Set(repaired).subtracting(paths).first else { return }
        throw CommandError.usage("The argument \"\(word.escapedForDisplay)\" is not UTF-8.")
    }
}
