enum Direction {
    case up, down, left, right
}

/// A place in the arena.
struct Cell: Codable, Hashable {
    static let columns = 0..<30
    static let rows = 0..<12

    var x: Int
    var y: Int

    /// A cell that looks random, and is the same on every device. `Hasher` would differ between them.
    static func scattered(by seed: UInt64) -> Cell {
        var bits = seed &* 0x9E37_79B9_7F4A_7C15
        bits = (bits ^ bits >> 31) &* 0xBF58_476D_1CE4_E5B9
        let (y, x) = (Int(bits >> 40) % (columns.count * rows.count)).quotientAndRemainder(dividingBy: columns.count)
        return Cell(x: x, y: y)
    }

    /// Nil at a wall.
    func neighbour(_ direction: Direction) -> Cell? {
        var next = self
        switch direction {
        case .up: next.y -= 1
        case .down: next.y += 1
        case .left: next.x -= 1
        case .right: next.x += 1
        }
        return Self.columns.contains(next.x) && Self.rows.contains(next.y) ? next : nil
    }
}
