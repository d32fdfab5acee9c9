import EarshotPlatform

/// Service discovery by the system's responder: Apple's mDNSResponder, or Avahi.
///
/// Unchecked because it is used only on the node's loop.
final class SystemDiscovery: ServiceDiscovery, @unchecked Sendable {
    /// Why nothing is found or shown just now.
    private(set) var problem: String?
    /// A responder tells nothing of the packets that it sees, so a diagnosis listens by itself.
    private let surveyor: any ServiceDiscovery
    private let interfaces: () -> [NetworkInterface]
    private let report: ([DiscoveryChange]) -> Void
    private let problemChanged: () -> Void
    private var client: ResponderClient?
    private var wishes = ResponderClient.Wishes()
    private var surveys = 0

    init(
        library: DNSSD, on loop: EventLoop, isConfined: Bool, surveyor: any ServiceDiscovery,
        interfaces: @escaping () -> [NetworkInterface], report: @escaping ([DiscoveryChange]) -> Void,
        problemChanged: @escaping () -> Void
    ) throws(PlatformError) {
        (self.surveyor, self.interfaces, self.report, self.problemChanged) = (
            surveyor, interfaces, report, problemChanged
        )
        client = try ResponderClient(library: library, isConfined: isConfined) { [self] changes, isDown in
            loop.submit { self.take(changes, isDown: isDown) }
        }
    }

    func advertise(_ advertisements: [Advertisement]) { wish { $0.advertisements = advertisements } }
    func browse(_ services: [String]) { wish { $0.browsed = services } }
    func verify(_ instances: [ServiceInstance]) { ask { $0.verify(instances) } }
    func refresh() { ask { $0.refresh() } }
    func interfacesChanged() { wish { _ in } }

    func beginSurvey() {
        surveys += 1
        surveyor.browse(wishes.browsed)
        surveyor.beginSurvey()
    }

    func endSurvey() -> Survey {
        surveys -= 1
        defer { if surveys == 0 { surveyor.browse([]) } }
        return surveyor.endSurvey()
    }

    /// If the process ends first, the daemon withdraws what it had asked for.
    func close() {
        ask { $0.close() }
        client = nil
    }

    private func wish(_ change: (inout ResponderClient.Wishes) -> Void) {
        let before = wishes
        change(&wishes)
        wishes.interfaces = interfaces().filter { $0.status == .usable }
        if wishes != before { ask { [wishes] in $0.follow(wishes) } }
    }

    private func ask(_ work: @escaping @Sendable (ResponderClient) -> Void) {
        guard let client else { return }
        client.loop.submit { work(client) }
    }

    private func take(_ changes: [DiscoveryChange], isDown: Bool) {
        guard client != nil else { return }
        if !changes.isEmpty { report(changes) }
        let now = isDown ? "the system's responder, such as avahi-daemon, does not answer" : nil
        if exchange(&problem, with: now) != now { problemChanged() }
    }
}
