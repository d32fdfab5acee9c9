import Earshot
import EarshotApp
import EarshotLocalSend
import EarshotLocking

/// Decides whether a PEER means a LocalSend device. Paired and pinned names count as they do for Earshot's own.
struct LocalSendFinder: Sendable {
    let context: Context
    let node: Node
    let localSend: LocalSend
    let name: PeerName

    var memory: NameMemory { NameMemory(of: name, home: context.home) }

    /// Nil if it is for ``PeerFinder``. `isNew` says that the name is to be pinned once the device has answered.
    func find() async throws -> (device: LocalSendDevice, isNew: Bool)? {
        let direct = try PeerFinder.direct(name.text)
        let parts = name.text.split(separator: ":").map(String.init)
        if parts.count <= 2, let host = parts.first.flatMap(BareHost.init)?.ipv4 {
            let port = parts.dropFirst().first.flatMap { UInt16($0) }
            guard parts.count == 1 || port != nil else { return nil }
            return try await localSend.device(
                at: host, port: port, allowingPlainHTTP: context.arguments.has(.plainHTTP)
            ).map { ($0, false) }
        }
        // These are addresses that LocalSend's devices are never reached by.
        let isAddress = direct is Address && (name.text.contains { ".[%".contains($0) } || parts[0] == "localhost")
        guard !isAddress, direct != nil || BareHost(name.text) == nil else { return nil }
        let paired = try name.match(among: node.pairedDevices.current)
        // Only Earshot's own devices have addresses there.
        guard !(direct is PeerLink), !name.text.isEmpty, paired?.addresses.isEmpty != false else { return nil }
        let pin = paired == nil ? try await memory.recall() : nil
        let wanted = paired?.id ?? pin?.id
        let (devices, listeners) = try await look(for: wanted)
        let named = devices.filter { name.matches(id: $0.id, name: name.looksLikeID ? "" : $0.name) }
        if let wanted {
            if let device = devices.first(where: { $0.id == wanted }) { return (device, false) }
            if listeners.contains(where: { $0.id == wanted }) { return nil }
            if let pin,
                let usurper = named.first?.id ?? listeners.first(where: { name.matches(id: $0.id, name: $0.name) })?.id
            {
                throw memory.refusal(of: usurper, for: pin)
            }
            throw notFound(devices: devices, listeners: listeners)
        }
        let own = Set(
            listeners.filter { $0.id != node.peer.id && name.matches(id: $0.id, name: $0.name) }.map { Device($0) })
        guard let device = named.first else {
            if own.isEmpty { throw notFound(devices: devices, listeners: listeners) }
            return nil
        }
        guard named.count + own.count == 1 else {
            throw name.ambiguity(among: named.map { ($0.id, "\($0.name) by LocalSend") } + own.map { ($0.id, $0.name) })
        }
        context.output.notice("Found \(Labels(node: node).full(device)), which runs LocalSend.")
        return (device, device.isEncrypted && name.text.isSameName(as: device.name))
    }

    /// All who are in sight a moment after the first that could be meant, or when the time is up.
    private func look(for wanted: PeerID?) async throws -> ([LocalSendDevice], [Peer]) {
        let (browser, devices) = (try node.browse(), Lock<[LocalSendDevice]>([]))
        defer { browser.stop() }
        let (sightings, sighted) = AsyncStream<Bool>.makeStream(bufferingPolicy: .bufferingNewest(64))
        let note = { @Sendable (found: [Device]) in
            if found.contains(where: { $0.id == wanted }) { sighted.yield(true) }
            if found.contains(where: { $0.id != node.peer.id && name.matches(id: $0.id, name: $0.name) }) {
                sighted.yield(false)
            }
        }
        let looking = [
            Task { for await nearby in browser.peers { note(nearby.map { Device($0.peer) }) } },
            Task {
                for await found in localSend.changes {
                    devices.withLock { $0 = found }
                    note(found.map { Device($0) }.filter { !name.looksLikeID || !name.text.isSameName(as: $0.name) })
                }
            },
        ]
        defer { for task in looking { task.cancel() } }
        // A namesake must not end the wait for the device that is meant: that one may announce itself only now and then.
        _ = try await withTimeout(context.timeout) { await sightings.first { $0 || wanted == nil } }
        if wanted == nil { try await Task.sleep(for: PeerFinder.namesakeWait * 2) }
        try Task.checkCancellation()
        return (devices.withLock(\.self), browser.peers.current.map(\.peer))
    }

    private func notFound(devices: [LocalSendDevice], listeners: [Peer]) -> CommandError {
        let labels = Labels(node: node, company: devices + listeners)
        let others = Set(devices.map { labels.full($0) } + listeners.map { labels.full($0) }).sorted()
        let rest =
            others.isEmpty
            ? "Nobody is nearby. LocalSend must be open on a phone." : "Nearby: \(others.joined(separator: ", "))."
        return CommandError(
            code: "notFound", message: "No device \(name.quoted) was found within \(context.timeout.inSeconds). \(rest)"
        )
    }
}
