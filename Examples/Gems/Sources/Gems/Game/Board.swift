import Earshot

struct Player {
    let peer: Peer
    var position: Position
    var score = 0
    var isReconnecting = false

    init(_ peer: Peer) {
        self.peer = peer
        position = Position(cell: .scattered(by: peer.seed), tick: 0)
    }
}

extension Peer {
    /// Decides where a player starts and its colour, alike on every device.
    var seed: UInt64 { UInt64(id.short, radix: 16) ?? 0 }
}

/// The rules, and one player's view of the game.
///
/// Nobody referees. Each player counts its own points, and two who reach a gem before they hear of each other both
/// score. A gem's place follows from its round, which only rises, so boards agree whatever order news comes in.
struct Board {
    private(set) var me: Player
    var others: [Peer: Player] = [:]
    var heading: Direction?
    /// How often each gem has been taken.
    private var rounds = [UInt32](repeating: 0, count: 5)

    init(for peer: Peer) { me = Player(peer) }

    var gems: [Cell] { rounds.enumerated().map { gem, round in .scattered(by: UInt64(round) << 3 | UInt64(gem)) } }
    var ranking: [Player] { ([me] + others.values).sorted { ($1.score, $0.peer.id) < ($0.score, $1.peer.id) } }
    var standing: Standing { Standing(score: me.score, rounds: rounds) }

    /// Glides one cell on, and takes the gem there.
    mutating func advance() {
        me.position.tick += 1
        guard let next = heading.flatMap(me.position.cell.neighbour) else { return }
        me.position.cell = next
        guard let gem = gems.firstIndex(of: next) else { return }
        me.score += 1
        rounds[gem] &+= 1
    }

    // Anyone nearby can join, so no number in what follows may make us trap.

    mutating func apply(_ position: Position, from peer: Peer) {
        guard let known = others[peer]?.position, position.tick > known.tick else { return }
        others[peer]?.position = position
    }

    mutating func apply(_ standings: [Peer: Standing]) {
        others = others.filter { standings[$0.key] != nil }
        for (peer, standing) in standings where peer != me.peer && standing.rounds.count == rounds.count {
            others[peer, default: Player(peer)].score = standing.score
            rounds = zip(rounds, standing.rounds).map(max)
        }
    }

    mutating func markAsReconnecting(_ peers: Set<Peer>) {
        for peer in others.keys { others[peer]?.isReconnecting = peers.contains(peer) }
    }
}
