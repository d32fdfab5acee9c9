@_spi(Listeners) import Earshot
import EarshotFoundation
import EarshotHTTP
import EarshotLocking

/// How this device shows itself: on which interfaces, to whom, and with what words.
final class Presence: Sendable {
    struct Interface: Equatable, Sendable {
        let name: String
        let hosts: [String]
    }

    private struct State {
        var isVisible: Bool
        var interfaces: [Interface] = []
        var sockets: [MulticastSocket] = []
        /// Where trusted devices were last.
        var trustedHosts: [String] = []
        /// Any of these may become trusted at any time.
        var listed: [LocalSendDevice] = []
        var isAnswerDue = false
    }

    /// Whether it takes files. If not, its server is only there to hear who answers.
    let isListening: Bool
    /// A certificate that nobody can recognise.
    let disguise: Certificate
    private let node: Node
    private let identity: Identity
    private let serverPort: UInt16
    private let state: Lock<State>

    init(node: Node, identity: Identity, serverPort: UInt16, isListening: Bool, isVisible: Bool) throws {
        (self.node, self.identity, self.serverPort, self.isListening) = (node, identity, serverPort, isListening)
        (disguise, state) = (try Certificate(hosts: nil), Lock(State(isVisible: isVisible)))
    }

    var certificate: Certificate { identity.certificate }
    var fingerprint: String { identity.fingerprint }
    var interfaces: [Interface] { state.withLock(\.interfaces) }

    var isVisible: Bool {
        get { state.withLock(\.isVisible) }
        set { state.withLock { $0.isVisible = newValue } }
    }

    var info: DeviceInfo {
        DeviceInfo(
            alias: node.peer.name, version: "2.1", deviceModel: "Earshot", deviceType: "desktop",
            fingerprint: fingerprint,
            port: identity.port, protocol: "https", download: false, earshot: node.service)
    }

    /// What anyone nearby gets to see. Looking for others means announcing oneself, which must not give a hidden device away.
    var shown: (info: DeviceInfo, certificate: Certificate) {
        guard !isListening, identity.isHidden == true else { return (info, certificate) }
        var nameless = info
        (nameless.alias, nameless.port) = ("Earshot", serverPort)
        nameless.fingerprint = disguise.fingerprint.filter { $0 != " " }
        return (nameless, disguise)
    }

    /// Says whether they are different ones.
    /// - Parameters:
    ///   - statuses: The node's.
    ///   - heard: Gets what a device says by multicast, its address, and the interface's name.
    func use(_ statuses: [InterfaceStatus], heard: @escaping @Sendable (DeviceInfo, String, String) -> Void) -> Bool {
        let used = statuses.filter { $0.reasonSkipped == nil && $0.hosts.contains { !$0.contains(":") } }
        let interfaces = used.map { Interface(name: $0.name, hosts: $0.hosts.filter { !$0.contains(":") }) }
        guard interfaces != self.interfaces else { return false }
        // Programs on this host hear any interface, so loopback is needed only where there is no other.
        let sockets = zip(used, interfaces).filter { !$0.0.isLoopback || used.count == 1 }.compactMap { _, interface in
            MulticastSocket(at: interface.hosts[0], on: interface.name) { packet, host in
                guard var info = try? JSONDecoder().decode(DeviceInfo.self, from: Data(packet)) else { return }
                info.announce = info.announce ?? info.announcement
                heard(info, host, interface.name)
            }
        }
        state.withLock { ($0.interfaces, $0.sockets) = (interfaces, sockets) }
        return true
    }

    func close() { state.withLock { ($0.interfaces, $0.sockets) = ([], []) } }

    /// Asks all to answer.
    func announce() { multicast(asking: true) }

    /// After a moment, so that one answer serves all who have asked.
    func answerByMulticast() {
        guard isListening, !state.withLock({ exchange(&$0.isAnswerDue, with: true) }) else { return }
        Task {
            try? await Task.sleep(for: .milliseconds(200))
            state.withLock { $0.isAnswerDue = false }
            multicast(asking: false)
        }
    }

    func noteTrusted(at host: String) {
        state.withLock { $0.trustedHosts = ($0.trustedHosts.filter { $0 != host } + [host]).suffix(64) }
    }

    func noteListed(_ devices: [LocalSendDevice]) { state.withLock { $0.listed = devices } }

    /// The interface that a connection may come in by, if it may. A hidden device takes none from where no trusted one has been.
    func interface(for remote: SocketEnd, at local: SocketEnd) -> String? {
        guard node.mayServe(remote.host, at: local.host) else { return nil }
        return state.withLock { state in
            guard
                state.isVisible || state.trustedHosts.contains(remote.host)
                    || state.listed.contains(where: { $0.endpoint.host == remote.host && node.isPaired($0.id) })
            else { return nil }
            return state.interfaces.first { $0.hosts.contains(local.host) }?.name
        }
    }

    private func multicast(asking: Bool) {
        var info = shown.info
        (info.port, info.announce, info.announcement) = (serverPort, asking, asking)
        guard isVisible, let packet = try? JSONEncoder().encode(info) else { return }
        for socket in state.withLock(\.sockets) { socket.send(Array(packet)) }
    }
}
