import Earshot
import EarshotFoundation

/// All rules of a group but its topics. It does no IO: it takes records and the time, and gives records and a deadline.
struct GroupState {
    /// Something that an app can watch.
    enum Subject: Hashable {
        case leader, clock, readiness, interruptions
        case presence(kind: String)
        case map(name: String)
    }

    /// A member that takes part, as far as we know.
    struct Neighbour {
        fileprivate var reconciler: Reconciler
        fileprivate var owedPresence: Set<String>
        fileprivate(set) var presence: [String: Data] = [:]
        fileprivate var route: Allegiance?
        fileprivate var routeTold: Allegiance?
        fileprivate var isAskedForRoute = false
        fileprivate var pingToAnswer: Int64?
        fileprivate var isOwedPing = false
        fileprivate var hasCaughtUp = false
    }

    static let mostPresences = 32
    static let largestPresence = 16 << 10
    /// What others have written gathers this long before copies are compared.
    private static let comparisonDelay = Duration.milliseconds(200)

    private let me: Peer
    private let keepsMaps: Bool
    private(set) var election: Election
    var clock = ClockEstimate()
    private(set) var replica = Replica()
    private(set) var presence: [String: Data] = [:]
    private(set) var neighbours: [Peer: Neighbour] = [:]
    private(set) var interrupted: Set<Peer> = []
    /// Those that we have not yet heard to have no group.
    private var expected: Set<Peer> = []
    private var members: Set<Peer> = []
    private(set) var isReady = false
    private(set) var hasBeenReadyWithOthers = false
    /// What we have written as a leader with no follower. It counts in full only if we turn out to be the group's.
    private var provisional: [Entry.Place: Data?] = [:]
    private var haveRoutesChanged = false
    private var compareAt: Duration?
    /// What has happened, for the caller to take.
    var changes: [Subject] = []
    var problems: [String] = []
    private var hasToldOfNoRoom = false

    init(me: Peer, now: Duration, keepsMaps: Bool = true) {
        (self.me, election, self.keepsMaps) = (me, Election(me: me, now: now), keepsMaps)
    }

    var deadline: Duration? { [election.deadline, clock.nextPing, compareAt].compactMap(\.self).min() }

    var hasToldAll: Bool {
        replica.maps.isEmpty
            || expected.subtracting(interrupted).allSatisfy { neighbours[$0]?.reconciler.isIdle == true }
    }

    // MARK: From the app

    /// A node that has not found its group yet leads too. So that its writes cannot undo the real leader's, they beat only
    /// what it has seen, until it has a follower.
    mutating func writeAsLeader(_ value: Data?, at place: Entry.Place, wallTime: Duration) throws {
        let isAlone = election.route.claim?.weight == 0
        try write(value, at: place, wallTime: isAlone ? .zero : wallTime)
        provisional[place] = isAlone ? .some(value) : nil
        if provisional.count > 4 * Replica.mostTombstones { provisional = provisional.filter { $1 != nil } }
    }

    mutating func write(_ value: Data?, at place: Entry.Place, wallTime: Duration) throws {
        try replica.write(value, at: place, wallTime: wallTime)
        changeNeighbours { $0.reconciler.owe(place) }
        changes.append(.map(name: place.map))
    }

    mutating func setPresence(_ value: Data?, of kind: String) throws {
        guard Self.fits(value, of: kind, in: presence) else {
            throw EarshotError(
                .tooLarge, "A member may have \(Self.mostPresences) kinds of presence, each of up to 16 KiB.")
        }
        guard exchange(&presence[kind], with: value) != value else { return }
        changeNeighbours { $0.owedPresence.insert(kind) }
        changes.append(.presence(kind: kind))
    }

    private static func fits(_ value: Data?, of kind: String, in presence: [String: Data]) -> Bool {
        guard let value else { return true }
        return value.count <= largestPresence && kind.utf8.count <= Replica.longestKey
            && (presence[kind] != nil || presence.count < mostPresences)
    }

    private mutating func changeNeighbours(_ change: (inout Neighbour) -> Void) {
        for index in neighbours.values.indices { change(&neighbours.values[index]) }
    }

    // MARK: From the session

    mutating func add(_ peer: Peer, now: Duration) {
        remove(peer)
        if members.contains(peer) { expected.insert(peer) }
        election.meet(now: now)
        neighbours[peer] = Neighbour(reconciler: Reconciler(with: replica), owedPresence: Set(presence.keys))
    }

    mutating func remove(_ peer: Peer) {
        guard let gone = neighbours.removeValue(forKey: peer) else { return }
        changes += gone.presence.keys.sorted().map(Subject.presence)
        haveRoutesChanged = true
    }

    mutating func hasNoGroup(_ peer: Peer) { if neighbours[peer] == nil { expected.remove(peer) } }

    /// What an interrupted member last said of its leader is likely to be wrong when it is back, so it is asked again.
    mutating func setMembers(_ new: Set<Peer>, interrupted peers: Set<Peer>, now: Duration) {
        expected = expected.intersection(new).union(new.subtracting(exchange(&members, with: new)))
        let changed = exchange(&interrupted, with: peers).symmetricDifference(peers)
        guard !changed.isEmpty else { return }
        for peer in changed {
            neighbours[peer]?.route = nil
            neighbours[peer]?.isAskedForRoute = true
        }
        election.meet(now: now)
        haveRoutesChanged = true
        changes.append(.interruptions)
    }

