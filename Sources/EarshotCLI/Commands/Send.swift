import Earshot
import EarshotApp
import EarshotFoundation

enum Send: ServiceCommand {
    static let update = Option(
        name: "update", help: "Bring the copy from an earlier transfer up to date, sending only what has changed")
    static let text = Option(
        name: "text", value: "TEXT", help: "Send this text in place of files; - reads standard input")
    static let queue = Option(
        name: "queue", help: "Hand it to the service, which delivers it when that paired device is there")
    static let also = Option(name: "also", value: "PEER", help: "With --queue, send it to this device too; repeatable")
    static let syntax = Syntax(
        name: "send", operands: "PEER PATH…", operandCount: 1...Int.max, summary: "Send files and folders, or a text",
        details: """
            Status 0 means that everything is stored and verified on the other side. Run again, it goes on with a transfer
            that is unfinished. Special files, unreadable ones, Earshot's private keys and links that leave their folder are
            skipped, with status 1. An update deletes nothing, and replaces no file that the receiver has changed.
            A LocalSend device says only that it has got each file, and cannot resume.
            """, options: [text, queue, also, update, .localSend, .pin, .plainHTTP, DirectWiFiOption.option])

    static func run(_ context: Context) async throws {
        let (operands, output) = (context.arguments.operands, context.output)
        guard context.arguments.has(queue) || !context.arguments.has(also) else {
            throw CommandError.usage("--also needs --queue.")
        }
        for option in [Option.pin, .plainHTTP] where context.arguments.has(option) && !context.arguments.has(.localSend)
        {
            throw CommandError.usage("\(option.spelling) needs --localsend.")
        }
        let text = try await SendText.text(in: context)
        guard text != nil || operands.count > 1 else {
            throw CommandError.usage("PATH is missing, or --text. Usage: \(syntax.usage)")
        }
        if context.arguments.has(queue) { return try await SendLater.handOver(text, context) }
        if let text { return try await SendText.send(text, context) }
        try await context.withNode(listens: false) { node in
            let files = try await select(operands, on: node)
            if try await LocalSendSender.send(.files(files), from: node, context) { return }
            let selection = context.arguments.has(update) ? files.asUpdate() : files
            let session = try node.openSession(
                admitting: context.consent.outgoing,
                options: Ability.files.jobOptions)
            let summary = try FileGate.context(for: selection.summary)
            let peer = try await PeerFinder(operands[0], taking: .files, node: node, context: context).reach {
                peer, timeLeft in
                if !output.isJSON { output.notice("Offering \(selection.summary.label)…") }
                return try await session.invite(peer, context: summary, timeout: timeLeft)
            }
            async let _ = output.reportInterruptions(of: session)
            async let _ = context.direct.speedUp(sending: selection.summary.byteCount, to: peer, in: session)
            let report = TransferReport(peer: Device(peer), output: output, showsBar: true)
            defer { report.stopped() }
            do {
                let result = try await toleratingSkips {
                    try await session.sendFiles(selection, to: peer, timeout: context.timeout) { report.update($0) }
                }
                let isWhole = report.sent(result)
                if selection.summary.isUpdate { output.reportIfNewCopy(result) }
                guard isWhole else { throw CommandError.reported }
            } catch {
                throw CommandError(endingTransfer: error)
            }
        }
    }

    static func run(_ context: Context, in service: Service) async throws {
        try await SendLater.queue(context, in: service.messenger)
    }

    /// Swift has replaced any bytes in them that are not UTF-8, and a file's name may have such.
    private static func originalBytes(of operands: ArraySlice<String>) -> [[UInt8]] {
        var rest = EarshotCommand.rawArguments[...]
        return operands.map { operand in
            rest = rest.drop { !String(decoding: $0, as: UTF8.self).utf8.elementsEqual(operand.utf8) }
            return rest.popFirst() ?? Array(operand.utf8)
        }
    }

    static func select(_ operands: [String], on node: Node) async throws -> FileSelection {
        do {
            return try await node.selectFiles(
                bytePaths: originalBytes(of: operands.dropFirst()).map(pathAsMeant(bytes:)))
        } catch let error as EarshotError where error.code == .storage {
            let isReversed = FileManager.default.fileExists(atPath: operands[0])
            let isStream = error.cause == nil || operands.contains { $0.hasPrefix("/dev/") || $0 == "-" }
            let isLink = operands.dropFirst().contains { $0.hasPrefix("http://") || $0.hasPrefix("https://") }
            let hint =
                isLink
                ? " To send a link, put --text before it."
                : isReversed
                    ? " The device comes first: \(syntax.usage)" : isStream ? " \"earshot pipe\" sends a stream." : ""
            throw CommandError(code: error.code.description, message: error.message + hint)
        }
    }
}

extension CommandError {
    /// With the way to go on, if the transfer was only cut short.
    init(endingTransfer error: any Error) {
        let failure = CommandError(error)
        guard ["interrupted", "disconnected"].contains(failure.code) else {
            self = failure
            return
        }
        self.init(code: failure.code, message: "\(failure.message) Run the same command again to go on from here.")
    }
}
