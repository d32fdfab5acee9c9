import Earshot

/// Turns a board into text for a terminal of 80 by 24. A cell is two columns wide, which makes it about square.
enum Screen {
    static func text(of board: Board) -> String {
        var marks: [Cell: String] = [:]
        for gem in board.gems { marks[gem] = styled("<>", "1;33") }
        for player in board.ranking + [board.me] { marks[player.position.cell] = mark(of: player, on: board) }

        let wall = String(repeating: "──", count: Cell.columns.count)
        let arena = Cell.rows.map { y in "│" + Cell.columns.map { marks[Cell(x: $0, y: y)] ?? "  " }.joined() + "│" }
        var lines = ["┌\(wall)┐"] + arena + ["└\(wall)┘"]
        lines.append(styled(" Collect the gems. Arrows or WASD steer, space stops, Q quits.", "2"))
        lines += board.ranking.map { score(of: $0, on: board) }
        if board.others.isEmpty { lines.append(styled(" Looking for players nearby…", "2")) }
        // Drawing over the last frame does not flicker, as clearing it first would.
        return "\u{1B}[H" + lines.joined(separator: "\u{1B}[K\n") + "\u{1B}[J"
    }

    private static func score(of player: Player, on board: Board) -> String {
        // A name is a stranger's text, and could otherwise drive the terminal.
        let name = player.peer.name.escapedForDisplay.prefix(40)
        let padding = String(repeating: " ", count: max(0, 4 - String(player.score).count))
        let state = player.isReconnecting ? styled("  reconnecting…", "33") : ""
        return " \(mark(of: player, on: board))\(padding)\(player.score)  \(name)\(state)"
    }

    private static func mark(of player: Player, on board: Board) -> String {
        if player.peer == board.me.peer { return styled("@@", "1;7") }
        // Other characters may not be one column wide.
        let letters = (player.peer.name.filter { $0.isASCII && $0.isLetter } + "??").prefix(2)
        return styled(String(letters), player.isReconnecting ? "2" : "30;\(41 + player.peer.seed % 6)")
    }

    private static func styled(_ text: String, _ attributes: String) -> String {
        "\u{1B}[\(attributes)m\(text)\u{1B}[m"
    }
}
