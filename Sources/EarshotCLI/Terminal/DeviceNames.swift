import Earshot
import EarshotApp

/// Finds the device that a chat command names, among those that the app knows.
struct DeviceNames {
    private struct Match {
        let id: PeerID
        let conversation: Conversation
        let name: PeerName
        /// The text after the name.
        let rest: String
    }

    let messenger: Messenger
    let context: Context

    func device(named text: String) async throws -> PeerID {
        let match = try await match(startOf: text)
        guard match.rest.isEmpty else { throw noDevice(text) }
        return match.id
    }

    /// A device that is to be given something. Its name is held to its key, as on the command line.
    func recipient(startOf text: String) async throws -> (device: PeerID, rest: String) {
        let match = try await match(startOf: text)
        guard !match.conversation.isPaired else { return (match.id, match.rest) }
        let memory = NameMemory(of: match.name, home: context.home)
        if let pin = try await memory.recall() {
            guard pin.id == match.id else { throw memory.refusal(of: match.id, for: pin) }
        } else if match.conversation.state == .nearby, context.home != nil {
            // The finder pins the name once a handshake has proved the key.
            let finder = PeerFinder(match.name.text, taking: nil, node: messenger.node, context: context)
            return (try await finder.reach { try await messenger.node.probe($0, timeout: $1).peer.id }, match.rest)
        }
        return (match.id, match.rest)
    }

    func recipient(named text: String) async throws -> PeerID {
        _ = try await device(named: text)
        return try await recipient(startOf: text).device
    }

    /// A name may have spaces, so the longest start that names a device counts. A paired device's name means that one.
    private func match(startOf text: String) async throws -> Match {
        let known = await messenger.overview.conversations
        for end in [text.endIndex] + text.indices.filter({ text[$0].isWhitespace }).prefix(32).reversed() {
            let (start, rest) = (String(text[..<end]), String(text[end...].drop(while: \.isWhitespace)))
            let names = ([start] + (words(in: start).count == 1 ? words(in: start) : [])).map(PeerName.init)
            let all = known.compactMap { conversation -> Match? in
                guard case .device(let id) = conversation.id,
                    let name = names.first(where: { $0.matches(id: id, name: conversation.name) })
                else { return nil }
                return Match(id: id, conversation: conversation, name: name, rest: rest)
            }
            let ranks = [all.filter(\.conversation.isPaired), all.filter { $0.conversation.state != .away }, all]
            guard let found = ranks.first(where: { !$0.isEmpty }) else { continue }
            guard found.count == 1 else { throw names[0].ambiguity(among: found.map { ($0.id, $0.conversation.name) }) }
            return found[0]
        }
        throw noDevice(String(text.prefix { !$0.isWhitespace }))
    }

    private func noDevice(_ text: String) -> CommandError {
        CommandError(code: "notFound", message: "There is no device \(PeerName(text: text).quoted). /peers lists them.")
    }
}
