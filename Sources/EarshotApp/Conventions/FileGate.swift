import Earshot
import EarshotFoundation

/// Decides which files may come in.
///
/// A sender that is in no chat puts its summary in its invitation. So a stranger is asked about once, with names and
/// size, and is no member of anything before the answer. Its offer must then be the one that was agreed to.
public actor FileGate {
    /// Files that a person is to be asked about.
    public struct Proposal: Sendable {
        public let peer: Peer
        public let summary: FileSummary
        /// Until the sender gives up, if that is known.
        public let timeLeft: Duration?
        /// Declines with a reason.
        public let refuse: @Sendable (String) async -> Void

        /// Set for the second question about an update, once it is known what would be replaced.
        fileprivate var replacedCount: Int?

        public var wish: String {
            if let replacedCount {
                let them = replacedCount == 1 ? "it" : "them"
                return
                    "would replace \(counted(replacedCount, "file")) that it sent before. You have not changed \(them), and if you decline, both versions are kept"
            }
            return summary.isUpdate
                ? "wants to update \(summary.label). You will be asked before any file is replaced"
                : "wants to send \(summary.label)"
        }
    }

    /// The reason for declining an outbox's job that has arrived before. To its sender that means success.
    static let arrivedBefore = "it has received this job already"

    private let node: Node
    private let receipts: Receipts
    private let consent: Consent
    private let largest: Int64?
    private let takesOnlyOne: Bool
    private let ask: @Sendable (Proposal) async -> Bool
    private let warn: @Sendable (String, Peer) async -> Void
    private var agreed: [Peer: FileSummary] = [:]
    private var hasAccepted = false
    private var cancelledJobs: [Receipts.Key] = []

    /// - Parameters:
    ///   - node: The receiver.
    ///   - consent: Who need not be asked about.
    ///   - largest: Anything larger is declined.
    ///   - receipts: The jobs that have arrived.
    ///   - takesOnlyOne: Whether everything after the first accepted offer is declined.
    ///   - ask: Asks the person. Its task is cancelled when the sender gives up.
    ///   - warn: Tells the person of an offer that was too large.
    public init(
        node: Node, consent: Consent, largest: Int64?, receipts: Receipts, takesOnlyOne: Bool = false,
        ask: @escaping @Sendable (Proposal) async -> Bool, warn: @escaping @Sendable (String, Peer) async -> Void
    ) {
        self.node = node
        self.consent = consent
        self.largest = largest
        self.receipts = receipts
        self.takesOnlyOne = takesOnlyOne
        self.ask = ask
        self.warn = warn
    }

    /// The context with which a sender invites.
    public static func context(for summary: FileSummary) throws -> [UInt8] { Array(try JSONEncoder().encode(summary)) }

    /// How many files, folders and links a limit on bytes allows: even empty ones take room.
    public static func mostEntries(within largest: Int64) -> Int64 { 1000 + largest / 512 }

    /// Opens the session that senders join.
    public nonisolated func openSession() throws -> Session {
        try node.openSession(
            admitting: consent.admission(asking: { await self.consider($0) }), options: Ability.files.jobOptions)
    }

    /// A sender's consent ends when it leaves.
    public func senderLeft(_ peer: Peer) { agreed[peer] = nil }

    /// Declines the offer, of any session, unless it is to be taken.
    public func admits(_ offer: FileOffer) async -> Bool {
        if let receipt = Receipts.Key(offer), await receipts.contains(receipt) {
            await offer.decline(reason: Self.arrivedBefore)
            return false
        }
        if let index = cancelledJobs.firstIndex(where: { $0 == Receipts.Key(offer) }) {
            cancelledJobs.remove(at: index)
            await offer.decline(reason: "it was cancelled there")
            return false
        }
        var reason = await objection(to: offer.summary, from: offer.peer)
        if reason == nil, !(await isWelcome(offer)) { reason = "" }
        // The answer may have taken long enough for another offer to get in.
        if let reason = reason ?? busyReason {
            await offer.decline(reason: reason)
            return false
        }
        hasAccepted = true
        return true
    }

    /// The person has stopped it. To an outbox that looks like a cut, so its next attempt is declined.
    func noteCancelled(_ offer: FileOffer) {
        if let job = Receipts.Key(offer) { cancelledJobs = (cancelledJobs + [job]).suffix(Outbox.mostJobs) }
    }

    /// For something else that counts as the one offer, such as a text. False if there has been one.
    public func countAsOffer() -> Bool { !exchange(&hasAccepted, with: true) }

    /// Receives an offer that it has admitted. A stranger's update replaces files only if the person agrees to that too.
    public nonisolated func receive(
        _ offer: FileOffer, into folder: String, progress: @Sendable (TransferProgress) -> Void
    ) async throws -> TransferResult {
        let result = try await offer.acceptUpdate(
            into: folder,
            confirm: { [self] count in
                if needsNoQuestion(offer.peer) { return true }
                return await ask(
                    Proposal(
                        peer: offer.peer, summary: offer.summary, timeLeft: nil, refuse: { _ in }, replacedCount: count)
                )
            }, progress: progress)
        if let receipt = Receipts.Key(offer), result.skippedCount == 0 { await receipts.insert(receipt) }
        return result
    }

    private nonisolated func needsNoQuestion(_ peer: Peer) -> Bool {
        consent.needsNoQuestion(about: peer.id, at: node)
    }

    private func consider(_ invitation: Invitation) async -> Bool {
        guard let summary = try? JSONDecoder().decode(FileSummary.self, from: Data(invitation.context)) else {
            invitation.decline(reason: "the invitation does not say what is to be sent")
            return false
        }
        if let objection = await objection(to: summary, from: invitation.peer) {
            invitation.decline(reason: objection)
            return false
        }
        let proposal = Proposal(
            peer: invitation.peer, summary: summary, timeLeft: invitation.timeLeft,
            refuse: { invitation.decline(reason: $0) })
        guard await ask(proposal) else { return false }
        agreed[invitation.peer] = summary
        return true
    }

    private func isWelcome(_ offer: FileOffer) async -> Bool {
        if needsNoQuestion(offer.peer) { return true }
        if agreed.removeValue(forKey: offer.peer) == offer.summary { return true }
        guard consent.acceptance == .ask else { return false }
        let proposal = Proposal(
            peer: offer.peer, summary: offer.summary, timeLeft: nil, refuse: { await offer.decline(reason: $0) })
        let answer = try? await firstResult(
            of: { [ask] in await ask(proposal) },
            {
                try await offer.waitUntilWithdrawn()
                return false
            })
        return answer ?? false
    }

    private var busyReason: String? { takesOnlyOne && hasAccepted ? "it takes only one transfer, and has one" : nil }

    private func objection(to summary: FileSummary, from peer: Peer) async -> String? {
        if let busyReason { return busyReason }
        guard let largest, summary.byteCount > largest || summary.entryCount > Self.mostEntries(within: largest)
        else { return nil }
        await warn("Declined \(summary.label) from \(peer): that is over --max-size.", peer)
        return "it takes at most \(largest.inBytes)"
    }
}
