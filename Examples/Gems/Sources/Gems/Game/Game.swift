import Earshot
import EarshotGroups

/// Keeps a board in step with everyone nearby. This is all of the networking.
actor Game {
    static let service = "gems"
    static let tick = Duration.milliseconds(100)
    static let options = Session.Options(
        memberLimit: 7,  // As many scores as fit on the screen.
        closedPortGracePeriod: .seconds(5),  // A game that was killed does not come back.
        drainTime: .seconds(1))

    /// The board after each change, for one reader. A slow one skips to the newest.
    nonisolated let boards: AsyncStream<Board>
    private(set) var board: Board { didSet { changes.yield(board) } }
    private let changes: AsyncStream<Board>.Continuation
    private let session: Session
    private let standings: Presence<Standing>

    init(session: Session) {
        self.session = session
        standings = Group(session).presence(Standing.self)
        board = Board(for: session.node.peer)
        (boards, changes) = AsyncStream.makeStream(bufferingPolicy: .bufferingNewest(1))
    }

    /// With nil, the player stops.
    func steer(_ heading: Direction?) { board.heading = heading }

    /// Plays until the session ends or the task is cancelled.
    func run() async throws {
        try await session.joinNearby()
        try await withThrowingTaskGroup { [session, standings] tasks in
            tasks.addTask { for await all in standings { await self.change { $0.apply(all) } } }
            tasks.addTask {
                for await peers in standings.interrupted { await self.change { $0.markAsReconnecting(peers) } }
            }
            tasks.addTask {
                for await (position, peer) in session.datagrams(of: Position.self) {
                    await self.change { $0.apply(position, from: peer) }
                }
            }
            tasks.addTask {
                while true {
                    try await self.advance()
                    try await session.node.clock.sleep(for: Self.tick)
                }
            }
            try await tasks.next()
            tasks.cancelAll()
        }
    }

    private func advance() throws {
        board.advance()
        try standings.set(board.standing)
        try session.sendDatagram(board.me.position)
    }

    private func change(_ body: @Sendable (inout Board) -> Void) { body(&board) }
}
