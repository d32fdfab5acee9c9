import Earshot

/// Where its sender is. It goes as a datagram: if one is lost, the next is better than a repeat.
struct Position: Message {
    static let kind = "position"
    var cell: Cell
    /// Datagrams can overtake each other, and this tells which is newer.
    var tick: Int
}

/// Its sender has taken a gem. Each is worth a point, so it goes as a message, which arrives exactly once.
struct PickUp: Message {
    static let kind = "pick-up"
    var gem: Int
    var round: UInt32
}

/// What a newcomer has missed. Every player sends its own, so nobody has to be the host.
struct Welcome: Message {
    static let kind = "welcome"
    var score: Int
    var rounds: [UInt32]
}
