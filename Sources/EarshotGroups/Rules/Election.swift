import Earshot

/// One time that one member leads. Each is a timeline of its own for the group's clock.
struct Reign: Codable, Hashable {
    let leader: Peer
    let term: Int64
}

/// A leader's case for staying one. Only the leader changes its figures, so all members compare the same.
struct Claim: Codable, Equatable {
    let reign: Reign
    /// The number of bits in its count of followers. It changes seldom, so a growing group tells it seldom.
    var weight: Int
    /// How long it had been in the group when it last had no follower and met someone, in nanoseconds.
    var age: Int64

    func isWeaker(than other: Claim) -> Bool {
        (weight, age, reign.leader) < (other.weight, other.age, other.reign.leader)
    }
}

/// Whom a member follows, and by which way.
struct Allegiance: Codable, Equatable {
    var claim: Claim?
    /// Links to the leader.
    var distance = 0
    /// The member at the end of the first of them.
    var next: Peer?
    /// Whether it has no leader and is ready to be one. A new member is not yet.
    var isCandidate = false
}

/// Picks one leader for each connected part, as distance-vector routing picks a way: each member follows the strongest
/// claim that its neighbours tell of. So members that have no link with each other agree too.
struct Election {
    /// A new member looks this long for a leader before it claims to be one.
    static let modesty = Duration.seconds(2)
    /// After losing its way to the leader, a member believes no hearsay of it for this long: that may be its own echo.
    private static let holdDown = Duration.milliseconds(300)
    /// It ends an echo that outlasts the hold-down.
    private static let longestRoute = 16

    private let me: Peer
    private let start: Duration
    private var held: (reign: Reign, until: Duration)?
    private(set) var route = Allegiance()
    /// It stands through a hold-down, so that a link that comes straight back changes nothing.
    private(set) var leader: Peer?
    /// When to decide again, even if nothing is heard.
    private(set) var deadline: Duration?

    init(me: Peer, now: Duration) { (self.me, start, deadline) = (me, now, now + Self.modesty) }

    private var ownClaim: Claim? { route.claim?.reign.leader == me ? route.claim : nil }

    /// Call it before a new neighbour hears the route. Of two members that were alone, the one that came first then wins.
    mutating func meet(now: Duration) { if ownClaim?.weight == 0 { route.claim?.age = (now - start).nanoseconds } }

    /// - Parameters:
    ///   - heard: From each neighbour that is connected.
    ///   - now: By the node's clock.
    mutating func decide(among heard: [(peer: Peer, route: Allegiance)], now: Duration) {
        var ways = ways(through: heard)
        if let reign = route.claim?.reign, reign.leader != me,
            !ways.contains(where: { $0.claim?.reign == reign && $0.distance <= route.distance })
        {
            held = (reign, now + Self.holdDown)
        }
        if let until = held?.until, until <= now { held = nil }
        ways.removeAll { $0.claim?.reign == held?.reign && $0.distance > 1 }
        if var claim = ownClaim {
            claim.weight = Int.bitWidth - heard.count { $0.route.claim?.reign == claim.reign }.leadingZeroBitCount
            ways.append(Allegiance(claim: claim))
        }
        route = strongest(of: ways) ?? Allegiance()
        // Of those with no leader only the highest claims, so that a group seldom has many for a moment.
        // A guest never leads, since its phone may be locked at any moment.
        route.isCandidate = me.host == nil && route.claim == nil && now >= start + Self.modesty
        if route.isCandidate, held == nil, !heard.contains(where: { $0.route.isCandidate && $0.peer > me }) {
            route.isCandidate = false
            route.claim = Claim(
                reign: Reign(leader: me, term: now.nanoseconds), weight: 0, age: (now - start).nanoseconds)
        }
        if route.claim != nil || held == nil { leader = route.claim?.reign.leader }
        deadline = [held?.until, start + Self.modesty].compactMap(\.self).filter { $0 > now }.min()
    }

    /// The shortest way to each leader. A neighbour's own word counts, and not what others say of it.
    private func ways(through heard: [(peer: Peer, route: Allegiance)]) -> [Allegiance] {
        let neighbours = Set(heard.map(\.peer))
        var shortest: [Reign: Allegiance] = [:]
        for (peer, told) in heard {
            guard let reign = told.claim?.reign, reign.leader != me, told.next != me,
                (0..<Self.longestRoute).contains(told.distance),
                told.distance == 0 ? reign.leader == peer : !neighbours.contains(reign.leader),
                told.distance + 1 < shortest[reign]?.distance ?? .max
            else { continue }
            shortest[reign] = Allegiance(claim: told.claim, distance: told.distance + 1, next: peer)
        }
        return Array(shortest.values)
    }

    private func strongest(of ways: [Allegiance]) -> Allegiance? {
        ways.max { one, other in
            guard let first = one.claim, let second = other.claim else { return false }
            return first.isWeaker(than: second)
                || (!second.isWeaker(than: first) && first.reign.term < second.reign.term)
        }
    }
}