    mutating func receive(_ record: Record, from peer: Peer, now: Duration) {
        switch record {
        case .route(let route, let isAsking):
            neighbours[peer]?.route = route
            if isAsking { neighbours[peer]?.routeTold = nil }
            haveRoutesChanged = true
        case .ping(let sent): neighbours[peer]?.pingToAnswer = sent
        case .pong(let sent, let time, let error, let reign):
            guard peer == election.route.next, reign == clock.reign else { return }
            clock.add(.nanoseconds(time), within: .nanoseconds(error), sent: .nanoseconds(sent), now: now)
            changes.append(.clock)
        case .presence(let kind, let value):
            guard let known = neighbours[peer]?.presence, Self.fits(value, of: kind, in: known) else { return }
            neighbours[peer]?.presence[kind] = value
            changes.append(.presence(kind: kind))
        case .digest(let digest): neighbours[peer]?.reconciler.answer(isSame: !keepsMaps || digest == replica.digest)
        case .comparison(let isSame): neighbours[peer]?.reconciler.receiveComparison(isSame: isSame)
        case .entries(let entries): for entry in entries where keepsMaps { merge(entry, from: peer, now: now) }
        case .caughtUp: neighbours[peer]?.hasCaughtUp = true
        }
    }

    private mutating func merge(_ entry: Entry, from peer: Peer, now: Duration) {
        switch replica.merge(entry) {
        case .stored:
            for index in neighbours.indices where neighbours.keys[index] != peer {
                neighbours.values[index].reconciler.doubt(entry.place)
            }
            compareAt = compareAt ?? now + Self.comparisonDelay
            if changes.last != .map(name: entry.map) { changes.append(.map(name: entry.map)) }
        case .outdated: neighbours[peer]?.reconciler.owe(entry.place)
        case .known: break
        case .noRoom:
            guard !exchange(&hasToldOfNoRoom, with: true) else { return }
            problems.append("\(peer) has shared more than this group holds. This member's maps lack some of it.")
        }
    }

    // MARK: What follows

    /// Call it after each change, and at the deadline.
    mutating func settle(now: Duration, wallTime: Duration) {
        if exchange(&haveRoutesChanged, with: false) || election.deadline ?? now + .seconds(1) <= now {
            elect(now: now)
        }
        if !provisional.isEmpty, let claim = election.route.claim, claim.reign.leader != me || claim.weight > 0 {
            for (place, value) in exchange(&provisional, with: [:]).sorted(by: { $0.key < $1.key })
            where claim.reign.leader == me {
                // It has had room before.
                try? write(value, at: place, wallTime: wallTime)
            }
        }
        if clock.takePing(now: now), let next = election.route.next { neighbours[next]?.isOwedPing = true }
        if let due = compareAt, due <= now {
            compareAt = nil
            changeNeighbours { [replica] in
                $0.reconciler.compareSoon()
                $0.reconciler.forgetWhatIsGone(from: replica)
            }
        }
        let isNowReady =
            election.leader != nil && clock.read(at: now).error != nil
            && expected.allSatisfy { neighbours[$0]?.hasCaughtUp == true || interrupted.contains($0) }
        if isNowReady, !neighbours.isEmpty { hasBeenReadyWithOthers = true }
        if exchange(&isReady, with: isNowReady) != isNowReady { changes.append(.readiness) }
    }

    private mutating func elect(now: Duration) {
        let heard = neighbours.compactMap { peer, neighbour in
            interrupted.contains(peer) ? nil : neighbour.route.map { (peer: peer, route: $0) }
        }
        let (leader, reign) = (election.leader, clock.reign)
        election.decide(among: heard.sorted { $0.peer < $1.peer }, now: now)
        clock.follow(election.route.claim?.reign, isLeading: election.route.claim?.reign.leader == me, now: now)
        if election.leader != leader { changes.append(.leader) }
        if clock.reign != reign { changes.append(.clock) }
    }

    /// Ask only while the neighbour's stream has room: each record is then as new as it can be.
    mutating func nextRecord(for peer: Peer, now: Duration) -> Record? {
        guard let index = neighbours.index(forKey: peer) else { return nil }
        // No guest's way to the leader leads through another guest.
        if me.host == nil || peer.host == nil, !interrupted.contains(peer),
            let record = nextTimelyRecord(at: index, now: now)
        {
            return record
        }
        if let kind = neighbours.values[index].owedPresence.min() {
            neighbours.values[index].owedPresence.remove(kind)
            return .presence(kind: kind, value: presence[kind])
        }
        return neighbours.values[index].reconciler.nextRecord(from: replica)
    }

    private mutating func nextTimelyRecord(at index: [Peer: Neighbour].Index, now: Duration) -> Record? {
        let isAsking = exchange(&neighbours.values[index].isAskedForRoute, with: false)
        if exchange(&neighbours.values[index].routeTold, with: election.route) != election.route || isAsking {
            return .route(route: election.route, isAsking: isAsking)
        }
        if let sent = neighbours.values[index].pingToAnswer.take(), let reign = clock.reign,
            case (let time, let error?) = clock.read(at: now)
        {
            return .pong(sent: sent, time: time.nanoseconds, error: error.nanoseconds, reign: reign)
        }
        return exchange(&neighbours.values[index].isOwedPing, with: false) ? .ping(sent: now.nanoseconds) : nil
    }
}
