import Earshot
import EarshotFoundation
import EarshotHTTP

/// A device that speaks LocalSend's protocol.
public struct LocalSendDevice: Hashable, Sendable {
    /// The SHA-256 of its certificate, which a handshake has proved. For one with no encryption it follows from its address.
    public let id: PeerID
    /// Its alias, or the name under which it is trusted.
    public let name: String
    public let isEncrypted: Bool
    let endpoint: Endpoint

    public var address: String { "\(endpoint.host):\(endpoint.port)" }
}

extension Node {
    /// An ID for a device that proves none. It is never one that is trusted.
    func unprovedID(for words: String) -> PeerID {
        var digest = Secret.digest(of: "earshot localsend \(words)")
        while true {
            if let id = PeerID(digest), !isPaired(id) { return id }
            digest = Secret.digest(of: digest)
        }
    }

    func name(of id: PeerID, calling alias: String) -> String {
        pairedDevices.current.first { $0.id == id && !$0.name.isEmpty }?.name ?? alias
    }
}

/// The devices nearby. What one announces is only a hint of where to look: it is listed once a handshake has shown who is there.
actor Directory {
    private struct Listed {
        var device: LocalSendDevice
        var heard: ContinuousClock.Instant
    }

    private struct Hint {
        let endpoint: Endpoint
        let info: DeviceInfo
    }

    private static let most = (devices: 256, ofOneHost: 4, probes: 8, hints: 64)
    /// Nothing says goodbye, so a device that has been quiet for so long is asked again.
    private static let quietTime = Duration.seconds(30)
    /// One with no encryption is never asked.
    private static let plainLifetime = Duration.seconds(300)

    private let node: Node
    private let presence: Presence
    private let changed: @Sendable ([LocalSendDevice]) -> Void
    private var listed: [Endpoint: Listed] = [:]
    private var hints: [Hint] = []
    private var probes: [Endpoint: Task<Void, Never>] = [:]
    private var checking: Task<Void, any Error>?
    private var isStopped = false

    init(node: Node, presence: Presence, changed: @escaping @Sendable ([LocalSendDevice]) -> Void) {
        (self.node, self.presence, self.changed) = (node, presence, changed)
    }

    func stop() {
        isStopped = true
        checking?.cancel()
        for probe in probes.values { probe.cancel() }
    }

    func keep(onlyThoseOn interfaces: [String]) {
        listed = listed.filter { $0.key.interface.map(interfaces.contains) ?? true }
        publish()
    }

    /// A device has said that it is there: by multicast, or in a request.
    func hear(_ info: DeviceInfo, from host: String, on interface: String) {
        guard info.earshot != node.service, !isStopped else { return }
        let endpoint = Endpoint(host: host, port: info.port ?? Wire.port, interface: interface)
        // Two that answer each other's answers would never stop, so only a call for an answer gets one.
        if info.announce != true, let known = listed[endpoint]?.device,
            known.id.description == info.fingerprint?.lowercased(),
            known.name == node.name(of: known.id, calling: info.name)
        {
            listed[endpoint]?.heard = .now
            return
        }
        if let index = hints.firstIndex(where: { $0.endpoint == endpoint }) {
            if info.announce == true { hints[index] = Hint(endpoint: endpoint, info: info) }
            return
        }
        guard hints.count < Self.most.hints, hints.count(where: { $0.endpoint.host == host }) < Self.most.ofOneHost
        else { return }
        hints.append(Hint(endpoint: endpoint, info: info))
        startProbes()
    }

    /// Finds out who is at an address, and lists it.
    /// - Parameters:
    ///   - endpoint: Where to look.
    ///   - claim: What it has said of itself, if anything.
    func probe(_ endpoint: Endpoint, claim: DeviceInfo?) async throws -> LocalSendDevice? {
        var device: LocalSendDevice?
        defer { list(device, at: endpoint) }
        do {
            let (id, info) = try await ask(endpoint, answering: claim?.announce == true)
            guard info.earshot != node.service, id.description != presence.fingerprint.lowercased() else { return nil }
            device = LocalSendDevice(
                id: id, name: node.name(of: id, calling: info.name), isEncrypted: true, endpoint: endpoint)
        } catch EarshotError.Code.unreachable where claim?.protocol == "http" {
            let id = node.unprovedID(for: "\(endpoint.host):\(endpoint.port)")
            device = LocalSendDevice(id: id, name: claim?.name ?? "", isEncrypted: false, endpoint: endpoint)
            if claim?.announce == true { presence.answerByMulticast() }
        }
        return device
    }

    private func ask(_ endpoint: Endpoint, answering: Bool) async throws -> (PeerID, DeviceInfo) {
        try await blocking { [presence, node] cancellation in
            let (isVisible, time) = (presence.isVisible, Duration.seconds(5))
            // A hidden device shows its own certificate only to those that it trusts.
            let certificate = isVisible ? presence.shown.certificate : presence.disguise
            let client = try Client(endpoint, showing: certificate, expecting: nil, cancellation: cancellation)
            let registers = answering && presence.isListening
            let answer = try client.ask(
                registers && isVisible ? "register" : "info", json: registers && isVisible ? presence.info : nil,
                within: time)
            guard answer.status == 200, let info = try? JSONDecoder().decode(DeviceInfo.self, from: answer.body),
                let id = client.fingerprint.flatMap(PeerID.init)
            else {
                throw EarshotError(
                    .notListening, "What answers at \(endpoint.host):\(endpoint.port) is no LocalSend device.")
            }
            if node.isPaired(id) { presence.noteTrusted(at: endpoint.host) }
            if registers, !isVisible, node.isPaired(id) {
                _ = try? Client(
                    endpoint, showing: presence.certificate, expecting: id.description, cancellation: cancellation
                )
                .ask("register", json: presence.info, within: time)
            }
            return (id, info)
        }
    }

    private func startProbes() {
        while probes.count < Self.most.probes, !isStopped,
            let index = hints.firstIndex(where: { hint in !probes.keys.contains { $0.host == hint.endpoint.host } })
        {
            let hint = hints.remove(at: index)
            probes[hint.endpoint] = Task {
                _ = try? await probe(hint.endpoint, claim: hint.info)
                // So that a flood of packets from one host causes no flood of handshakes.
                try? await Task.sleep(for: .milliseconds(100))
                probes[hint.endpoint] = nil
                startProbes()
            }
        }
    }

    private func list(_ device: LocalSendDevice?, at endpoint: Endpoint) {
        guard !isStopped else { return }
        listed[endpoint] = nil
        let hasRoom =
            listed.count < Self.most.devices && listed.keys.count { $0.host == endpoint.host } < Self.most.ofOneHost
        if let device, hasRoom || node.isPaired(device.id) {
            listed = listed.filter { $0.value.device.id != device.id }
            listed[endpoint] = Listed(device: device, heard: .now)
        }
        publish()
    }

    private func publish() {
        let devices = listed.values.map(\.device).sorted { $0.id < $1.id }
        presence.noteListed(devices)
        changed(devices)
        guard checking == nil, !listed.isEmpty else { return }
        checking = Task {
            try await Task.sleep(for: Self.quietTime)
            checking = nil
            listed = listed.filter {
                $0.value.device.isEncrypted || $0.value.heard.duration(to: .now) < Self.plainLifetime
            }
            for (endpoint, each) in listed
            where each.device.isEncrypted && each.heard.duration(to: .now) >= Self.quietTime {
                if !hints.contains(where: { $0.endpoint == endpoint }) {
                    hints.append(Hint(endpoint: endpoint, info: DeviceInfo()))
                }
            }
            startProbes()
            publish()
        }
    }
}
