import Earshot
import EarshotLocalSend

extension LocalSendDevice: NamedDevice {}
extension LocalSendOffer: NamedDevice {}

/// Applies Earshot's consent and limits to what LocalSend devices send, and hands on what gets in.
public struct LocalSendGate: LocalSendRecipient {
    /// What the app does about an offer.
    public protocol Owner: Sendable {
        /// Nil if the person agrees, and otherwise the reason for the sender, which may be empty.
        func objection(from sender: Device, about kind: Prompt.Kind, wish: String) async -> String?
        func warn(_ text: String, about sender: Device) async
        /// Asked last. False turns it away as one too many.
        func takesOneMore() async -> Bool
        /// The sender is told of success only if this returns.
        func keep(_ text: String, from sender: Device) async throws
        func follow(_ arrival: Arrival) async
    }

    public let folder: String
    private let node: Node
    private let consent: Consent
    private let largest: Int64?
    private let owner: any Owner

    /// - Throws: With a group key, which no LocalSend device could prove to hold.
    public init(node: Node, consent: Consent, folder: String, largest: Int64?, owner: any Owner) throws {
        try Self.requireNoGroupKey(in: consent)
        (self.node, self.consent, self.folder, self.largest, self.owner) = (node, consent, folder, largest, owner)
    }

    public static func requireNoGroupKey(in consent: Consent) throws {
        guard consent.groupKey != nil else { return }
        throw AppError(
            "usage", "LocalSend cannot be on with --key-file: the key alone decides who gets in, and it has none.")
    }

    public var hearsStrangers: Bool { consent.acceptance != .paired }

    public func objection(to offer: LocalSendOffer) async -> String? {
        let (sender, label) = (Device(localSend: offer), offer.text == nil ? offer.label : "a text")
        if offer.text != nil, offer.byteCount > Entry.largestIncomingText { return "It takes texts of up to 1 MiB." }
        if offer.text == nil, let largest,
            offer.byteCount > largest || offer.entryCount > FileGate.mostEntries(within: largest)
        {
            await owner.warn("Declined \(label) from \(sender): that is over --max-size.", about: sender)
            return "It takes at most \(largest.inBytes)."
        }
        if consent.acceptance != .all, !(offer.hasCertificate && node.isPaired(offer.id)) {
            guard consent.acceptance == .ask else { return "It takes only what trusted devices send." }
            let way = offer.hasCertificate ? "by LocalSend" : "by LocalSend, with no certificate"
            let kind: Prompt.Kind = offer.text == nil ? .files : .text
            if let reason = await owner.objection(from: sender, about: kind, wish: "wants to send \(label) \(way)") {
                return reason
            }
        }
        return await owner.takesOneMore() ? nil : "It takes only one transfer, and has one."
    }

    public func keep(_ text: String, of offer: LocalSendOffer) async throws {
        do { try await owner.keep(text, from: Device(localSend: offer)) } catch {
            throw EarshotError(.storage, "The text could not be kept.")
        }
    }

    public func follow(_ arrival: Arrival) async { await owner.follow(arrival) }
}

extension LocalSendOffer {
    public var label: String { transfer.label(entryCount: entryCount) }

    var transfer: Transfer {
        Transfer(
            fileCount: fileCount, itemCount: names.count, total: byteCount,
            items: names.prefix(Transfer.itemsListed).map(Transfer.Item.init(name:)))
    }
}

extension LocalSendOutcome {
    /// What a person is told if not all has arrived.
    public var problem: String? {
        let arrived = fileCount == 0 ? "" : " \(counted(fileCount, "file")) had arrived whole."
        if failure is CancellationError { return "It was stopped here." + arrived }
        if let failure { return AppError(failure).message + arrived }
        return skipped.first.map { first in
            "\(skipped.count) \(skipped.count == 1 ? "entry was" : "entries were") skipped, such as \("\(first.path): \(first.reason)".escapedForDisplay). The rest has arrived."
        }
    }
}
