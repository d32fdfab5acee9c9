import Earshot
import EarshotApp

enum Pair: Command {
    static let syntax = Syntax(
        name: "pair", operands: "[PEER]", operandCount: 0...1, summary: "Compare six digits, and remember the device",
        details: "Run it with no PEER on one device, and with that device's name on the other. Answer y or n on both.")

    static func run(_ context: Context) async throws {
        let output = context.output
        if context.home == nil {
            output.warning("ephemeral", "With --ephemeral, this pairing is forgotten when the command ends.")
        }
        try await context.withNode(listens: true) { node in
            let confirm: Node.PairingConfirmation = { await ask(about: $0, node: node, output: output) }
            let device: PairedDevice
            if let name = context.arguments.operands.first {
                device = try await PeerFinder(name, taking: .pair, node: node, context: context).reach {
                    try await node.pair(with: $0, timeout: $1, confirming: confirm)
                }
            } else {
                async let paired = node.acceptPairing(confirming: confirm)
                try node.advertise(info: Ability.info([.pair]))
                context.announce(node, as: "Waiting", reachedWith: "pair")
                device = try await paired
            }
            output.result(
                "paired", ["peer": .peer(id: device.id, name: device.name)], text: "Paired with \(device.label).")
            for namesake in node.pairedDevices.current
            where namesake.id != device.id && namesake.name.isSameName(as: device.name) {
                output.warning(
                    "ambiguous",
                    "\(namesake.label) is paired under the same name. If that is its old identity, run \"earshot forget \(namesake.id.short)\"."
                )
            }
        }
    }

    private static func ask(about code: PairingCode, node: Node, output: Output) async -> Bool {
        output.result(
            "code", ["peer": .peer(code.peer), "digits": .string(code.digits)],
            text: "Pairing with \(code.peer): \(code.digits.prefix(3)) \(code.digits.suffix(3))")
        while true {
            output.notice(
                "Does the other screen show the same digits? [y/n] ", terminator: Input.standardIsTerminal ? "" : "\n")
            guard let answer = try? await Input.standard.text() else {
                if Input.standardIsTerminal { output.notice("") }
                return false
            }
            guard let isYes = Bool(yesOrNo: answer) else { continue }
            if isYes { output.notice("Waiting for the other side to confirm…") }
            return isYes
        }
    }
}
