import Earshot

/// Shows a chat's events.
struct ChatPrinter {
    let session: Session
    let output: Output
    private var present: [Peer] = []

    init(session: Session, output: Output) {
        self.session = session
        self.output = output
    }

    private var labels: Labels { Labels(node: session.node, company: present) }

    mutating func show(_ event: SessionEvent) {
        switch event {
        case .joined(let peer):
            present.append(peer)
            output.status(
                "joined", ["peer": .peer(peer), "paired": .bool(session.node.isPaired(peer.id))],
                text: "\(labels.full(peer)) joined.")
            output.warnIfCopiedIdentity(peer, at: [session.address(of: peer)].compactMap(\.self), node: session.node)
        case .message(let message):
            let text = String(decoding: message.bytes, as: UTF8.self)
            output.result(
                "message", ["peer": .peer(message.sender), "text": .string(text)],
                text: "\(labels.brief(message.sender)): \(text.escapedForDisplay)")
        case .interrupted, .resumed:
            output.reportReachability(event, label: labels.brief)
        case .left(let peer, let departure):
            output.emit(
                "left",
                [
                    "peer": .peer(peer), "reason": .string(departure.reason.rawValue),
                    "unconfirmed": .number(departure.unconfirmed), "local": .bool(departure.isLocal),
                ])
            if !output.isJSON, let story = Self.story(of: departure) {
                let words = departure.message.isEmpty ? "" : ": \(departure.message.escapedForDisplay)"
                output.notice("\(labels.brief(peer)) \(story)\(words).")
            }
            present.removeAll { $0 == peer }
        case .couldNotJoin(let peer, let error):
            output.warning(error.code.description, CommandError(error).message, about: peer)
        @unknown default:
            break
        }
    }

    /// Nil when it is we who are leaving.
    private static func story(of departure: Departure) -> String? {
        switch departure.reason {
        case .left: departure.isLocal ? nil : "left"
        case .removed: departure.isLocal ? "was removed" : "removed this device"
        case .forgotten:
            departure.isLocal
                ? "is no longer paired, and was let go" : "has forgotten this device; pair again to rejoin"
        case .lost: "did not come back"
        case .restarted: "was restarted"
        case .protocolViolation: "was cut off for a fault in the protocol"
        @unknown default: "left"
        }
    }
}
