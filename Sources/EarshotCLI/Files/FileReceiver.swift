import Earshot
import EarshotApp

/// Takes files for `receive`, and reports them.
struct FileReceiver: Sendable {
    static let folderOption = Option(name: "to", value: "DIR", help: "Where files go (default: the Downloads folder)")
    static let sizeOption = Option(
        name: "max-size", value: "N", help: "Decline anything larger, in bytes or as 500M or 2G")

    let folder: String
    private let doorkeeper: Doorkeeper
    private let gate: FileGate

    private var context: Context { doorkeeper.context }

    init(doorkeeper: Doorkeeper, receipts: Receipts, takesOnlyOne: Bool) throws {
        let context = doorkeeper.context
        self.doorkeeper = doorkeeper
        folder = try Self.folder(in: context.arguments)
        gate = FileGate(
            node: doorkeeper.node, consent: context.consent, largest: try Self.largest(in: context.arguments),
            receipts: receipts, takesOnlyOne: takesOnlyOne,
            ask: { await doorkeeper.ask(Device($0.peer), who: $0.wish, timeLeft: $0.timeLeft, refuse: $0.refuse) },
            warn: { context.output.warning("declined", $0, about: $1) })
    }

    static func folder(in arguments: Arguments) throws -> String {
        try arguments.value(folderOption, expecting: "a folder") { $0.isEmpty ? nil : absolutePath($0) }
            ?? downloadsFolder()
    }

    static func largest(in arguments: Arguments) throws -> Int64? {
        try arguments.value(sizeOption, expecting: "a size such as 1000000, 500M or 2G", Int64.init(size:))
    }

    /// Opens the session that `earshot send` joins.
    func openSession() throws -> Session { try gate.openSession() }

    /// Runs until it is cancelled.
    /// - Parameters:
    ///   - offers: Of any session.
    ///   - ended: Called as each accepted transfer ends, with whether it arrived whole.
    func serve(_ offers: Incoming<FileOffer>, ended: @escaping @Sendable (Bool) -> Void = { _ in }) async {
        await withDiscardingTaskGroup { transfers in
            for await offer in offers {
                transfers.addTask {
                    if await self.gate.admits(offer) { ended(await self.receive(offer)) }
                }
            }
        }
    }

    func follow(_ session: Session) async {
        await context.output.reportInterruptions(of: session) { await gate.senderLeft($0) }
    }

    /// False if an offer has come first.
    func countAsOffer() async -> Bool { await gate.countAsOffer() }

    private func receive(_ offer: FileOffer) async -> Bool {
        let output = context.output
        let label = Labels(node: doorkeeper.node).full(offer.peer)
        if !output.isJSON { output.notice("Receiving \(offer.summary.label) from \(label)…") }
        let report = TransferReport(peer: Device(offer.peer), output: output, showsBar: true)
        do {
            return report.received(try await gate.receive(offer, into: folder) { report.update($0) }, into: folder)
        } catch {
            report.failedToReceive(error)
            return false
        }
    }
}
