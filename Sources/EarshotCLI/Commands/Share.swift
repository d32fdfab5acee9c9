import Earshot
import EarshotApp
import EarshotLibC

enum Share: Command {
    static let syntax = Syntax(
        name: "share", operands: "DIR", operandCount: 1...1, summary: "Let others fetch from a folder",
        details: """
            Those whom --accept admits can list and fetch all that DIR holds, with "earshot get". They can change nothing,
            and reach nothing outside it: no link in it is followed.
            """)

    static func run(_ context: Context) async throws {
        let folder = absolutePath(context.arguments.operands[0])
        try requireReadable(folder)
        try await context.withNode(listens: true) { node in
            let doorkeeper = Doorkeeper(context: context, node: node, style: .yesOrNo)
            let wish = "wants to read all of \(folder.escapedForDisplay)"
            let session = try node.openSession(
                admitting: doorkeeper.admission { await doorkeeper.ask(about: $0, who: wish) },
                options: Ability.share.jobOptions)
            let requests = session.fileRequests()
            try node.advertise(info: Ability.info([.share]))
            context.announce(node, as: "Sharing \(folder.escapedForDisplay)", reachedWith: "get", then: "--list")
            async let _ = context.output.reportInterruptions(of: session)
            await withDiscardingTaskGroup { group in
                for await request in requests {
                    group.addTask { await serve(request, from: folder, output: context.output) }
                }
            }
        }
    }

    private static func serve(_ request: FileRequest, from folder: String, output: Output) async {
        let report = TransferReport(peer: Device(request.peer), output: output, showsBar: true)
        defer { report.stopped() }
        do {
            if let result = try await request.serve(from: folder, progress: report.update) {
                _ = report.sent(result)
            } else if !output.isJSON {
                output.notice("\(request.peer) has listed the files.")
            }
        } catch {
            if let result = (error as? EarshotError)?.transfer {
                _ = report.sent(result)
            } else {
                // Another device's mistake is no failure of this command.
                let failure = CommandError(error)
                output.warning(failure.code, "For \(request.peer): \(failure.message)", about: request.peer)
            }
        }
    }

    private static func requireReadable(_ folder: String) throws {
        guard folder.contains(where: { $0 != "/" }) else {
            throw CommandError.usage("The root folder cannot be shared whole. Name a folder in it.")
        }
        guard access("\(folder)/.", R_OK) != 0 else { return }
        throw CommandError(
            code: "storage", message: "Cannot share \(folder.escapedForDisplay): \(describe(errno: errno)).")
    }
}
