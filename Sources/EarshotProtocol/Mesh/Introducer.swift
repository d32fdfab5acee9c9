/// Tells one session's members of each other, and each only what it lacks.
///
/// A link that an app has made is news to everyone, and is told at once, as is every link of a small group. Links that
/// follow from introductions or discovery are mostly known already, and telling each would take n³ frames. So members
/// compare a digest of their groups once those are at rest, and one whose digest differs says whom it knows.
final class Introducer {
    /// What is to be said, and to whom.
    typealias Tell = (_ news: Frame, _ member: NodeID) -> Void

    /// A member over a mesh link, both as one to tell and as one to tell of.
    private final class Neighbour {
        var introduction: Frame.Introduction
        let tag: UInt64
        let takesDigests: Bool
        /// Those that it has been introduced to, and those of which it has not had the latest.
        var introduced: Set<NodeID> = []
        var untold: Set<NodeID> = []
        var isOwedDigest = false
        /// Whether it is to hear that `untold` is all that it lacks, and whether it has ever been in a position to know.
        var isOwedCompletion = false
        var knowsOurGroup = false
        /// Whether it has told us of all its members, or has had the same as we.
        var hasIntroducedAll = false
        var digestTold: UInt64?
        /// Its own digest, and what that was when we last said whom we know.
        var digest: UInt64?
        var digestAskedAbout: UInt64?
        /// Whom it has said that it knows, until that is answered.
        var known: [UInt64]?
        /// For one with no digests: by when it will have told of its members.
        var introducesBy: Instant?

        init(_ introduction: Frame.Introduction, tag: UInt64, takesDigests: Bool) {
            self.introduction = introduction
            self.tag = tag
            self.takesDigests = takesDigests
        }

        var id: NodeID { introduction.node.id }
    }

    private let context: Context
    private let session: SessionID
    private let isKeepingUp: (NodeID) -> Bool
    private let tell: Tell
    private let alarm: Alarm
    private var neighbours = OrderedTable<NodeID, Neighbour>()
    /// Those that must be told of every link.
    private var withoutDigests: [Neighbour] = []
    /// The sum of the group's tags, our own too.
    private var digest: UInt64
    /// Members that parted from us on purpose. We want no new introduction to them.
    private var parted = OrderedTable<NodeID, UInt64>()

    private var tellAt: Instant?
    private var lastToldAt: Instant?
    /// While the group is changing: when it will count as at rest, and when its digest is told even if not.
    private var change: (restsAt: Instant, tellBy: Instant)?
    private var askAt: Instant?

    init(of session: SessionID, context: Context, isKeepingUp: @escaping (NodeID) -> Bool, tell: @escaping Tell) {
        self.session = session
        self.context = context
        self.isKeepingUp = isKeepingUp
        self.tell = tell
        digest = context.crypto.tag(of: context.me.id, in: session)
        alarm = Alarm(context.deadlines)
        alarm.ring = { [unowned self] in tick() }
    }

    /// Whether every member has told us of its own.
    var hasHeardFromAll: Bool {
        neighbours.values.allSatisfy { $0.takesDigests ? $0.hasIntroducedAll : $0.introducesBy == nil }
    }

    /// What is still untold goes ahead of the goodbyes, so that the group outlives us.
    func close() {
        for newcomer in neighbours.values where !newcomer.knowsOurGroup {
            for other in neighbours.values where other !== newcomer { introduce(other, andTo: newcomer) }
        }
        tellNews()
        alarm.retire()
    }

    // MARK: Our members

    func joined(_ member: Membership, at addresses: [Address]) {
        let new = Neighbour(
            Frame.Introduction(node: member.peer, session: member.remoteSession, addresses: addresses),
            tag: context.crypto.tag(of: member.peer.id, in: member.remoteSession),
            takesDigests: member.additions.contains(.digests))
        let isNewsToAll = member.isByHand || !new.takesDigests || neighbours.count < Limits.smallGroup
        for other in isNewsToAll ? neighbours.values : withoutDigests { introduce(new, andTo: other) }
        (new.isOwedCompletion, new.knowsOurGroup) = (isNewsToAll, isNewsToAll)
        if !new.takesDigests {
            withoutDigests.append(new)
            new.introducesBy = alarm.after(Timing.firstIntroductions)
        }
        (neighbours[new.id], parted[new.id]) = (new, nil)
        digest &+= new.tag
        groupChanged()
        if isNewsToAll || !withoutDigests.isEmpty { tellSoon() }
    }

    func moved(_ node: NodeID, to addresses: [Address]) {
        guard let moved = neighbours[node], moved.introduction.addresses != addresses else { return }
        moved.introduction.addresses = addresses
        for other in neighbours.values where other.introduced.contains(node) { other.untold.insert(node) }
        tellSoon()
    }

    func left(_ node: NodeID, _ reason: Reason) {
        guard let gone = neighbours[node] else { return }
        neighbours[node] = nil
        withoutDigests.removeAll { $0 === gone }
        digest &-= gone.tag
        if reason == .left || reason == .restarted {
            parted[node] = gone.tag
            parted.dropOldest(keeping: Limits.knownPeers)
        }
        for other in neighbours.values {
            if other.introduced.contains(node) { other.untold.insert(node) } else { other.untold.remove(node) }
            // It may still have the member that we now lack.
            if parted[node] == nil { other.digestAskedAbout = nil }
        }
        groupChanged()
        tellSoon()
    }

