import Earshot

/// Where its sender is. It goes as a datagram: if one is lost, the next is better than a repeat.
struct Position: Message {
    static let kind = "position"
    var cell: Cell
    /// Datagrams can overtake each other, and this tells which is newer.
    var tick: Int
}

/// A player's points, and how often it knows each gem to have been taken. As its presence, it reaches latecomers too.
struct Standing: Message {
    static let kind = "standing"
    var score: Int
    var rounds: [UInt32]
}
