import Earshot
import EarshotApp
import EarshotLocalSend

enum ListPeers: Command {
    static let watch = Option(name: "watch", help: "Follow devices as they come and go, until stopped")
    static let syntax = Syntax(
        name: "peers", summary: "List the devices nearby", details: "Looks for 2 seconds, or for --timeout.",
        options: [watch, .localSend])

    static func run(_ context: Context) async throws {
        let watches = context.arguments.has(watch)
        let limit = try context.arguments.seconds(.timeout) ?? (watches ? nil : .seconds(2))
        try await context.withNode(listens: false) { node in
            try await context.withLocalSend(beside: node) { localSend in
                let (browser, output) = (try node.browse(), context.output)
                let listings = [
                    Task {
                        await list(
                            browser.peers.map { $0.map(Sighting.init) }, reportingLosses: watches, node: node,
                            output: output)
                    },
                    Task {
                        guard let changes = localSend?.changes else { return 0 }
                        return await list(
                            changes.map { $0.map(Sighting.init) }, reportingLosses: watches, node: node, output: output)
                    },
                ]
                if let limit {
                    try? await Task.sleep(for: limit)
                } else {
                    output.notice("Watching for devices. Ctrl-C stops.")
                    await waitForInterruption()
                }
                for listing in listings { listing.cancel() }
                if await listings[0].value + listings[1].value == 0, !watches {
                    output.notice("Nobody is nearby. \"earshot doctor\" may say why.")
                }
            }
        }
    }

    /// A device's listeners are listed as one, unless they go by different names.
    /// - Returns: The number of devices that are listed at the end.
    private static func list(
        _ changes: some AsyncSequence<[Sighting], Never>, reportingLosses: Bool, node: Node, output: Output
    ) async -> Int {
        var listed: [Device] = []
        for await nearby in changes {
            let present = Set(nearby.map(\.device))
            let labels = Labels(node: node, company: Array(present) + listed)
            for gone in listed where reportingLosses && !present.contains(gone) {
                output.result(
                    "lost", ["peer": .peer(gone)],
                    text: "- \(gone.name.escapedForDisplay.padded(to: 20))  \(labels.id(of: gone))")
                listed.removeAll { $0 == gone }
            }
            var known = Set(listed)
            for sighting in nearby where known.insert(sighting.device).inserted {
                listed.append(sighting.device)
                show(sighting, labels: labels, prefix: reportingLosses ? "+ " : "", node: node, output: output)
            }
        }
        return listed.count
    }

    private static func show(_ sighting: Sighting, labels: Labels, prefix: String, node: Node, output: Output) {
        let device = sighting.device
        let columns = [
            device.name.escapedForDisplay.padded(to: 20), labels.id(of: device),
            labels.standing(of: device).padded(to: 12),
            sighting.addresses.first?.description ?? "",
        ]
        output.result(
            "found",
            [
                "peer": .peer(device), "paired": .bool(node.isPaired(device.id)),
                "addresses": .texts(sighting.addresses),
                "info": .object(sighting.info.sorted { $0.key < $1.key }.map { ($0, .string($1)) }),
            ], text: prefix + (columns + sighting.remarks).joined(separator: "  "))
        output.warnIfCopiedIdentity(device, at: sighting.addresses, node: node)
    }
}

/// A listener of either protocol.
private struct Sighting {
    let device: Device
    let addresses: [Address]
    let info: [String: String]
    var remarks: [String] = []

    init(_ listener: NearbyPeer) {
        (device, addresses, info) = (Device(listener.peer), listener.addresses, listener.info)
    }

    init(_ other: LocalSendDevice) {
        (device, addresses) = (Device(localSend: other), [Address(other.address)].compactMap(\.self))
        info = ["files": "1", "text": "1", "encrypted": other.isEncrypted ? "1" : "0"]
        remarks = [other.isEncrypted ? "LocalSend" : "LocalSend, not encrypted"]
    }
}
