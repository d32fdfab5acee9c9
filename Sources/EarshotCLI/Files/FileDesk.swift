import Earshot
import FoundationEssentials

/// Takes files for `receive` and `chat`.
///
/// `earshot send` puts its summary in its invitation. So a stranger is asked about once, with names and size, and is no
/// member of anything before the answer. Its offer must then be the one that was agreed to.
actor FileDesk {
    static let folderOption = Option(name: "to", value: "DIR", help: "Where files go (default: the Downloads folder)")
    static let sizeOption = Option(
        name: "max-size", value: "N", help: "Decline anything larger, in bytes or as 500M or 2G")

    nonisolated let folder: String
    private let doorkeeper: Doorkeeper
    private let largest: Int64?
    private let takesOnlyOne: Bool
    private let showsBar: Bool
    private var agreed: [Peer: FileSummary] = [:]
    private var hasAccepted = false
    private var running: Set<Task<Bool, Never>> = []

    private nonisolated var context: Context { doorkeeper.context }

    init(doorkeeper: Doorkeeper, takesOnlyOne: Bool = false, showsBar: Bool) throws {
        let arguments = doorkeeper.context.arguments
        self.doorkeeper = doorkeeper
        self.takesOnlyOne = takesOnlyOne
        self.showsBar = showsBar
        folder =
            try arguments.value(Self.folderOption, expecting: "a folder") { $0.isEmpty ? nil : absolutePath($0) }
            ?? downloadsFolder()
        largest = try arguments.value(
            Self.sizeOption, expecting: "a size such as 1000000, 500M or 2G", Int64.init(size:))
    }

    /// Opens the session that `earshot send` joins.
    nonisolated func openSession() throws -> Session {
        try doorkeeper.node.openSession(
            admitting: doorkeeper.admission { await self.consider($0) },
            options: Ability.files.jobOptions)
    }

    /// Runs until it is cancelled.
    /// - Parameters:
    ///   - offers: Of any session.
    ///   - ended: Called as each accepted transfer ends, with whether it arrived whole.
    nonisolated func serve(_ offers: Incoming<FileOffer>, ended: @escaping @Sendable (Bool) -> Void = { _ in }) async {
        await withDiscardingTaskGroup { transfers in
            for await offer in offers {
                transfers.addTask {
                    if await self.decide(on: offer) { ended(await self.receiveUnlessCancelled(offer)) }
                }
            }
        }
    }

    /// Follows the senders, whose consent ends when they leave.
    func follow(_ session: Session) async {
        await context.output.reportInterruptions(of: session) { agreed[$0] = nil }
    }

    private func consider(_ invitation: Invitation) async -> Bool {
        guard let summary = try? JSONDecoder().decode(FileSummary.self, from: Data(invitation.context)) else {
            invitation.decline(reason: "the invitation does not say what is to be sent")
            return false
        }
        if let objection = objection(to: summary, from: invitation.peer) {
            invitation.decline(reason: objection)
            return false
        }
        guard await doorkeeper.ask(about: invitation, who: "wants to send \(summary.label)") else { return false }
        agreed[invitation.peer] = summary
        return true
    }

    private func decide(on offer: FileOffer) async -> Bool {
        var reason = objection(to: offer.summary, from: offer.peer)
        if reason == nil, !(await isWelcome(offer)) { reason = "" }
        // The answer may have taken long enough for another offer to get in.
        if let reason = reason ?? objection(to: offer.summary, from: offer.peer) {
            await offer.decline(reason: reason)
            return false
        }
        hasAccepted = true
        return true
    }

    private func isWelcome(_ offer: FileOffer) async -> Bool {
        if context.groupKey != nil || context.acceptance == .all || doorkeeper.node.isPaired(offer.peer.id) {
            return true
        }
        if agreed.removeValue(forKey: offer.peer) == offer.summary { return true }
        guard context.acceptance == .ask else { return false }
        let answer = try? await firstResult(
            of: { [doorkeeper] in
                await doorkeeper.ask(offer.peer, who: "wants to send \(offer.summary.label)", timeLeft: nil) {
                    await offer.decline(reason: $0)
                }
            },
            {
                try await offer.waitUntilWithdrawn()
                return false
            })
        return answer ?? false
    }

    private func objection(to summary: FileSummary, from peer: Peer) -> String? {
        if takesOnlyOne, hasAccepted { return "it takes only one transfer, and has one" }
        // Even empty entries take room.
        guard let largest, summary.byteCount > largest || summary.entryCount > 1000 + largest / 512 else { return nil }
        context.output.warning(
            "declined", "Declined \(summary.label) from \(peer): that is over --max-size.", about: peer)
        return "it takes at most \(largest.inBytes)"
    }

    /// Says whether there were any.
    func cancelTransfers() -> Bool {
        for task in running { task.cancel() }
        return !running.isEmpty
    }

    private func receiveUnlessCancelled(_ offer: FileOffer) async -> Bool {
        let task = Task.detached { await self.receive(offer) }
        running.insert(task)
        defer { running.remove(task) }
        return await withTaskCancellationHandler {
            await task.value
        } onCancel: {
            task.cancel()
        }
    }

    private nonisolated func receive(_ offer: FileOffer) async -> Bool {
        let output = context.output
        let label = Labels(node: doorkeeper.node).full(offer.peer)
        if !output.isJSON { output.notice("Receiving \(offer.summary.label) from \(label)…") }
        let report = TransferReport(peer: offer.peer, output: output, showsBar: showsBar)
        do {
            return report.received(try await offer.accept(into: folder) { report.update($0) }, into: folder)
        } catch {
            report.stopped()
            let failure = CommandError(error)
            let isUnfinished = ["interrupted", "disconnected"].contains(failure.code)
            let kept =
                isUnfinished
                ? " What has come is kept, hidden, for a week; if \(offer.peer) sends it again, it goes on from there."
                : ""
            output.error(CommandError(code: failure.code, message: failure.message + kept))
            return false
        }
    }
}
