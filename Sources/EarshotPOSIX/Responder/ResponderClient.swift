import EarshotPlatform

/// Keeps the system's responder doing what is wanted, also after it has been restarted.
///
/// It has a loop of its own, since the library's calls wait for the daemon. Unchecked because it is used only there.
final class ResponderClient: @unchecked Sendable {
    struct Wishes: Equatable, Sendable {
        var advertisements: [Advertisement] = []
        var browsed: [String] = []
        /// Those that discovery may use.
        var interfaces: [NetworkInterface] = []
    }

    enum Trouble: String {
        case doesNotAnswer = "the system's responder, such as avahi-daemon, does not answer"
        case refusesToPublish =
            "the system's responder refuses to publish this device; see disable-publishing in Avahi's settings"
    }

    private struct Key: Hashable {
        let service: String
        let interface: UInt32
    }

    /// Nothing tells when the daemon is back.
    private static let retryGap = Duration.seconds(1)
    private static let gapAfterRefusal = Duration.seconds(10)

    let loop: EventLoop
    private let library: DNSSD
    private let isConfined: Bool
    private let report: @Sendable ([DiscoveryChange], Trouble?) -> Void
    private let sightings = Sightings()
    private var wishes = Wishes()
    private var labels: [String: String] = [:]
    private var registrations: [Key: (operation: Operation, advertisement: Advertisement)] = [:]
    private var browsers: [Key: Operation] = [:]
    private var alarm: Alarm?
    private var retryTime: Duration?
    private var hasJustFailed = false
    private var trouble: Trouble?
    private var reportedTrouble: Trouble?

    /// - Parameters:
    ///   - library: The calls.
    ///   - isConfined: Whether interfaces were chosen. If not, one request serves for all.
    ///   - report: Gets what has been found out, and what is wrong with the daemon.
    init(library: DNSSD, isConfined: Bool, report: @escaping @Sendable ([DiscoveryChange], Trouble?) -> Void)
        throws(PlatformError)
    {
        (self.library, self.isConfined, self.report, loop) = (library, isConfined, report, try EventLoop())
    }

    func follow(_ wishes: Wishes) {
        self.wishes = wishes
        refresh()
    }

    func verify(_ instances: [ServiceInstance]) {
        for sighting in instances.flatMap(sightings.of) {
            Operation.doubt(sighting.instance, interface: index(of: sighting.interface), with: library)
        }
    }

    /// Begins again whatever has ended while the process was stopped.
    func refresh() {
        retryTime = nil
        settle()
    }

    func close() {
        follow(Wishes())
        alarm.take()?.close()
        loop.stop()
    }

    private func settle() {
        if retryTime.map({ $0 <= loop.now }) ?? true {
            if alarm == nil { alarm = try? Alarm(on: loop) { [unowned self] in settle() } }
            request()
        }
        sightings.keep(to: wishes.interfaces)
        let nextTurn = sightings.takeTurns(now: loop.now) { sighting in
            let interface = index(of: sighting.interface)
            sighting.beginLookup(
                on: loop,
                start: { [unowned self] in Operation($0, interface: interface, with: library, on: loop, deliver: $1) },
                changed: { [unowned self] in settleSoon() })
        }
        alarm?.set(to: [retryTime, nextTurn].compactMap(\.self).min())
        let changes = sightings.takeChanges()
        if exchange(&reportedTrouble, with: trouble) != trouble || !changes.isEmpty { report(changes, trouble) }
    }

    private func request() {
        let (isBrowsing, isRegistered) = (browse(), register())
        guard isBrowsing, isRegistered || isAnswering() else { return giveUpForNow() }
        guard isRegistered else {
            (trouble, retryTime) = (.refusesToPublish, loop.now + Self.gapAfterRefusal)
            return
        }
        // A refusal may still come as a reply, so the trouble is over only once the requests have stood for a while.
        if exchange(&hasJustFailed, with: false) {
            retryTime = loop.now + Self.retryGap
        } else {
            (trouble, retryTime) = (nil, nil)
        }
    }

    private func isAnswering() -> Bool {
        guard browsers.isEmpty, let key = keys(for: wishes.advertisements.map(\.service)).first else { return true }
        let probe = start(.browse(service: key.service), key) { _ in }
        probe?.close()
        return probe != nil
    }

    /// Once for a whole burst of replies.
    private func settleSoon() { alarm?.set(to: loop.now) }

    private func giveUpForNow() {
        for (operation, _) in exchange(&registrations, with: [:]).values { operation.close() }
        endBrowsing()
        (trouble, hasJustFailed, retryTime) = (.doesNotAnswer, true, loop.now + Self.retryGap)
        settleSoon()
    }

    private func keys(for services: [String]) -> [Key] {
        let indexes = isConfined || wishes.interfaces.isEmpty ? wishes.interfaces.map(index) : [DNSSD.anyInterface]
        return services.flatMap { service in indexes.map { Key(service: service, interface: $0) } }
    }

    private func index(of interface: NetworkInterface) -> UInt32 {
        (interface.isLoopback ? DNSSD.localOnly : nil) ?? UInt32(interface.index)
    }

    /// Says whether the responder has taken it all.
    private func register() -> Bool {
        let wanted = keys(for: wishes.advertisements.map(\.service))
        labels = labels.filter { service, _ in wishes.advertisements.contains { $0.service == service } }
        for (key, old) in registrations {
            let new = wanted.contains(key) ? wishes.advertisements.first { $0.service == key.service } : nil
            if let new,
                new == old.advertisement || (new.port == old.advertisement.port && old.operation.update(text: new.text))
            {
                registrations[key]?.advertisement = new
            } else {
                registrations.removeValue(forKey: key)?.operation.close()
            }
        }
        for key in wanted where registrations[key] == nil {
            guard let advertisement = wishes.advertisements.first(where: { $0.service == key.service }) else {
                continue
            }
            // It says nothing of the device, and needs no probing against a namesake.
            let label = labels[key.service] ?? String(UInt64.random(in: 1 << 60 ... .max), radix: 16)
            labels[key.service] = label
            guard let operation = start(.register(advertisement, label: label), key, then: { _ in }) else {
                return false
            }
            registrations[key] = (operation, advertisement)
        }
        return true
    }

    /// Says whether the responder has taken it all.
    private func browse() -> Bool {
        let wanted = keys(for: wishes.browsed)
        for key in browsers.keys where !wanted.contains(key) { browsers.removeValue(forKey: key)?.close() }
        sightings.forget { instance, interface in
            !wishes.browsed.contains(instance.service)
                || (isConfined && !wishes.interfaces.contains { $0.index == interface })
        }
        for key in wanted where browsers[key] == nil {
            browsers[key] = start(.browse(service: key.service), key) { [unowned self] reply in
                let local = wishes.interfaces.first { index(of: $0) == reply.interface }
                let instance = ServiceInstance(service: key.service, label: reply.name)
                sightings.note(instance, on: local?.index ?? Int(reply.interface), isAdded: reply.isAdded)
                settleSoon()
            }
            if browsers[key] == nil { return false }
        }
        return true
    }

    private func endBrowsing() {
        for operation in exchange(&browsers, with: [:]).values { operation.close() }
        sightings.forget { _, _ in true }
    }

    private func start(_ request: Operation.Request, _ key: Key, then take: @escaping (Operation.Reply) -> Void)
        -> Operation?
    {
        Operation(request, interface: key.interface, with: library, on: loop) { [unowned self] reply in
            if reply.hasFailed { giveUpForNow() } else { take(reply) }
        }
    }
}
