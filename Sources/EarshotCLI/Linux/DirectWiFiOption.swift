import Earshot
import EarshotApp
import EarshotBluetooth
import EarshotLocking

/// Applies `--direct`, or asks the person: moves transfers from Bluetooth to direct Wi-Fi, and back before the exit.
final class DirectWiFiOption: Sendable {
    static let option = Option(
        name: "direct", help: "Leave this device's Wi-Fi, unasked, to speed up any send over Bluetooth")

    /// Anything smaller is over before a network is up.
    private static let worthMoving: Int64 = 256 << 10
    /// Minutes over Bluetooth.
    private static let worthAsking: Int64 = 4 << 20
    /// A link that has a network to move to is there by then.
    private static let settlingTime = Duration.seconds(1)
    private static let price =
        "With y, this device leaves its Wi-Fi, and any internet or VPN over it, until the files are through; with n, they go on over Bluetooth"

    private let isAgreed: Bool
    private let output: Output
    private let opened = Lock<[DirectWiFi]>([])

    init(arguments: Arguments, output: Output) throws {
        isAgreed = arguments.has(Self.option)
        self.output = output
    }

    /// Answers the senders in a session. With neither `--direct` nor prompts, they are told that it is not on offer.
    func answer(in session: Session, asking prompts: Prompts? = nil) {
        guard isAgreed || prompts != nil else { return }
        open(session) { [isAgreed, output] peer in
            var isYes = isAgreed
            if !isYes, let prompts, let terminal = Input.terminal {
                let wish = "wants to send over direct Wi-Fi. \(Self.price)"
                isYes = await prompts.ask(Device(peer), wish, timeLeft: nil, on: terminal) {}
            } else if !isYes {
                let message = "\(peer) asks for direct Wi-Fi, and stays on Bluetooth. --direct would agree."
                output.warning("declined", message, about: peer)
            }
            if isYes { output.movingToWiFi(with: peer) }
            return isYes
        }
    }

    /// Run it beside the transfer, which goes on whatever becomes of this.
    func speedUp(sending byteCount: Int64, to peer: Peer, in session: Session) async {
        guard byteCount >= (isAgreed ? Self.worthMoving : Self.worthAsking) else { return }
        do {
            repeat {
                guard await session.paths.contains(where: { $0[peer] == .bluetooth }) else { return }
                try await Task.sleep(for: Self.settlingTime)
            } while session.path(to: peer) != .bluetooth
            try await DirectWiFi.checkAvailability()
            if !isAgreed, try await !askToMove(sending: byteCount, to: peer) { return }
            output.movingToWiFi(with: peer)
            try await open(session) { _ in false }.connect(to: peer)
        } catch let error as EarshotError where session.members.current.contains(peer) && !Task.isCancelled {
            output.warning(error.code.description, "\(error.message) The transfer stays on Bluetooth.", about: peer)
        } catch {
            // The transfer has ended, and reports how.
        }
    }

    /// Returns once the earlier network is back.
    func close() async {
        for wifi in opened.withLock({ exchange(&$0, with: []) }) { await wifi.close() }
    }

    private func askToMove(sending byteCount: Int64, to peer: Peer) async throws -> Bool {
        let situation = "\(peer) is reached only over Bluetooth, which is slow for \(byteCount.inBytes)."
        guard let terminal = Input.terminal else {
            output.notice("\(situation) With --direct on both sides, the two would set up Wi-Fi.")
            return false
        }
        await terminal.discardTyped()
        defer { output.setPrompt(nil) }
        while true {
            output.setPrompt("\(situation) \(Self.price). Set up direct Wi-Fi? [y/n] ")
            guard let line = try await terminal.text() else { return false }
            output.setPrompt(nil)
            if let isYes = Bool(yesOrNo: line) { return isYes }
        }
    }

    @discardableResult
    private func open(_ session: Session, agreeing: @escaping @Sendable (Peer) async -> Bool) -> DirectWiFi {
        let wifi = DirectWiFi(session: session, agreeing: agreeing) { [output] problem in
            output.warning(problem.code.description, problem.message)
        }
        opened.withLock { $0.append(wifi) }
        return wifi
    }
}
