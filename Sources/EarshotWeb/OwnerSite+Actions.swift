import Earshot
import EarshotApp
import EarshotHTTP

// What the owner can do: each is a POST with a few fields.
extension OwnerSite {
    private struct About: Decodable {
        let conversation: ConversationID

        var device: PeerID { get throws { try conversation.device } }
    }

    private struct PerhapsAbout: Decodable {
        let conversation: ConversationID?
    }

    private struct Clearing: Decodable {
        let conversation: ConversationID?
        let all: Bool?

        /// Nil is everything, which a misspelt field must not mean.
        func target() throws -> ConversationID? {
            guard (conversation == nil) == (all == true) else {
                throw AppError("invalidArgument", "Give either \"conversation\", or \"all\": true.")
            }
            return conversation
        }
    }

    private struct Line: Decodable {
        let conversation: ConversationID
        let text: String
    }

    private struct Answer: Decodable {
        let prompt: Int
        let accept: Bool
    }

    private struct Link: Codable {
        let link: String
    }

    private struct Switch: Decodable {
        let isOn: Bool
    }

    private struct Comparison: Decodable {
        let digitsMatch: Bool
    }

    func action(named name: String) throws -> Handling {
        let messenger = messenger
        return switch name {
        case "invite": .action(About.self) { try await messenger.invite($0.device) }
        case "dial": .action(Link.self) { try await messenger.invite(link: $0.link) }
        case "link": .question(NoFields.self) { _ in Link(link: messenger.node.link.description) }
        case "disconnect":
            .action(About.self) { [guests] about in
                guard case .guest = about.conversation else {
                    return try await messenger.disconnect(about.conversation)
                }
                try await guests?.remove(about.conversation)
            }
        case "answer": .action(Answer.self) { try await messenger.answer(prompt: $0.prompt, isYes: $0.accept) }
        case "message": .action(Line.self) { try await messenger.send($0.text, to: $0.conversation) }
        case "read": .action(About.self) { await messenger.markRead($0.conversation) }
        case "cancel": .action(AboutEntry.self) { await messenger.cancel($0.entry) }
        case "visibility": .action(Switch.self) { try await messenger.setVisible($0.isOn) }
        case "pair":
            .action(PerhapsAbout.self) { about in
                guard let device = try about.conversation?.device else { return try await messenger.waitForPairing() }
                try await messenger.pair(with: device)
            }
        case "pairing": .action(Comparison.self) { try await messenger.answerPairing(digitsMatch: $0.digitsMatch) }
        case "forget": .action(About.self) { try await messenger.forget($0.device) }
        case "history": .action(Switch.self) { try await messenger.keepHistory($0.isOn) }
        case "clear": .action(Clearing.self) { try await messenger.clearHistory(of: $0.target()) }
        case "renew": .action(NoFields.self) { [guests] _ in guests?.server.renewLink() }
        case "uploads":
            .question(About.self) { [self] about in
                try uploads.add(Upload(in: uploadFolder, limit: .none, onlyHolding: true)) {
                    try await self.send($0, to: about.conversation)
                }
            }
        default: throw HTTPError.notFound
        }
    }
}

extension ConversationID {
    fileprivate var device: PeerID {
        get throws {
            guard case .device(let id) = self else { throw AppError("invalidArgument", "That is for a device only.") }
            return id
        }
    }
}
