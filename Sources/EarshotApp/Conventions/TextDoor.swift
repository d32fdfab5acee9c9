import Earshot

/// Takes single texts from devices that are in no chat with this one.
///
/// A sender joins, sends one text and leaves, so a person's yes covers that text and no more.
public struct TextDoor: Sendable {
    /// What follows a sender's name in the question. A stranger's words are not shown before the answer.
    public static let wish = "wants to send a text"

    static let onlyOne = "it has agreed to one text"

    public let session: Session
    private let consent: Consent

    /// - Parameters:
    ///   - node: The receiver.
    ///   - consent: Who need not be asked about.
    ///   - ask: Asks the person.
    public init(node: Node, consent: Consent, ask: @escaping @Sendable (Invitation) async -> Bool) throws {
        self.consent = consent
        session = try node.openSession(admitting: consent.admission(asking: ask), options: Ability.text.jobOptions)
    }

    /// Runs until the session is left, or it is cancelled.
    /// - Parameters:
    ///   - receipts: A text that has come before is confirmed, and not kept again.
    ///   - keep: Stores or shows a text. Its sender is told of success only then, and hears of a `Refusal`.
    public func takeTexts(unlessIn receipts: Receipts, _ keep: (ChatText, _ sender: Peer) async throws -> Void) async {
        var served: Set<Peer> = []
        try? await session.handleEvents { event in
            if case .left(let sender, _) = event { served.remove(sender) }
            guard case .message(let message) = event else { return }
            guard
                consent.needsNoQuestion(about: message.sender.id, at: session.node)
                    || served.insert(message.sender).inserted
            else {
                throw Refusal(Self.onlyOne)
            }
            guard let line = ChatText(message) else { throw Refusal(ChatText.unknownKind) }
            guard line.text.utf8.count <= Entry.largestIncomingText else {
                throw Refusal("it takes texts of up to 1 MiB; send this one as a file")
            }
            let receipt = Receipts.Key(line, from: message.sender)
            if let receipt, await receipts.contains(receipt) { return }
            try await keep(line, message.sender)
            if let receipt { await receipts.insert(receipt) }
        }
    }

    /// Returns when the other device has stored or shown the text.
    /// - Parameters:
    ///   - text: Of up to 1 MiB.
    ///   - node: The sender.
    ///   - consent: For its group key.
    ///   - invite: Invites the device into the session that it is given.
    public static func send(_ text: String, from node: Node, consent: Consent, invite: (Session) async throws -> Peer)
        async throws -> Peer
    {
        try await node.withSession(admitting: consent.outgoing, options: Ability.text.jobOptions) { session in
            let peer = try await invite(session)
            try await session.sendWithReceipt(ChatText.Private(text: text), to: peer).waitUntilConfirmed()
            return peer
        }
    }
}
