import Earshot
import EarshotApp
import EarshotLibC

/// Prints the texts that `send --text` brings to `receive`.
struct TextReceiver {
    private let door: TextDoor
    private let output: Output
    private let receipts: Receipts

    init(doorkeeper: Doorkeeper, receipts: Receipts) throws {
        (output, self.receipts) = (doorkeeper.context.output, receipts)
        door = try TextDoor(node: doorkeeper.node, consent: doorkeeper.context.consent) {
            await doorkeeper.ask(about: $0, who: TextDoor.wish)
        }
    }

    /// Runs until it is cancelled.
    /// - Parameter printed: Called after each, before its sender is told.
    func serve(printed: () async -> Void = {}) async {
        await door.takeTexts(unlessIn: receipts) { line, sender in
            try print(line, from: Device(sender))
            await printed()
        }
    }

    func print(_ line: ChatText, from sender: Device) throws {
        let style = isatty(STDOUT_FILENO) == 1 ? Style.of(STDOUT_FILENO) : nil
        ChatPrinter(session: door.session, output: output, style: style).show(line, from: sender)
        guard output.isWorking else { throw Refusal("it could not write the text out") }
    }
}
