import Earshot
import EarshotApp
import EarshotLocalSend
import EarshotLocking

/// Asks about what LocalSend devices bring to `receive`, and reports it.
final class LocalSendReceiver: LocalSendGate.Owner {
    private let doorkeeper: Doorkeeper
    private let texts: TextReceiver
    private let admitOneMore: @Sendable () async -> Bool
    private let ended: @Sendable (_ isWhole: Bool, _ wasStopped: Bool) -> Void
    private let reporting = Lock<Set<Task<Void, Never>>>([])

    private var output: Output { doorkeeper.context.output }

    init(
        doorkeeper: Doorkeeper, texts: TextReceiver, admitOneMore: @escaping @Sendable () async -> Bool,
        ended: @escaping @Sendable (_ isWhole: Bool, _ wasStopped: Bool) -> Void
    ) {
        (self.doorkeeper, self.texts, self.admitOneMore, self.ended) = (doorkeeper, texts, admitOneMore, ended)
    }

    func waitUntilReported() async { for task in reporting.withLock(\.self) { await task.value } }

    func objection(from sender: Device, about kind: Prompt.Kind, wish: String) async -> String? {
        var reason = ""
        return await doorkeeper.ask(sender, who: wish, timeLeft: nil) { reason = $0 } ? nil : reason
    }

    func warn(_ text: String, about sender: Device) { output.warning("declined", text, about: sender) }

    func takesOneMore() async -> Bool { await admitOneMore() }

    func keep(_ text: String, from sender: Device) throws {
        try texts.print(ChatText(private: text), from: sender)
        ended(true, false)
    }

    func follow(_ arrival: Arrival) {
        let (offer, output) = (arrival.offer, output)
        if !output.isJSON {
            output.notice("Receiving \(offer.label) from \(Labels(node: doorkeeper.node).full(offer))…")
        }
        let task = Task { [ended] in
            let report = TransferReport(peer: Device(localSend: offer), output: output, showsBar: true)
            for await bytes in arrival.progress { report.update(bytes: bytes, total: offer.byteCount) }
            let outcome = await arrival.outcome
            ended(report.ended(outcome, isIncoming: true), outcome.failure is CancellationError)
        }
        reporting.withLock { _ = $0.insert(task) }
        Task {
            await task.value
            reporting.withLock { _ = $0.remove(task) }
        }
    }
}
