import Earshot
import EarshotApp

/// Applies `--accept` and `--key-file`, and asks the person at the terminal where they say to.
struct Doorkeeper: Sendable {
    let context: Context
    let node: Node
    let prompts: Prompts

    init(context: Context, node: Node, style: Prompts.Style) {
        self.context = context
        self.node = node
        prompts = Prompts(style, node: node, context: context)
    }

    /// - Parameter decide: Gets the invitations that need a person.
    func admission(_ decide: @escaping @Sendable (Invitation) async -> Bool) -> Admission {
        context.consent.admission(asking: decide, passingOver: { context.output.notice($0) })
    }

    func ask(about invitation: Invitation, who wish: String) async -> Bool {
        await ask(Device(invitation.peer), who: wish, timeLeft: invitation.timeLeft) { invitation.decline(reason: $0) }
    }

    /// - Parameter refuse: Tells the peer why, when there is nobody to ask.
    func ask(_ peer: Device, who wish: String, timeLeft: Duration?, refuse: (String) async -> Void) async -> Bool {
        let announce: @Sendable () -> Void = {
            context.output.emit("invitation", ["peer": .peer(peer), "paired": .bool(node.isPaired(peer.id))])
        }
        if let terminal = context.console.terminal {
            return await prompts.ask(peer, wish, timeLeft: timeLeft, on: terminal, announce: announce)
        }
        announce()
        context.output.warning(
            "declined",
            "Declined \(Labels(node: node).full(peer)): there is no terminal to ask on, or this job is in its background. To allow it, pair with it, or run \"earshot trust \(peer.id)\", or use --accept all.",
            about: peer)
        await refuse("nobody is at its terminal, and this device is not paired there")
        return false
    }
}

extension Context {
    /// Says how to reach a listener, with each way on a line of its own so that it can be copied.
    func announce(
        _ node: Node, as role: String, reachedWith command: String, then operands: String = "", isHidden: Bool = false
    ) {
        let ending = (operands.isEmpty ? "" : " \(operands)") + (consent.groupKey == nil ? "" : " --key-file FILE")
        let byName =
            isHidden
            ? ""
            : "  earshot \(command) \(shellWord(node.peer.name))\(ending)\nor, where that finds nothing, with this link in place of the name:\n"
        output.ready(
            node,
            text:
                "\(role) as \(node.peer)\(isHidden ? ", hidden. Others need this link:" : ". On another device, run:")\n\(byName)  \(node.link)"
        )
    }
}

/// A name as it must be typed to a shell.
func shellWord(_ name: String) -> String {
    let text = name.escapedForDisplay
    if text.allSatisfy({ $0.isLetter || $0.isNumber || "-_.".contains($0) }) { return text }
    return "'\(text.map { $0 == "'" ? "'\\''" : String($0) }.joined())'"
}
