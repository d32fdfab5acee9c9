import Earshot
import EarshotApp

/// `earshot send PEER … --queue`.
enum SendLater {
    /// The client's part.
    static func handOver(_ text: String?, _ context: Context) async throws {
        var arguments = context.arguments
        arguments.operands = [arguments.operands[0]] + arguments.operands.dropFirst().map(absolutePath)
        arguments.values[Send.text] = text.map { [$0] }
        try await context.runInService(Send.self, with: arguments, canRunAlone: false)
    }

    /// The service's part. Every name and path is checked before the first job is stored.
    static func queue(_ context: Context, in messenger: Messenger) async throws {
        let (arguments, node) = (context.arguments, messenger.node)
        var devices: [PeerID] = []
        for name in [arguments.operands[0]] + (arguments.values[Send.also] ?? []) {
            let device = try pairedDevice(named: PeerName(text: name), of: node)
            if !devices.contains(device) { devices.append(device) }
        }
        let content: Job.Content
        if let text = arguments.text(Send.text) {
            content = .text(text)
        } else {
            let files = try await Send.select(arguments.operands, on: node)
            content = .files(
                Array(arguments.operands.dropFirst()), (arguments.has(Send.update) ? files.asUpdate() : files).summary)
        }
        for device in devices {
            if let pin = arguments.text(.pin) { await messenger.localSend.use(pin: pin, for: device) }
            let job = try await messenger.outbox.add(content, for: device)
            context.output.result(
                "queued", ["id": .string(job.id), "peer": .peer(job.device)],
                text: "Queued as \(job.id.prefix(8)) for \(job.device): \(job.summary.label).")
        }
    }

    /// Whoever comes by later under a stranger's name may be anyone.
    private static func pairedDevice(named name: PeerName, of node: Node) throws -> PeerID {
        let paired = node.pairedDevices.current
        if let id = try PeerLink(name.text)?.id ?? name.match(among: paired)?.id, node.isPaired(id) { return id }
        guard BareHost(name.text) == nil, !name.text.contains(".") || Address(name.text) == nil else {
            throw CommandError.usage(
                "An address may be another device's later, so a job needs a paired device's name or ID.")
        }
        let others = paired.isEmpty ? "" : " Paired: \(paired.map(\.name.escapedForDisplay).listed)."
        throw CommandError(
            code: "notPaired",
            message:
                "\(name.quoted) is no paired device, and the outbox waits only for those. \"earshot pair\" pairs one.\(others)"
        )
    }
}
