import Earshot
import EarshotApp

/// Shows a chat's events.
struct ChatPrinter {
    private let session: Session
    private let output: Output
    /// Nil for a pipe, where a message is always one line.
    private let terminalStyle: Style?
    private var present: [Peer] = []

    init(session: Session, output: Output, style: Style? = nil) {
        (self.session, self.output, terminalStyle) = (session, output, style)
    }

    private var node: Node { session.node }
    private var labels: Labels { Labels(node: node, company: present) }

    mutating func show(_ update: Update) {
        switch update {
        case .chat(let event): show(event)
        case .line(let line, let sender): show(line, from: sender)
        case .text(let text, let sender): show(ChatText(private: text), from: sender)
        case .uploaded(let transfer, let guest):
            output.reportArrival(
                of: transfer.fileCount, bytes: transfer.total, at: transfer.items.compactMap(\.path), with: guest)
        default: break
        }
    }

    private mutating func show(_ event: SessionEvent) {
        switch event {
        case .joined(let peer):
            // A chat that attaches is told of the members first, and then perhaps of one of them again.
            guard !present.contains(peer) else { return }
            present.append(peer)
            output.status(
                "joined", ["peer": .peer(peer), "paired": .bool(node.isPaired(peer.id))],
                text: "\(labels.full(peer)) joined.")
            if let address = session.address(of: peer) { output.warnIfCopiedIdentity(peer, at: [address], node: node) }
        case .interrupted, .resumed:
            output.reportReachability(event, label: labels.brief)
        case .left(let peer, let departure):
            output.emit(
                "left",
                [
                    "peer": .peer(peer), "reason": .string(departure.cause.rawValue), "text": .string(departure.reason),
                    "unconfirmed": .number(departure.unconfirmedCount), "local": .bool(departure.isLocal),
                ])
            if !output.isJSON, let story = departure.story { output.notice("\(labels.brief(peer)) \(story).") }
            present.removeAll { $0 == peer }
        case .couldNotJoin(let peer, let error):
            output.warning(error.code.description, CommandError(error).message, about: peer)
        default:
            break
        }
    }

    func show(_ line: ChatText, from sender: some NamedDevice) {
        guard !output.isJSON else {
            return output.emit(
                "message", ["peer": .peer(sender), "text": .string(line.text), "private": .bool(line.isPrivate)])
        }
        // Between two, every line is private.
        let mark = line.isPrivate && present.contains { $0.id != sender.id } ? " (to you only)" : ""
        let lines =
            terminalStyle == nil
            ? [line.text] : line.text.split(separator: "\n", omittingEmptySubsequences: false).map(String.init)
        // The bar keeps a later line from passing for someone else's.
        let text = lines.map(\.escapedForDisplay).joined(separator: "\n  │ ")
        output.print("\((terminalStyle ?? .plain).name(labels.brief(sender), of: sender.id))\(mark): \(text)")
    }
}

extension Output {
    func listMembers(of session: Session) {
        let members = session.members.current
        let labels = Labels(node: session.node, company: members)
        for member in members {
            let state = session.state(of: member) == .interrupted ? ", reconnecting" : ""
            notice("  \(labels.full(member))\(state)\(session.statistics(of: member).map { ": \($0.inWords)" } ?? "")")
        }
        if members.isEmpty { notice("Nobody is here yet.") }
    }
}
