/// A peer that a session would dial by itself, the grounds for that, and how the tries have gone.
struct Prospect {
    enum Consent {
        case unasked
        case asking(QuestionID)
        case given
    }

    var node: NamedNode
    var nextTry: Instant
    /// Where discovery sees it or, for a paired device that discovery does not see, where it was last.
    var nearbyAddresses: [Address]?
    var consent = Consent.unasked
    var isDialling = false
    private(set) var introduction: Frame.Introduction?
    private(set) var introducers: [NamedNode] = []
    /// The last introducer, once it has left, and how long its word still counts.
    private(set) var orphaned: (by: NamedNode, until: Instant)?
    private(set) var reported: Failure.Cause?
    private var failures = 0
    private var firstTry: Instant?

    init(node: NamedNode, nextTry: Instant) {
        self.node = node
        self.nextTry = nextTry
    }

    var hasConsent: Bool { if case .given = consent { true } else { false } }
    var hasGrounds: Bool { introduction != nil || nearbyAddresses != nil }
    var introducer: NamedNode? { introducers.first ?? orphaned?.by }
    /// A paired device that nothing has seen lately has no instance.
    var isOnlyRemembered: Bool { node.id.instance == .zero }
    var isUnreachable: Bool { reported == Self.unreachable }

    var target: Target {
        Target(
            key: node.id.key, instance: isOnlyRemembered ? nil : node.id.instance,
            addresses: (nearbyAddresses ?? []) + (introduction?.addresses ?? []))
    }

    static let unreachable = Failure.Cause.transport(.unreachable("none of its addresses answers"))

    mutating func introduced(_ newIntroduction: Frame.Introduction, by introducer: NamedNode) {
        introduction = newIntroduction
        orphaned = nil
        if !introducers.contains(introducer) { introducers.append(introducer) }
    }

    /// An introducer that leaves has not taken its word back, so `keepUntil` lets the group outlive it.
    mutating func lose(introducer: NamedNode, keepUntil: Instant?) {
        guard let index = introducers.firstIndex(of: introducer) else { return }
        introducers.remove(at: index)
        guard introducers.isEmpty else { return }
        if let keepUntil { orphaned = (introducer, keepUntil) } else { dropIntroduction() }
    }

    mutating func dropIntroduction() {
        introduction = nil
        introducers = []
        orphaned = nil
    }

    mutating func beginDialling(now: Instant) {
        isDialling = true
        firstTry = firstTry ?? now
    }

    mutating func backOff(now: Instant) {
        let longest = isOnlyRemembered ? Timing.longestRememberedBackOff : Timing.longestBackOff
        nextTry = now + min(longest, .seconds(1 << min(failures, 6)))
        failures += 1
    }

    /// Says whether the app should hear of this: once for each cause, and not for a peer that may simply be gone.
    mutating func shouldReport(_ cause: Failure.Cause, now: Instant) -> Bool {
        guard cause != reported, !isOnlyRemembered else { return false }
        if cause == Self.unreachable {
            guard !introducers.isEmpty || nearbyAddresses != nil, let firstTry,
                now - firstTry >= Timing.unreachableReport
            else { return false }
        }
        reported = cause
        return true
    }

    mutating func startAfresh(at time: Instant) {
        nextTry = time
        failures = 0
        firstTry = nil
        reported = nil
    }
}
