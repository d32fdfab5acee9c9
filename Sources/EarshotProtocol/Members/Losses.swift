/// Messages to one peer that will never be confirmed, and which of them the app has had an error for.
final class Loss {
    /// Some of them, by the order in which they were lost. Two errors may report the same one.
    struct Part {
        let loss: Loss
        let places: Range<UInt64>

        func slice(_ offsets: Range<Int>) -> Part {
            let first = places.lowerBound + UInt64(offsets.lowerBound)
            return Part(loss: loss, places: first..<first + UInt64(offsets.count))
        }

        func markReported() { loss.reported.insert(places) }
    }

    /// Nil for the sum of those that were too many to list.
    let peer: NamedNode?
    /// Whether they reached the peer's node before our own goodbye, so that its app may yet take them.
    let hasArrived: Bool
    private var count: UInt64 = 0
    private var reported = NumberSet()
    private var reason = ""
    fileprivate var isListed = false

    init(to peer: NamedNode?, hasArrived: Bool = false) { (self.peer, self.hasArrived) = (peer, hasArrived) }

    fileprivate var unreported: Int { Int(count - reported.count) }
    fileprivate var whole: Part { Part(loss: self, places: 0..<count) }

    fileprivate func add(_ more: Int, reason: String) -> Part {
        if !reason.isEmpty { self.reason = reason }
        count += UInt64(more)
        return Part(loss: self, places: count - UInt64(more)..<count)
    }

    /// One failure for each peer.
    fileprivate static func failures(of losses: [Loss]) -> [Failure] {
        losses.map(\.peer).uniqued().map { peer in
            let own = losses.filter { $0.peer == peer }
            let reason = own.last { !$0.reason.isEmpty }?.reason ?? ""
            return Failure(.unconfirmed(own.reduce(0) { $0 + $1.unreported }), peer: peer, text: reason)
        }
    }
}

/// A session's lost messages, kept until an error has told the app of them.
final class Losses {
    private var listed: [Loss] = []
    private let unlisted = (lost: Loss(to: nil), arrived: Loss(to: nil, hasArrived: true))
    /// What each member that has gone left unconfirmed, reported or not.
    private(set) var atDeparture = OrderedTable<NodeID, Failure>()

    func record(_ count: Int, in loss: Loss, reason: String = "") -> Loss.Part {
        let part = loss.add(count, reason: reason)
        guard count > 0, !exchange(&loss.isListed, with: true) else { return part }
        listed.append(loss)
        if listed.count > Limits.losses {
            let oldest = listed.removeFirst()
            _ = (oldest.hasArrived ? unlisted.arrived : unlisted.lost).add(oldest.unreported, reason: "")
            oldest.whole.markReported()
            oldest.isListed = false
        }
        return part
    }

    func departed(_ peer: NamedNode, unconfirmed: Int) {
        atDeparture[peer.id] = unconfirmed > 0 ? Failure(.unconfirmed(unconfirmed), peer: peer) : nil
        atDeparture.dropOldest(keeping: Limits.losses)
    }

    /// The messages that were refused or never arrived, and that no error has told of.
    var unarrived: [Failure] { unreported { !$0.hasArrived }.failures }

    /// As ``unarrived``, for the last time. The caller must tell of them.
    func takeUnarrived() -> [Failure] {
        let (failures, parts) = unreported { !$0.hasArrived }
        for part in parts { part.markReported() }
        return failures
    }

    /// What no error has told of yet, and the parts that an error with these failures would cover.
    func unreported(where isWanted: (Loss) -> Bool) -> (failures: [Failure], parts: [Loss.Part]) {
        let losses = (listed + [unlisted.lost, unlisted.arrived]).filter { $0.unreported > 0 && isWanted($0) }
        return (Loss.failures(of: losses), losses.map(\.whole))
    }
}
