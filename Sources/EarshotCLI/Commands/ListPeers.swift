import Earshot
import EarshotApp

enum ListPeers: Command {
    static let watch = Option(name: "watch", help: "Follow devices as they come and go, until stopped")
    static let syntax = Syntax(
        name: "peers", summary: "List the devices nearby", details: "Looks for 2 seconds, or for --timeout.",
        options: [watch])

    /// A device's listeners are listed as one, unless they go by different names.
    private struct Device: Hashable {
        let id: PeerID
        let name: String

        init(_ listener: NearbyPeer) { (id, name) = (listener.peer.id, listener.peer.name) }
    }

    static func run(_ context: Context) async throws {
        let watches = context.arguments.has(watch)
        let limit = try context.arguments.seconds(.timeout) ?? (watches ? nil : .seconds(2))
        try await context.withNode(listens: false) { node in
            let browser = try node.browse()
            let listing = Task { await list(browser, reportingLosses: watches, node: node, output: context.output) }
            if let limit {
                try? await Task.sleep(for: limit)
            } else {
                context.output.notice("Watching for devices. Ctrl-C stops.")
                await waitForInterruption()
            }
            listing.cancel()
            if await listing.value == 0, !watches {
                context.output.notice("Nobody is nearby. \"earshot doctor\" may say why.")
            }
        }
    }

    /// Gives the number of devices that are listed at the end.
    private static func list(_ browser: Browser, reportingLosses: Bool, node: Node, output: Output) async -> Int {
        var listed: [NearbyPeer] = []
        for await nearby in browser.peers {
            let labels = Labels(node: node, company: (nearby + listed).map(\.peer))
            let present = Dictionary(grouping: nearby, by: Device.init)
            for gone in listed where reportingLosses && present[Device(gone)] == nil {
                output.result(
                    "lost", ["peer": .peer(gone.peer)],
                    text: "- \(gone.peer.name.escapedForDisplay.padded(to: 20))  \(labels.id(of: gone.peer))")
                listed.removeAll { $0 == gone }
            }
            var known = Set(listed.map(Device.init))
            for listener in nearby where known.insert(Device(listener)).inserted {
                listed.append(listener)
                show(listener, labels: labels, prefix: reportingLosses ? "+ " : "", output: output)
            }
        }
        return listed.count
    }

    private static func show(_ listener: NearbyPeer, labels: Labels, prefix: String, output: Output) {
        let peer = listener.peer
        let columns = [
            peer.name.escapedForDisplay.padded(to: 20), labels.id(of: peer), labels.standing(of: peer).padded(to: 12),
            listener.addresses.first?.description ?? "",
        ]
        output.result(
            "found",
            [
                "peer": .peer(peer), "paired": .bool(labels.node.isPaired(peer.id)),
                "addresses": .texts(listener.addresses),
                "info": .object(listener.info.sorted { $0.key < $1.key }.map { ($0, .string($1)) }),
            ], text: prefix + columns.joined(separator: "  "))
        output.warnIfCopiedIdentity(peer, at: listener.addresses, node: labels.node)
    }
}
