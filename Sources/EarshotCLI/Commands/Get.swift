import Earshot
import EarshotApp

enum Get: Command {
    static let list = Option(name: "list", help: "List the files and their sizes, and fetch nothing")
    static let update = Option(
        name: "update", help: "Bring the copy from an earlier get up to date, fetching only what has changed")
    static let syntax = Syntax(
        name: "get", operands: "PEER [NAME…]", operandCount: 1...Int.max,
        summary: "Fetch files from a device that shares a folder",
        details: """
            Each NAME is a path within that folder; with none, the whole folder comes. Status 0 means that everything is
            stored and verified here. Run again, it goes on with a transfer that is unfinished.
            """, options: [list, FileReceiver.folderOption, update, FileReceiver.sizeOption])

    static func run(_ context: Context) async throws {
        let (arguments, output) = (context.arguments, context.output)
        let paths = Array(arguments.operands.dropFirst())
        let (folder, largest) = (try FileReceiver.folder(in: arguments), try FileReceiver.largest(in: arguments))
        if arguments.has(list), arguments.has(update) {
            throw CommandError.usage("--list and --update do not go together.")
        }
        if !arguments.has(list) { try requireWritable(folder) }
        try await context.withNode(listens: false) { node in
            let session = try node.openSession(admitting: context.consent.outgoing, options: Ability.share.jobOptions)
            let peer = try await PeerFinder(arguments.operands[0], taking: .share, node: node, context: context).reach {
                try await session.invite($0, timeout: $1)
            }
            async let _ = output.reportInterruptions(of: session)
            guard !arguments.has(list) else {
                let skipped = try await asMeant(paths) {
                    try await session.listFiles($0, of: peer) { show($0, on: output) }
                }
                return output.report(skipped.map { ($0.path, $0.reason) }, by: Device(peer))
            }
            let offer = try await asMeant(paths) {
                try await session.requestFiles($0, from: peer, updating: arguments.has(update))
            }
            if let largest, offer.summary.byteCount > largest {
                await offer.decline(reason: "it takes at most \(largest.inBytes)")
                throw CommandError(
                    code: "tooLarge",
                    message: "Did not fetch \(offer.summary.label), since --max-size allows \(largest.inBytes).")
            }
            try await fetch(offer, into: folder, output: output)
        }
    }

    /// A name may really end in a space, so one is taken for stray only if nothing has that name.
    private static func asMeant<Value>(_ paths: [String], _ ask: ([String]) async throws -> Value) async throws -> Value
    {
        let trimmed = paths.map(withoutStraySpace)
        do { return try await ask(paths) } catch EarshotError.Code.declined where trimmed != paths {
            return try await ask(trimmed)
        }
    }

    private static func fetch(_ offer: FileOffer, into folder: String, output: Output) async throws {
        if !output.isJSON { output.notice("Fetching \(offer.summary.label)…") }
        let report = TransferReport(peer: Device(offer.peer), output: output, showsBar: true)
        defer { report.stopped() }
        do {
            let result = try await offer.acceptUpdate(into: folder, progress: report.update)
            let isWhole = report.received(result, into: folder)
            if offer.summary.isUpdate { output.reportIfNewCopy(result) }
            guard isWhole else { throw CommandError.reported }
        } catch {
            throw CommandError(endingTransfer: error)
        }
    }

    private static func show(_ entry: SharedEntry, on output: Output) {
        guard !output.isJSON else {
            return output.emit(
                "entry",
                ["path": .string(entry.path), "bytes": .number(entry.byteCount), "kind": .string(entry.kind.rawValue)])
        }
        let size = entry.kind == .file ? entry.byteCount.inBytes : entry.kind.rawValue
        let padding = String(repeating: " ", count: max(0, 10 - size.count))
        output.print("\(padding)\(size)  \(entry.path.escapedForDisplay)\(entry.kind == .folder ? "/" : "")")
    }
}
