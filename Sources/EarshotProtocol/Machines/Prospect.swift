/// A peer that a session would dial by itself, the grounds for that, and how the tries have gone.
struct Prospect {
    enum Consent {
        case unasked
        case asking(QuestionID)
        case given
    }

    /// What one member says of it.
    struct Word {
        let introduction: Frame.Introduction
        let introducer: NamedNode
    }

    var node: NamedNode
    var nextTry: Instant
    /// Where discovery sees it or, for a paired device that discovery does not see, where it was last.
    var nearbyAddresses: [Address]?
    var consent = Consent.unasked
    var isDialling = false
    /// One for each introducer, so that none can overwrite another's. They are tried in turn, from the first.
    private var words: [Word] = []
    /// That of the last introducer, once it has left, and how long it still counts.
    private(set) var orphaned: (word: Word, until: Instant)?
    private(set) var reported: Failure.Cause?
    private var failures = 0
    private var firstTry: Instant?

    init(node: NamedNode, nextTry: Instant) {
        self.node = node
        self.nextTry = nextTry
    }

    var hasConsent: Bool { if case .given = consent { true } else { false } }
    var hasGrounds: Bool { introduction != nil || nearbyAddresses != nil }
    var introduction: Frame.Introduction? { (words.first ?? orphaned?.word)?.introduction }
    var introducer: NamedNode? { (words.first ?? orphaned?.word)?.introducer }
    /// A paired device that nothing has seen lately has no instance.
    var isOnlyRemembered: Bool { node.id.instance == .zero }
    var isUnreachable: Bool { reported == Self.unreachable }

    var target: Target {
        Target(
            key: node.id.key, instance: isOnlyRemembered ? nil : node.id.instance,
            addresses: (nearbyAddresses ?? []) + (introduction?.addresses ?? []))
    }

    static let unreachable = Failure.Cause.transport(.unreachable("none of its addresses answers"))

    /// Says whether it names a session that nobody had.
    mutating func introduced(_ new: Frame.Introduction, by introducer: NamedNode) -> Bool {
        let isNews = introduction?.session != new.session && !words.contains { $0.introduction.session == new.session }
        // Members mostly agree, and equal words then share their storage.
        let word = Word(introduction: introduction.flatMap { $0 == new ? $0 : nil } ?? new, introducer: introducer)
        orphaned = nil
        if let index = index(ofWordBy: introducer) { words[index] = word } else { words.append(word) }
        return isNews
    }

    /// An introducer that leaves has not taken its word back, so `keepUntil` lets the group outlive it.
    mutating func lose(introducer: NamedNode, keepUntil: Instant?) {
        guard let index = index(ofWordBy: introducer) else { return }
        let word = words.remove(at: index)
        if words.isEmpty, let keepUntil { orphaned = (word, keepUntil) }
    }

    mutating func dropIntroductions() {
        words = []
        orphaned = nil
    }

    mutating func dropIntroductions(to session: SessionID?) {
        words.removeAll { $0.introduction.session == session }
        if orphaned?.word.introduction.session == session { orphaned = nil }
    }

    private func index(ofWordBy introducer: NamedNode) -> Int? {
        words.firstIndex { $0.introducer.id == introducer.id }
    }

    mutating func beginDialling(now: Instant) {
        isDialling = true
        firstTry = firstTry ?? now
    }

    mutating func backOff(now: Instant) {
        let longest = isOnlyRemembered ? Timing.longestRememberedBackOff : Timing.longestBackOff
        nextTry = now + min(longest, .seconds(1 << min(failures, 6)))
        failures += 1
        let tried = introduction
        words = words.filter { $0.introduction != tried } + words.filter { $0.introduction == tried }
    }

    /// Says whether the app should hear of this: once for each cause, and not for a peer that may simply be gone.
    mutating func shouldReport(_ cause: Failure.Cause, now: Instant) -> Bool {
        guard cause != reported, !isOnlyRemembered else { return false }
        if cause == Self.unreachable {
            guard !words.isEmpty || nearbyAddresses != nil, let firstTry,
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