    // MARK: What they say

    func receive(digest theirs: UInt64, isComplete: Bool, from node: NodeID) {
        guard let neighbour = neighbours[node] else { return }
        neighbour.digest = theirs
        if isComplete { heardAll(from: neighbour) }
        noteIfAgreed(neighbour)
        if theirs != digest, change == nil, askAt == nil { askAt = alarm.after(Timing.introductionBatch) }
    }

    /// It is answered with the next batch, so that asking often costs us no more.
    func receive(known tags: [UInt64], from node: NodeID) {
        neighbours[node]?.known = tags
        tellSoon()
    }

    private func noteIfAgreed(_ neighbour: Neighbour) {
        guard neighbour.digest == digest else { return }
        neighbour.knowsOurGroup = true
        heardAll(from: neighbour)
    }

    private func heardAll(from neighbour: Neighbour) {
        if !exchange(&neighbour.hasIntroducedAll, with: true) { context.signal(.introductions(session)) }
    }

    // MARK: Telling

    /// Both ways: a node lets in an introduced peer only on the word of a member of its own.
    private func introduce(_ first: Neighbour, andTo second: Neighbour) {
        if !first.introduced.contains(second.id) { first.untold.insert(second.id) }
        if !second.introduced.contains(first.id) { second.untold.insert(first.id) }
    }

    private func groupChanged() {
        change = (context.now + Timing.groupAtRest, change?.tellBy ?? context.now + Timing.step)
        alarm.wake(at: context.now + Timing.groupAtRest)
    }

    private func tellSoon() {
        let soon = lastToldAt.map { $0 + Timing.introductionBatch } ?? context.now
        if tellAt.map({ soon < $0 }) ?? true { tellAt = alarm.after(soon - context.now) }
    }

    private func tick() {
        if let (restsAt, tellBy) = change, alarm.isDue(min(restsAt, tellBy)) {
            change = nil
            for neighbour in neighbours.values {
                neighbour.isOwedDigest = true
                noteIfAgreed(neighbour)
            }
            tellSoon()
            // The others' digests come at about the same time.
            askAt = alarm.after(Timing.introductionBatch * 2)
        }
        if alarm.isDue(tellAt) { tellNews() }
        if alarm.isDue(askAt) { askOne() }
        for neighbour in withoutDigests where alarm.isDue(neighbour.introducesBy) {
            neighbour.introducesBy = nil
            context.signal(.introductions(session))
        }
    }

    private func tellNews() {
        (tellAt, lastToldAt) = (nil, context.now)
        for asker in neighbours.values {
            guard let known = asker.known.take().map(Set.init) else { continue }
            for other in neighbours.values where other !== asker && !known.contains(other.tag) {
                introduce(other, andTo: asker)
            }
            (asker.isOwedCompletion, asker.knowsOurGroup) = (true, true)
        }
        for neighbour in neighbours.values
        where !neighbour.untold.isEmpty || neighbour.isOwedDigest || neighbour.isOwedCompletion {
            // News for a member that is not reading would pile up. It gets the latest when it reads again.
            if isKeepingUp(neighbour.id) { tellNews(to: neighbour) } else { tellAt = alarm.after(Timing.redial) }
        }
    }

    private func tellNews(to neighbour: Neighbour) {
        for node in exchange(&neighbour.untold, with: []).sorted() {
            if let other = neighbours[node] {
                neighbour.introduced.insert(node)
                tell(.introduce(other.introduction), neighbour.id)
            } else if neighbour.introduced.remove(node) != nil {
                tell(.withdraw(node), neighbour.id)
            }
        }
        let isComplete = exchange(&neighbour.isOwedCompletion, with: false)
        let isNews = exchange(&neighbour.isOwedDigest, with: false) && neighbour.digestTold != digest
        guard neighbour.takesDigests, isComplete || isNews else { return }
        neighbour.digestTold = digest
        tell(.roster(digest: digest, isComplete: isComplete), neighbour.id)
    }

    /// One at a time, since the first answer mostly brings all that we lack.
    private func askOne() {
        askAt = nil
        let unasked = neighbours.values.filter { ![nil, digest, $0.digestAskedAbout].contains($0.digest) }
        guard let differing = unasked.first(where: { isKeepingUp($0.id) }) else {
            if !unasked.isEmpty { askAt = alarm.after(Timing.redial) }
            return
        }
        differing.digestAskedAbout = differing.digest
        tell(.known(tags: Array((neighbours.values.map(\.tag) + parted.values).prefix(Limits.tagsTold))), differing.id)
        if change == nil { askAt = alarm.after(Timing.introductionBatch) }
    }
}

extension Crypto {
    /// Stands for one node's session in a digest.
    func tag(of node: NodeID, in session: SessionID) -> UInt64 {
        sha256(node.key.bytes + node.instance.bytes + session.bytes).prefix(8).reduce(0) { $0 << 8 | UInt64($1) }
    }
}
