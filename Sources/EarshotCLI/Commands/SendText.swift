import Earshot
import EarshotApp

/// `earshot send PEER --text TEXT`.
enum SendText {
    /// Nil if files are to be sent.
    static func text(in context: Context) async throws -> String? {
        guard let typed = context.arguments.text(Send.text) else { return nil }
        let operands = context.arguments.operands
        guard operands.count == 1 else {
            throw CommandError.usage(
                "\"\(operands[1].escapedForDisplay)\" is one word too many. Put quotes round a text with spaces, and send files apart."
            )
        }
        guard !context.arguments.has(Send.update) else {
            throw CommandError.usage("Give --text or --update, not both.")
        }
        let text = typed == "-" ? try await readInput() : typed
        guard !text.isEmpty else { throw CommandError.usage("The text is empty.") }
        return text
    }

    static func send(_ text: String, _ context: Context) async throws {
        let (operands, output) = (context.arguments.operands, context.output)
        try await context.withNode(listens: false) { node in
            if try await LocalSendSender.send(.text(text), from: node, context) { return }
            let peer = try await TextDoor.send(text, from: node, consent: context.consent) { session in
                try await PeerFinder(operands[0], taking: .text, node: node, context: context).reach {
                    try await session.invite($0, timeout: $1)
                }
            }
            output.reportSent(text, to: Device(peer))
        }
    }

    private static func readInput() async throws -> String {
        var bytes: [UInt8] = []
        while let block = try await Input.standard.block() {
            bytes += block
            guard bytes.count <= Entry.largestIncomingText else {
                throw CommandError(code: "tooLarge", message: "A text may have 1 MiB. Send this one as a file.")
            }
        }
        guard let text = String(validating: bytes, as: UTF8.self) else {
            throw CommandError(code: "input", message: "The input is not UTF-8 text. Send it as a file.")
        }
        return text
    }
}

extension Output {
    func reportSent(_ text: String, to peer: Device) {
        status(
            "sent", ["peer": .peer(peer), "files": .number(0), "bytes": .number(text.utf8.count)],
            text: "Sent the text to \(peer).")
    }
}
