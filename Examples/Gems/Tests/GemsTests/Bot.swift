import Earshot
import EarshotTesting

@testable import Gems

/// Plays a whole game on a simulated device of its own, in place of a person at a terminal.
struct Bot {
    let game: Game
    let session: Session
    let host: SimulatedHost

    var peer: Peer { session.node.peer }

    init(_ name: String, in simulation: Simulation) async throws {
        let node = try await Node.start(service: Game.service, name: name)
        session = try node.openSession(admitting: .anyone, options: Game.options)
        host = simulation.host(of: node)
        game = Game(session: session)
        simulation.task { [game] in try await game.run() }
    }

    /// Fails by the simulation's time limit if the board never comes.
    @discardableResult
    func wait(until holds: (Board) -> Bool) async throws -> Board {
        for await board in game.boards where holds(board) { return board }
        throw CancellationError()
    }

    /// Heads for the nearest gem until it has that many more, and stops.
    func collect(_ count: Int) async throws {
        let goal = await game.board.me.score + count
        while true {
            let tick = await game.board.me.position.tick
            let board = try await wait { $0.me.position.tick > tick }
            guard board.me.score < goal else { return await game.steer(nil) }
            await game.steer(board.wayToNearestGem)
        }
    }
}

extension Board {
    var scores: [String: Int] { Dictionary(ranking.map { ($0.peer.name, $0.score) }, uniquingKeysWith: +) }
    var reconnecting: Set<String> { Set(ranking.filter(\.isReconnecting).map(\.peer.name)) }

    fileprivate var wayToNearestGem: Direction? {
        let here = me.position.cell
        let distance = { (cell: Cell) in abs(cell.x - here.x) + abs(cell.y - here.y) }
        guard let gem = gems.filter({ $0 != here }).min(by: { distance($0) < distance($1) }) else { return nil }
        if gem.x != here.x { return gem.x < here.x ? .left : .right }
        return gem.y < here.y ? .up : .down
    }
}
