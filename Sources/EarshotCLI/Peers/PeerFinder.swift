import Earshot
import EarshotApp

/// Turns a PEER on the command line into something to dial.
struct PeerFinder: Sendable {
    /// How long namesakes get to show themselves.
    private static let namesakeWait = Duration.milliseconds(150)
    /// A device's listeners answer together, so the oldest is known almost at once.
    private static let siblingWait = Duration.milliseconds(10)
    /// Discovery's head start over a paired device's last addresses.
    private static let discoveryWait = Duration.milliseconds(300)

    let node: Node
    let output: Output
    let name: PeerName
    /// Nil when any listener will do.
    let ability: Ability?
    let timeout: Duration

    init(_ text: String, taking ability: Ability?, node: Node, context: Context) {
        self.node = node
        self.ability = ability
        name = PeerName(text: text)
        output = context.output
        timeout = context.timeout
    }

    /// Finds the peer and calls `action`, with the time that is left. If one of the device's listeners turns out to be
    /// dead or false, the next is tried.
    func reach<Result>(_ action: (any Dialable, Duration) async throws -> Result) async throws -> Result {
        let deadline = ContinuousClock.now + timeout
        return try await EarshotApp.reach(await find(), until: deadline) {
            try await action($0, max(deadline - .now, .milliseconds(500)))
        }
    }

    /// A link or an address, which needs no discovery.
    static func direct(_ text: String) throws -> (any Dialable)? {
        guard text.lowercased().hasPrefix("earshot://") else { return Address(text) }
        guard let link = PeerLink(text) else {
            throw CommandError.usage("\"\(text.escapedForDisplay)\" is not a whole earshot:// link. Copy it again.")
        }
        return link
    }

    private func find() async throws -> [any Dialable] {
        let direct = try Self.direct(name.text)
        // "room:1" could be a host and port, or a device's name.
        let mayBeName =
            direct is Address && !name.text.contains { ".[%".contains($0) } && !name.text.hasPrefix("localhost:")
        if let direct, !mayBeName { return [direct] }
        if direct == nil,
            Address("[\(name.text)]:1") != nil
                || (name.text.split(separator: ".").count == 4 && name.text.allSatisfy { $0.isNumber || $0 == "." })
        {
            throw CommandError.usage(
                "An address needs its port, as in \(name.text.contains(":") ? "[\(name.text.escapedForDisplay)]" : name.text):61000. The link that a listener prints has both."
            )
        }
        guard !name.text.isEmpty else { throw CommandError.usage("A PEER cannot be empty.") }

        // In pairing the digits decide, and a device with a new identity must be found under its old name.
        let paired = ability == .pair ? nil : try name.match(among: node.pairedDevices.current)
        let browser = try node.browse()
        defer { browser.stop() }
        let patience = direct != nil && paired == nil ? Self.discoveryWait : timeout
        let found = try await withTimeout(patience) {
            guard let paired else { return try await discover(nil, with: browser) }
            return try await firstResult(
                of: { try await discover(paired, with: browser) }, { try await recall(paired, unlessSeenBy: browser) })
        }
        if let found { return found }
        if let direct, paired == nil { return [direct] }
        throw notFound(paired: paired, nearby: browser.peers.current)
    }

    private func discover(_ paired: PairedDevice?, with browser: Browser) async throws -> [any Dialable] {
        let start = ContinuousClock.now
        let isMeant = { (listener: NearbyPeer) in
            paired.map { $0.id == listener.peer.id } ?? name.matches(id: listener.peer.id, name: listener.peer.name)
        }
        for await first in browser.peers where first.contains(where: isMeant) {
            if paired != nil || PeerID(name.text) != nil {
                try await Task.sleep(for: Self.siblingWait)
            } else {
                let cameAtOnce = start.duration(to: .now) < Self.namesakeWait
                try await Task.sleep(until: (cameAtOnce ? start : .now) + Self.namesakeWait)
            }
            let nearby = browser.peers.current
            let devices = Dictionary(nearby.filter(isMeant).map { ($0.peer.id, $0.peer) }) { first, _ in first }
            guard devices.count <= 1 else {
                throw name.ambiguity(among: devices.sorted { $0.key < $1.key }.map { ($0, $1.name) })
            }
            // Listeners that go by the very name come before the device's others, and then the oldest.
            let rank = { (listener: NearbyPeer) in
                (name.text.isSameName(as: listener.peer.name) ? 0 : 1, Ability.startTime(of: listener))
            }
            let capable = nearby.filter { devices[$0.peer.id] != nil && ability.map($0.abilities.contains) ?? true }
            let listeners = capable.sorted { rank($0) < rank($1) }
            guard let chosen = listeners.first else { continue }
            if paired == nil {
                output.notice("Found \(Labels(node: node, company: nearby.map(\.peer)).full(chosen.peer)).")
            }
            return listeners + [paired].compactMap(\.self)
        }
        throw CancellationError()
    }

    /// Tries a paired device where it was last, for networks with no multicast.
    private func recall(_ device: PairedDevice, unlessSeenBy browser: Browser) async throws -> [any Dialable] {
        try await Task.sleep(for: Self.discoveryWait)
        while true {
            let isSeen = browser.peers.current.contains { $0.peer.id == device.id }
            if !isSeen, let probe = try? await node.probe(device, timeout: .seconds(3)) {
                probe.close()
                return [device]
            }
            try await Task.sleep(for: .seconds(1))
        }
    }

    private func notFound(paired: PairedDevice?, nearby: [NearbyPeer]) -> CommandError {
        let labels = Labels(node: node, company: nearby.map(\.peer))
        let namesake = nearby.first { name.matches(id: $0.peer.id, name: $0.peer.name) }?.peer
        let present = paired.map { device in nearby.first { $0.peer.id == device.id }?.peer } ?? namesake
        let message: String
        if let present, let ability {
            message =
                "\(labels.full(present)) is nearby, but does not take this. Run \"earshot \(ability.command)\" there."
        } else if let paired, let namesake {
            message = """
                The paired device \(name.quoted) (\(paired.id.short)) was not found. Another device (\(labels.id(of: namesake))) \
                goes by that name, and was not contacted. If it is the same machine with a new identity, run \
                "earshot forget \(paired.id.short)" and pair again.
                """
        } else {
            let others = Set(nearby.map { labels.full($0.peer) }).sorted()
            let rest =
                others.isEmpty
                ? "Nobody is nearby; \"earshot doctor\" may say why." : "Nearby: \(others.joined(separator: ", "))."
            message = "No device \(name.quoted) was found within \(timeout.inSeconds). \(rest)"
        }
        return CommandError(code: "notFound", message: message)
    }
}
