import EarshotPlatform

/// Service discovery by the system's responder: Apple's mDNSResponder, or Avahi.
///
/// Unchecked because it is used only on the node's loop.
final class SystemDiscovery: ServiceDiscovery, @unchecked Sendable {
    /// Why nothing is found or shown just now.
    private(set) var problem: String?
    /// The library waits 25 s for a daemon that hangs. This is within the time of `peers` and of a diagnosis.
    private static let patience = Duration.milliseconds(1500)
    private let loop: EventLoop
    private var watchdog: Alarm?
    /// How many jobs the client has been given, and has not finished.
    private var pending = 0
    private var trouble: ResponderClient.Trouble?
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
        self.loop = loop
        client = try ResponderClient(library: library, isConfined: isConfined) { [self] changes, trouble in
            loop.submit { self.take(changes, trouble: trouble) }
        }
        watchdog = try? Alarm(on: loop) { [unowned self] in show(.doesNotAnswer) }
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
        var survey = surveyor.endSurvey()
        survey.responderProblem = problem
        return survey
    }

    /// If the process ends first, the daemon withdraws what it had asked for.
    func close() {
        ask { $0.close() }
        client = nil
        watchdog.take()?.close()
    }

    private func wish(_ change: (inout ResponderClient.Wishes) -> Void) {
        let before = wishes
        change(&wishes)
        wishes.interfaces = interfaces().filter { $0.status == .usable }
        if wishes != before { ask { [wishes] in $0.follow(wishes) } }
    }

    private func ask(_ work: @escaping @Sendable (ResponderClient) -> Void) {
        guard let client else { return }
        if pending == 0 { watchdog?.set(to: loop.now + Self.patience) }
        pending += 1
        client.loop.submit { [self] in
            work(client)
            loop.submit { self.jobEnded() }
        }
    }

    private func jobEnded() {
        pending -= 1
        watchdog?.set(to: pending > 0 ? loop.now + Self.patience : nil)
        show(trouble)
    }

    private func take(_ changes: [DiscoveryChange], trouble: ResponderClient.Trouble?) {
        guard client != nil else { return }
        if !changes.isEmpty { report(changes) }
        self.trouble = trouble
        show(trouble)
    }

    private func show(_ trouble: ResponderClient.Trouble?) {
        if client != nil, exchange(&problem, with: trouble?.rawValue) != problem { problemChanged() }
    }
}
