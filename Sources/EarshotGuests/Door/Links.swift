import Earshot
import EarshotFoundation
import EarshotHTTP
import EarshotLocking

/// The link that lets a phone ask to join. It changes as it expires, and with this device's addresses.
final class Links: Sendable {
    private struct State {
        var secret = Secret()
        /// The steady clock decides. The date is only for showing.
        var expiry: (instant: ContinuousClock.Instant, date: Date)?
        /// The one before it, for someone who has scanned that and is still typing a name.
        var previous: (secret: Secret, expiry: ContinuousClock.Instant)?
        var told: GuestLink?
        /// Nil once it has ended.
        var listeners: [UUID: AsyncStream<GuestLink?>.Continuation]? = [:]
    }

    private let node: Node
    private let port: UInt16
    private let fingerprint: String
    private let lifetime: Duration?
    private let state = Lock(State())

    init(of node: Node, port: UInt16, fingerprint: String, lifetime: Duration?) {
        (self.node, self.port, self.fingerprint, self.lifetime) = (node, port, fingerprint, lifetime)
        renew()
    }

    /// The IPv4 addresses of the interfaces that the node uses, those that reach other devices first.
    static func hosts(of node: Node) -> [String] {
        let used = node.interfaces.current.filter { $0.reasonSkipped == nil }
        return (used.filter { !$0.isLoopback } + used.filter(\.isLoopback)).flatMap(\.hosts).filter {
            !$0.contains(":")
        }
    }

    var current: GuestLink? { state.withLock(\.told) }

    func isValid(_ secret: String) -> Bool {
        state.withLock { state in
            if let previous = state.previous, previous.secret.matches(secret) { return .now < previous.expiry }
            return state.secret.matches(secret) && state.expiry.map { .now < $0.instant } ?? true
        }
    }

    func changes() -> AsyncStream<GuestLink?> {
        let (id, (links, listener)) = (UUID(), AsyncStream<GuestLink?>.makeStream(bufferingPolicy: .bufferingNewest(1)))
        let hasEnded = state.withLock { state in
            state.listeners?[id] = listener
            if state.listeners != nil { listener.yield(state.told) }
            return state.listeners == nil
        }
        if hasEnded { listener.finish() }
        // This runs under the lock of a task that is cancelled, which a yield under our own lock may be waiting for.
        listener.onTermination = { [weak self] _ in Task { self?.state.withLock { $0.listeners?[id] = nil } } }
        return links
    }

    func renew(keepingPrevious: Bool = false) {
        change { state in
            state.previous = keepingPrevious ? state.expiry.map { (state.secret, $0.instant) } : nil
            state.secret = Secret()
            state.expiry = lifetime.map { (.now + $0, Date() + $0 / .seconds(1)) }
        }
    }

    /// Runs until it is cancelled.
    func keepCurrent() async {
        async let _ = renewAsItExpires()
        for await _ in node.interfaces { change { _ in } }
        for listener in state.withLock({ $0.listeners.take() })?.map(\.value) ?? [] { listener.finish() }
    }

    private func renewAsItExpires() async {
        while let lifetime, let expiry = state.withLock(\.expiry)?.instant,
            (try? await Task.sleep(until: expiry - lifetime / 5)) != nil
        {
            if state.withLock(\.expiry)?.instant == expiry { renew(keepingPrevious: true) }
        }
    }

    private func change(_ body: (inout State) -> Void) {
        state.withLock { state in
            body(&state)
            let hosts = Self.hosts(of: node)
            let urls = hosts.filter { $0 == hosts.first || !$0.hasPrefix("127.") }.map {
                "https://\($0):\(port)/\(state.secret.text)/"
            }
            let link = urls.first.map {
                GuestLink(
                    url: $0, otherURLs: Array(urls.dropFirst()), expires: state.expiry?.date, fingerprint: fingerprint)
            }
            guard exchange(&state.told, with: link) != link else { return }
            if hosts.first?.hasPrefix("127.") == true, node.chosenInterfaces == nil {
                node.log(.error, "This device is on no IPv4 network, so no phone can open the guests' link yet.")
            }
            for listener in state.listeners?.map(\.value) ?? [] { listener.yield(link) }
        }
    }
}
