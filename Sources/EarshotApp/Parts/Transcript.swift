import Earshot

/// Turns a chat's events into the entries of its conversations.
struct Transcript {
    struct Reading {
        /// Each with its conversation's name, if only the event knows that.
        var entries: [(entry: Entry, name: String?)] = []
        /// Why a message has not become an entry.
        var refusal: String?
    }

    private let node: Node
    /// Who is here as of the event in hand. The session may be further on.
    private var present: [Peer] = []

    init(node: Node) { self.node = node }

    /// `line` is what a message holds.
    mutating func read(_ event: SessionEvent, line: ChatText?) -> Reading {
        switch event {
        case .joined(let peer):
            present.append(peer)
            return note("\(label(of: peer)) joined.", about: peer)
        case .left(let peer, let departure):
            defer { present.removeAll { $0 == peer } }
            return note("\(label(of: peer)) \(departure.story ?? "was disconnected").", about: peer)
        case .couldNotJoin(let peer, let error):
            return note(error.message, about: peer)
        case .message(let message):
            return line.map { read($0, from: message.sender) } ?? Reading()
        default:
            return Reading()
        }
    }

    private func read(_ line: ChatText, from sender: Peer) -> Reading {
        guard line.text.utf8.count <= Entry.largestIncomingText else {
            let size = Int64(line.text.utf8.count).inBytes
            var reading = note(
                "\(label(of: sender)) sent a line of \(size), too long to keep.", about: sender)
            reading.refusal = "it keeps lines of up to 1 MiB; send this one as a file"
            return reading
        }
        let isShared = !line.isPrivate && present.contains { $0.id != sender.id }
        // In a group the name is all that says who spoke, so it must not be mistaken.
        let name = isShared ? label(of: sender) : sender.name
        let entry = Entry(
            conversation: isShared ? .group : .device(sender.id), direction: .incoming, sender: name, text: line.text,
            status: .delivered)
        return Reading(entries: [(entry, isShared ? nil : sender.name)])
    }

    private func label(of peer: Peer) -> String { Labels(node: node, company: present).brief(peer) }

    private func note(_ text: String, about peer: Peer) -> Reading {
        let places: [ConversationID] = [.device(peer.id)] + (Set(present.map(\.id)).count > 1 ? [.group] : [])
        return Reading(entries: places.map { (Entry(note: text, in: $0), nil) })
    }
}
