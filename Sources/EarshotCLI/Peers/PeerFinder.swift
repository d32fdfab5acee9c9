import Earshot
import EarshotApp

/// Turns a PEER on the command line into something to dial.
struct PeerFinder: Sendable {
    private struct Finding: Sendable {
        let listeners: [any Dialable]
        /// The device to pin the name to, once it has answered.
        var newcomer: Peer?
    }

    /// How long namesakes get to show themselves.
    static let namesakeWait = Duration.milliseconds(150)
    /// A device's listeners answer together, so the oldest is known almost at once.
    private static let siblingWait = Duration.milliseconds(10)
    /// Discovery's head start over a paired device's last addresses.
    private static let discoveryWait = Duration.milliseconds(300)
    /// For a device that has missed a query. Discovery asks again after one second and after three.
    static let latecomerWait = Duration.milliseconds(3500)

    let node: Node
    let output: Output
    let name: PeerName
    /// Nil when any listener will do.
    let ability: Ability?
    let timeout: Duration
    private let memory: NameMemory

    init(_ text: String, taking ability: Ability?, node: Node, context: Context) {
        self.node = node
        self.ability = ability
        name = PeerName(text: text)
        output = context.output
        timeout = context.timeout
        memory = NameMemory(of: name, home: context.home)
    }

    /// Finds the peer and calls `action`, with the time that is left. If one of the device's listeners turns out to be
    /// dead or false, the next is tried.
    func reach<Result>(_ action: (any Dialable, Duration) async throws -> Result) async throws -> Result {
        let deadline = ContinuousClock.now + timeout
        let finding = try await find()
        let result = try await EarshotApp.reach(finding.listeners, until: deadline) {
            try await action($0, max(deadline - .now, .milliseconds(500)))
        }
        // Pairing keeps the name itself.
        if let newcomer = finding.newcomer, ability != .pair {
            try await memory.remember(Device(newcomer), output: output)
        }
        return result
    }

    /// A link or an address, which needs no discovery.
    static func direct(_ text: String) throws -> (any Dialable)? {
        guard text.lowercased().hasPrefix("earshot://") else { return Address(text) }
        guard let link = PeerLink(text) else {
            throw CommandError.usage("\"\(text.escapedForDisplay)\" is not a whole earshot:// link. Copy it again.")
        }
        return link
    }

    private func find() async throws -> Finding {
        let direct = try Self.direct(name.text)
        // "room:1" could be a host and port, or a device's name.
        let mayBeName =
            direct is Address && !name.text.contains { ".[%".contains($0) } && !name.text.hasPrefix("localhost:")
        if let direct, !mayBeName { return Finding(listeners: [direct]) }
        if direct == nil, let host = BareHost(name.text) { return Finding(listeners: try await listeners(at: host)) }
        guard !name.text.isEmpty else { throw CommandError.usage("A PEER cannot be empty.") }

        // In pairing the digits decide, and a device with a new identity must be found under its old name.
        let paired = ability == .pair ? nil : try name.match(among: node.pairedDevices.current)
        let isPairedName = node.pairedDevices.current.contains { name.matches(id: $0.id, name: $0.name) }
        let pin = isPairedName ? nil : try await memory.recall()
        let candidates = Candidates(name: name, node: node, ability: ability, paired: paired, pin: pin)
        let address = paired == nil && pin == nil ? direct : nil
        let browser = try node.browse()
        defer { browser.stop() }
        let found = try await withTimeout(address == nil ? timeout : Self.discoveryWait) {
            guard let paired else { return try await discover(candidates, with: browser, isPatient: address == nil) }
            return try await firstResult(
                of: { try await discover(candidates, with: browser, isPatient: true) },
                { Finding(listeners: try await recall(paired, unlessSeenBy: browser)) })
        }
        if let found { return found }
        if let address { return Finding(listeners: [address]) }
        throw notFound(candidates, nearby: browser.peers.current)
    }

    /// An address with no port means the device that discovery sees there, or else a paired one that was there last.
    private func listeners(at host: BareHost) async throws -> [any Dialable] {
        let browser = try node.browse()
        defer { browser.stop() }
        let isMeant = { @Sendable (listener: NearbyPeer) in
            listener.addresses.contains(where: host.matches) && ability.map(listener.abilities.contains) ?? true
        }
        _ = try await withTimeout(min(timeout, Self.latecomerWait)) {
            await browser.peers.first { $0.contains(where: isMeant) }
        }
        try await Task.sleep(for: Self.namesakeWait)
        let seen = browser.peers.current.filter(isMeant).sorted {
            Ability.startTime(of: $0) < Ability.startTime(of: $1)
        }
        let paired =
            seen.isEmpty ? node.pairedDevices.current.filter { $0.addresses.contains(where: host.matches) } : []
        let devices = Dictionary(seen.map { ($0.peer.id, $0.peer.name) } + paired.map { ($0.id, $0.name) }) {
            first, _ in first
        }
        guard devices.count <= 1 else {
            throw name.ambiguity(among: devices.sorted { $0.key < $1.key }.map { ($0, $1) })
        }
        guard devices.count == 1 else {
            throw CommandError.usage(
                "No listener for this was discovered at \(name.quoted), so the address needs its port, as in \(host.withPort). The link that a listener prints has both."
            )
        }
        // Anyone can advertise any address, so only that address is dialled.
        return seen.flatMap(\.addresses).filter(host.matches) + paired
    }

