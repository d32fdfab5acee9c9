/// A peer that a session would dial by itself: the grounds for that, and how the tries have gone.
final class KnownPeer {
    /// What one member says of it.
    struct Testimony {
        let introduction: Frame.Introduction
        let introducer: NamedNode
    }

    static let unreachable = Failure.Cause.transport(.unreachable("none of its addresses answers"))

    let node: NamedNode
    let alarm: Alarm
    var nextTry: Instant
    /// Where discovery sees it or, for a paired device that discovery does not see, where it was last.
    var nearbyAddresses: [Address]?
    /// Whether a dial is under way, or waits for its turn.
    var isBusy = false
    /// Set while it is the peer's turn to invite: until when we may leave that to it.
    var defersUntil: Instant?
    /// One for each introducer, so that none can overwrite another's. They are tried in turn, from the first.
    private var testimonies: [Testimony] = []
    /// That of the last introducer, once it has left, and how long it still counts.
    private(set) var orphaned: (testimony: Testimony, until: Instant)?
    private(set) var failures = 0
    private var reported: Failure.Cause?
    private var firstTry: Instant?

    init(_ node: NamedNode, nextTry: Instant, alarm: Alarm) {
        self.node = node
        self.nextTry = nextTry
        self.alarm = alarm
    }

    var hasGrounds: Bool { introduction != nil || nearbyAddresses != nil }
    var introduction: Frame.Introduction? { (testimonies.first ?? orphaned?.testimony)?.introduction }
    var introducer: NamedNode? { (testimonies.first ?? orphaned?.testimony)?.introducer }
    /// A paired device that nothing has seen lately has no instance.
    var isOnlyRemembered: Bool { node.id.instance == .zero }
    var isUnreachable: Bool { reported == Self.unreachable }
    var hasFailed: Bool { failures > 0 || reported != nil }

    var target: Target {
        Target(
            key: node.id.key, instance: isOnlyRemembered ? nil : node.id.instance,
            addresses: (nearbyAddresses ?? []) + (introduction?.addresses ?? []))
    }

    // MARK: Introductions

    /// Says whether it names a session that nobody had.
    func introduced(_ new: Frame.Introduction, by introducer: NamedNode) -> Bool {
        let isNews =
            introduction?.session != new.session && !testimonies.contains { $0.introduction.session == new.session }
        // Members mostly agree, and equal introductions then share their storage.
        let testimony = Testimony(
            introduction: introduction.flatMap { $0 == new ? $0 : nil } ?? new, introducer: introducer)
        orphaned = nil
        if let index = index(of: introducer) { testimonies[index] = testimony } else { testimonies.append(testimony) }
        return isNews
    }

    /// An introducer that leaves has not taken its word back, so `keepingFor` lets the group outlive it.
    func lose(introducer: NamedNode, keepingFor time: Duration?) {
        guard let index = index(of: introducer) else { return }
        let testimony = testimonies.remove(at: index)
        if testimonies.isEmpty, let time { orphaned = (testimony, alarm.after(time)) }
    }

    func dropIntroductions() { (testimonies, orphaned) = ([], nil) }

    func dropIntroductions(to session: SessionID?) {
        testimonies.removeAll { $0.introduction.session == session }
        if orphaned?.testimony.introduction.session == session { orphaned = nil }
    }

    private func index(of introducer: NamedNode) -> Int? {
        testimonies.firstIndex { $0.introducer.id == introducer.id }
    }

    // MARK: Tries

    func beginDialling(now: Instant) { (isBusy, firstTry) = (true, firstTry ?? now) }

    func backOff() {
        let longest = isOnlyRemembered ? Timing.longestRememberedBackOff : Timing.longestBackOff
        nextTry = alarm.after(min(longest, .seconds(1 << min(failures, 6))))
        failures += 1
        let tried = introduction
        testimonies = testimonies.filter { $0.introduction != tried } + testimonies.filter { $0.introduction == tried }
    }

    /// Says whether the app should hear of this: once for each cause, and not for a peer that may simply be gone.
    func shouldReport(_ cause: Failure.Cause, now: Instant) -> Bool {
        guard cause != reported, !isOnlyRemembered else { return false }
        if cause == Self.unreachable {
            guard !testimonies.isEmpty || nearbyAddresses != nil, let firstTry,
                now - firstTry >= Timing.unreachableReport
            else { return false }
        }
        reported = cause
        return true
    }

    func startAfresh(at time: Instant) { (nextTry, failures, firstTry, reported) = (time, 0, nil, nil) }
}
