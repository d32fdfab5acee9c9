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

    private struct AboutJob: Decodable {
        let job: String
        let pin: String?
    }

    private struct Dropping: Decodable {
        let conversation: ConversationID
        let resumable: Bool?
    }

    private struct Choice: Decodable {
        let selection: Int
        let conversations: [ConversationID]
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
        let (messenger, guests) = (messenger, guestSwitch.guests)
        return switch name {
        case "invite": .action(About.self) { try await messenger.chat.invite($0.device) }
        case "dial": .action(Link.self) { try await messenger.chat.invite(link: $0.link) }
        case "link": .question(NoFields.self) { _ in Link(link: messenger.node.link.description) }
        case "disconnect":
            .action(About.self) { about in
                guard case .guest = about.conversation else {
                    return await messenger.chat.disconnect(about.conversation)
                }
                try await guests?.remove(about.conversation)
            }
        case "answer": .action(Answer.self) { try await messenger.questions.answer($0.prompt, isYes: $0.accept) }
        case "message": .action(Line.self) { try await messenger.send($0.text, to: $0.conversation) }
        case "read": .action(About.self) { await messenger.timeline.markRead($0.conversation) }
        case "cancel": .action(AboutEntry.self) { await messenger.timeline.cancel($0.entry) }
        case "delete": .action(AboutEntry.self) { try await messenger.timeline.delete($0.entry) }
        case "visibility": .action(Switch.self) { try await messenger.neighbours.setVisible($0.isOn) }
        case "pair":
            .action(PerhapsAbout.self) { about in
                guard let device = try about.conversation?.device else {
                    return try await messenger.pairing.waitForDevice()
                }
                try await messenger.pairing.pair(with: device)
            }
        case "pairing": .action(Comparison.self) { try await messenger.pairing.answer(digitsMatch: $0.digitsMatch) }
        case "forget": .action(About.self) { try await messenger.node.forget($0.device) }
        case "history": .action(Switch.self) { try await messenger.timeline.keepHistory($0.isOn) }
        case "clear": .action(Clearing.self) { try await messenger.timeline.clear($0.target()) }
        case "guests":
            .action(Switch.self) { [guestSwitch] in
                try await guestSwitch.set($0.isOn)
                try await messenger.switches.set(.guests, $0.isOn)
            }
        case "renew": .action(NoFields.self) { _ in guests?.server.renewLink() }
        case "retry":
            .action(AboutJob.self) { about in
                if let pin = about.pin, let job = await messenger.outbox.jobs.first(where: { $0.id == about.job }) {
                    await messenger.localSend.use(pin: pin, for: job.device.id)
                }
                try await messenger.outbox.retry(about.job)
            }
        case "trust": .action(About.self) { try await messenger.localSend.trust($0.device) }
        case "localsend":
            .action(Switch.self) {
                try await messenger.localSend.set($0.isOn)
                if await messenger.overview.canKeepHistory { try await messenger.switches.set(.localsend, $0.isOn) }
            }
        case "discard": .action(AboutJob.self) { try await messenger.outbox.cancel($0.job) }
        case "selection":
            .action(Choice.self) { [self] in try await send(selection: $0.selection, to: $0.conversations) }
        case "uploads":
            .question(Dropping.self) { [drops] in
                try await drops.begin(for: $0.conversation, isResumable: $0.resumable == true)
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
