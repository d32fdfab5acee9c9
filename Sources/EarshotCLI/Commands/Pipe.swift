import Earshot
import EarshotApp
import EarshotLibC

enum Pipe: Command {
    static let syntax = Syntax(
        name: "pipe", operands: "[PEER]", operandCount: 0...1, summary: "Join standard input and output to a device's",
        details: """
            With no PEER it waits for one. Status 0 means that both directions have ended and were read to the end.
            For example: "earshot pipe | tar x" on one device, and "tar c dir | earshot pipe NAME" on the other.
            """)

    static func run(_ context: Context) async throws {
        let options = Ability.pipe.jobOptions
        let name = context.arguments.operands.first
        try await context.withNode(listens: name == nil) { node in
            let doorkeeper = Doorkeeper(context: context, node: node, style: .yesOrNo)
            let admission = doorkeeper.admission { await doorkeeper.ask(about: $0, who: "wants to join this pipe") }
            let session = try node.openSession(
                admitting: name == nil ? admission : context.consent.outgoing, options: options)
            let stream: ByteStream
            if let name {
                let peer = try await PeerFinder(name, taking: .pipe, node: node, context: context).reach {
                    try await session.invite($0, timeout: $1)
                }
                stream = try await session.openStream(named: "pipe", to: peer)
            } else {
                let streams = session.incomingStreams()
                try node.advertise(info: Ability.info([.pipe]))
                context.announce(node, as: "Waiting", reachedWith: "pipe")
                guard let first = await streams.first(where: { _ in true }) else { throw CancellationError() }
                node.stopAdvertising()
                stream = first
            }
            context.output.status(
                "joined", ["peer": .peer(stream.peer), "paired": .bool(node.isPaired(stream.peer.id))],
                text: "Joined to \(Labels(node: node).full(stream.peer)).")
            async let _ = context.output.reportInterruptions(of: session)
            try await relay(stream, output: context.output)
        }
    }

    private static func relay(_ stream: ByteStream, output: Output) async throws {
        // In `earshot pipe > file`, nobody means to type.
        let hasInput = !Input.standardIsTerminal || isatty(STDOUT_FILENO) == 1
        try await withThrowingTaskGroup { group in
            group.addTask {
                try await copyToOutput(stream)
                if hasInput, Input.standardIsTerminal, await !Input.standard.hasEnded {
                    output.notice("\(stream.peer) has finished. Ctrl-D ends this side.")
                }
            }
            group.addTask {
                if hasInput { try await copyInput(to: stream) }
                try await stream.finishAndWaitUntilRead()
            }
            do {
                for try await _ in group {}
            } catch {
                stream.close(reason: error is CancellationError ? "it was interrupted" : CommandError(error).message)
                throw error
            }
        }
    }

    private static func copyInput(to stream: ByteStream) async throws {
        try await firstResult(
            of: { while let bytes = try await Input.standard.block() { try await stream.write(bytes) } },
            {
                // Input may never come, so a stream that breaks must not wait for the next write to be noticed.
                try await stream.waitUntilClosed()
                try await stream.write([])
            })
    }

    private static func copyToOutput(_ stream: ByteStream) async throws {
        let isTerminal = isatty(STDOUT_FILENO) == 1
        var screen = ScreenText()
        while try await !stream.isAtEnd(), let bytes = try await stream.read() {
            let shown = isTerminal ? screen.escape(bytes) : bytes
            try await onOutput { writeAll(shown, to: STDOUT_FILENO) }
        }
        try await onOutput { [rest = screen.finish()] in writeAll(rest, to: STDOUT_FILENO) ?? endOutput() }
        // Only now does the peer hear that all has been read.
        _ = try await stream.read()
    }

    /// Gives the error's code if a file has not taken everything. FUSE and network file systems say so only now.
    private static func endOutput() -> Int32? {
        var status = stat()
        if fstat(STDOUT_FILENO, &status) == 0, [S_IFREG, S_IFBLK].contains(status.st_mode & S_IFMT) {
            if syncToDisk(STDOUT_FILENO) != 0, errno != EINVAL, errno != ENOTSUP { return errno }
            if close(dup(STDOUT_FILENO)) != 0 { return errno }
        }
        // The next program in the pipeline may need the end of its input before it gives us the end of ours.
        let nothing = open("/dev/null", O_WRONLY | O_CLOEXEC)
        if nothing >= 0 { dup2(nothing, STDOUT_FILENO) }
        return nil
    }

    private static func onOutput(_ work: @escaping @Sendable () -> Int32?) async throws {
        guard let code = try await abandonable(work) else { return }
        throw CommandError(code: "output", message: "Cannot write to standard output: \(describe(errno: code)).")
    }
}

/// Makes a peer's bytes harmless on a terminal, a piece at a time.
struct ScreenText {
    /// The start of a character whose rest has not come.
    private var held: [UInt8] = []

    mutating func escape(_ bytes: [UInt8]) -> [UInt8] {
        var whole = exchange(&held, with: []) + bytes
        held = whole.removeUnfinishedCharacter()
        let lines = whole.split(separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false)
        return Array(lines.map { String(decoding: $0, as: UTF8.self).escapedForDisplay }.joined(separator: "\n").utf8)
    }

    func finish() -> [UInt8] { Array(String(decoding: held, as: UTF8.self).utf8) }
}
