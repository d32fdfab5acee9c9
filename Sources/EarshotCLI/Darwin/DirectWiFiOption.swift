import Earshot

/// Earshot drives no radio on macOS, so no transfer has one to move from, and `--direct` is refused.
final class DirectWiFiOption: Sendable {
    static let option = Option(name: "direct", help: "Only on Linux: move a send from Bluetooth to Wi-Fi")

    init(arguments: Arguments, output: Output) throws {
        if arguments.has(Self.option) {
            throw CommandError.usage("--direct needs Bluetooth, which Earshot uses only on Linux.")
        }
    }

    func answer(in session: Session, asking prompts: Prompts? = nil) {}
    func speedUp(sending byteCount: Int64, to peer: Peer, in session: Session) async {}
    func close() async {}
}