    private func discover(_ candidates: Candidates, with browser: Browser, isPatient: Bool) async throws -> Finding {
        let start = ContinuousClock.now
        // With no way out of this machine, nobody can be late.
        var mayWait = isPatient && node.chosenInterfaces != ["lo"]
        for await first in browser.peers where first.contains(where: candidates.isNamed) {
            if candidates.paired != nil || candidates.pin != nil || PeerID(name.text) != nil {
                try await Task.sleep(for: Self.siblingWait)
            } else {
                let cameAtOnce = start.duration(to: .now) < Self.namesakeWait
                try await Task.sleep(until: (cameAtOnce ? start : .now) + Self.namesakeWait)
            }
            if mayWait, candidates.areDoubtful(among: browser.peers.current) {
                mayWait = false
                try await awaitLatecomer(candidates, with: browser, until: start + timeout * 0.8)
            }
            let nearby = browser.peers.current
            if let pin = candidates.pin, let usurper = candidates.usurper(among: nearby) {
                throw memory.refusal(of: usurper.id, for: pin)
            }
            let listeners = try candidates.listeners(among: nearby)
            guard let chosen = listeners.first else { continue }
            if candidates.paired == nil {
                output.notice("Found \(Labels(node: node, company: nearby.map(\.peer)).full(chosen.peer)).")
            }
            return Finding(
                listeners: listeners + [candidates.paired].compactMap(\.self),
                newcomer: candidates.newcomer(chosen, among: nearby))
        }
        throw CancellationError()
    }

    private func awaitLatecomer(_ candidates: Candidates, with browser: Browser, until limit: ContinuousClock.Instant)
        async throws
    {
        let waitEnds = min(.now + Self.latecomerWait, limit)
        let isOver = { @Sendable (time: Duration) in
            try await withTimeout(time) { await browser.peers.contains { !candidates.areDoubtful(among: $0) } } ?? false
        }
        // A pinned device is usually only a moment behind, which needs no words.
        if candidates.pin == nil ? true : try await !isOver(Self.namesakeWait) {
            output.notice(
                candidates.pin.map { "Waiting for the \(name.quoted) that was used before (\($0.id.short))…" }
                    ?? "\(name.quoted) is this machine's own name. Waiting a moment for another device that has it…")
            _ = try await isOver(max(.zero, waitEnds - .now))
        }
        try await Task.sleep(for: Self.siblingWait)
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

    private func notFound(_ candidates: Candidates, nearby: [NearbyPeer]) -> CommandError {
        let (paired, pin) = (candidates.paired, candidates.pin)
        if let pin, let usurper = candidates.usurper(among: nearby) { return memory.refusal(of: usurper.id, for: pin) }
        let labels = Labels(node: node, company: nearby.map(\.peer))
        let namesake = nearby.first { name.matches(id: $0.peer.id, name: $0.peer.name) }?.peer
        let present = nearby.first { candidates.isNamed($0) && (pin == nil || pin?.id == $0.peer.id) }?.peer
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
        } else if let pin, let namesake {
            message = """
                \(name.quoted) is pinned to the ID \(pin.id), which was not found. This machine goes by that name too: \
                to reach it, name it by its ID, \(namesake.id), or run "earshot forget \(name.forShell)".
                """
        } else {
            let others = Set(nearby.map { labels.full($0.peer) }).sorted()
            let rest =
                others.isEmpty
                ? "Nobody is nearby; \"earshot doctor\" may say why." : "Nearby: \(others.joined(separator: ", "))."
            let later =
                paired != nil && [.files, .text].contains(ability)
                ? " With --queue, the service sends it when that device is back." : ""
            // Only Earshot's own devices leave an address.
            let other =
                paired?.addresses.isEmpty == true && !later.isEmpty ? " If it runs LocalSend, add --localsend." : ""
            message = "No device \(name.quoted) was found within \(timeout.inSeconds). \(rest)\(later)\(other)"
        }
        return CommandError(code: "notFound", message: message)
    }
}
