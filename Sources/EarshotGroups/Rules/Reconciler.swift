/// Keeps one neighbour's copy of the shared maps up with ours.
///
/// Our own writes go to it at once. What we hear from others it has mostly heard too, so passing all of that on would cost
/// n² for each write. It gets our digest instead, and those entries only if its own differs.
struct Reconciler {
    private static let batchSize = 64 << 10

    /// Those that it is to be sent, each as it is by then. So a slow neighbour skips writes, and nothing piles up.
    private var owed: Set<Entry.Place> = []
    private var leaving: ArraySlice<Entry.Place> = []
    /// Those that it may lack, and those that the digest under way is about.
    private var doubtful: Set<Entry.Place>
    private var offered: Set<Entry.Place>?
    private var isDigestDue = true
    private var hasCompared = false
    private var hasToldAll = false
    private var answer: Bool?

    init(with replica: Replica) { doubtful = replica.places }

    var isIdle: Bool { hasToldAll && owed.isEmpty && leaving.isEmpty }

    mutating func owe(_ place: Entry.Place) { owed.insert(place) }
    mutating func doubt(_ place: Entry.Place) { doubtful.insert(place) }
    mutating func compareSoon() { isDigestDue = isDigestDue || !doubtful.isEmpty }
    mutating func answer(isSame: Bool) { answer = isSame }

    mutating func receiveComparison(isSame: Bool) {
        guard let places = offered.take() else { return }
        if !isSame { owed.formUnion(places) }
        hasCompared = true
    }

    /// Keys that come and go would otherwise pile up for a neighbour that does not read.
    mutating func forgetWhatIsGone(from replica: Replica) {
        guard owed.count + doubtful.count > 4 * Replica.capacityForMerging / 128 else { return }
        (owed, doubtful) = (owed.filter { replica[$0] != nil }, doubtful.filter { replica[$0] != nil })
    }

    mutating func nextRecord(from replica: Replica) -> Record? {
        if leaving.isEmpty, !owed.isEmpty { leaving = exchange(&owed, with: []).sorted()[...] }
        var (entries, size) = ([Entry](), 0)
        while size < Self.batchSize, let place = leaving.popFirst() {
            guard let entry = replica[place] else { continue }
            entries.append(entry)
            size += entry.size
        }
        if !entries.isEmpty { return .entries(entries: entries) }
        if let isSame = answer.take() { return .comparison(isSame: isSame) }
        if hasCompared, !exchange(&hasToldAll, with: true) { return .caughtUp }
        guard offered == nil, exchange(&isDigestDue, with: false) else { return nil }
        offered = exchange(&doubtful, with: [])
        return .digest(digest: replica.digest)
    }
}
