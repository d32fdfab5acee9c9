import Earshot
import EarshotApp
import EarshotFoundation
import EarshotLocalSend

/// `earshot send --localsend`.
enum LocalSendSender {
    enum Content {
        case text(String)
        case files(FileSelection)
    }

    /// Says whether the PEER was a LocalSend device. If not, nothing was sent.
    static func send(_ content: Content, from node: Node, _ context: Context) async throws -> Bool {
        try await context.withLocalSend(beside: node) { localSend in
            guard let localSend else { return false }
            let finder = LocalSendFinder(
                context: context, node: node, localSend: localSend, name: PeerName(text: context.arguments.operands[0]))
            guard let (device, isNew) = try await finder.find() else { return false }
            guard !context.arguments.has(Send.update) else {
                throw CommandError.usage("LocalSend cannot update a copy. Leave out --update to send a new one.")
            }
            guard device.isEncrypted || context.arguments.has(.plainHTTP) else {
                let message =
                    "\(Device(device)) has encryption switched off, so nothing was sent. Switch it on there, or give --allow-http."
                throw CommandError(code: "notPermitted", message: message)
            }
            // A handshake has proved its key already.
            if isNew { try await finder.memory.remember(Device(localSend: device), output: context.output) }
            var pin = context.arguments.text(.pin) ?? ProcessInfo.processInfo.environment["EARSHOT_PIN"]
            while true {
                do {
                    try await send(content, to: device, through: localSend, pin: pin.map(withoutStraySpace), context)
                    return true
                } catch let need as LocalSend.PINNeeded {
                    pin = try await askForPIN(need, context)
                }
            }
        }
    }

    private static func send(
        _ content: Content, to device: LocalSendDevice, through localSend: LocalSend, pin: String?, _ context: Context
    )
        async throws
    {
        var options = LocalSend.SendingOptions(pin: pin, patience: context.timeout)
        options.allowsPlainHTTP = context.arguments.has(.plainHTTP)
        let (peer, output) = (Device(localSend: device), context.output)
        switch content {
        case .text(let text):
            try await localSend.send(text, to: device, options: options)
            output.reportSent(text, to: peer)
        case .files(let selection):
            if !output.isJSON { output.notice("Offering \(selection.summary.label)…") }
            let (report, total) = (
                TransferReport(peer: peer, output: output, showsBar: true), selection.summary.byteCount
            )
            let outcome = try await localSend.send(selection, to: device, options: options) {
                report.update(bytes: $0, total: total)
            }
            guard report.ended(outcome, isIncoming: false) else { throw CommandError.reported }
        }
    }

    private static func askForPIN(_ need: LocalSend.PINNeeded, _ context: Context) async throws -> String {
        guard let terminal = Input.terminal, !context.output.isJSON else { throw need }
        await terminal.discardTyped()
        context.output.setPrompt("\(need.message) Type it: ")
        defer { context.output.setPrompt(nil) }
        guard let typed = try await terminal.text(), !withoutStraySpace(typed).isEmpty else { throw need }
        return typed
    }
}
