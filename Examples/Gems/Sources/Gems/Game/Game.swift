import Earshot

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

    init(session: Session) {
        self.session = session
        board = Board(for: session.node.peer)
        (boards, changes) = AsyncStream.makeStream(bufferingPolicy: .bufferingNewest(1))
    }

    /// With nil, the player stops.
    func steer(_ heading: Direction?) { board.heading = heading }

    /// Plays until the session ends or the task is cancelled. Tests pass a clock of virtual time.
    func run(on clock: some Clock<Duration>) async throws {
        try await session.joinNearby()
        try await withThrowingTaskGroup { group in
            group.addTask { for try await event in self.session.events { await self.handle(event) } }
            group.addTask { for await datagram in self.session.datagrams { await self.receive(datagram) } }
            group.addTask {
                while true {
                    await self.advance()
                    try await clock.sleep(for: Self.tick)
                }
            }
            try await group.next()
            group.cancelAll()
        }
    }

    private func advance() {
        if let pickUp = board.advance() { post(pickUp) }
        try? session.sendDatagram(board.me.position)
    }

    private func handle(_ event: SessionEvent) {
        switch event {
        case .joined(let peer):
            board.others[peer] = Player(peer)
            post(board.welcome, to: [peer])
        case .message(let message): receive(message)
        // There is nothing to send again: Earshot redials, and delivers what each side has missed.
        case .interrupted(let peer): board.others[peer]?.isReconnecting = true
        case .resumed(let peer): board.others[peer]?.isReconnecting = false
        case .left(let peer, _): board.others[peer] = nil
        default: break
        }
    }

    /// Ignores what it does not understand, which a later version of the game may send.
    private func receive(_ message: ReceivedMessage) {
        if let position = try? message.decode(as: Position.self) {
            board.apply(position, from: message.sender)
        } else if let pickUp = try? message.decode(as: PickUp.self) {
            board.apply(pickUp, from: message.sender)
        } else if let welcome = try? message.decode(as: Welcome.self) {
            board.apply(welcome, from: message.sender)
        }
    }

    /// Unlike `send` this never suspends, so no pick-up can overtake a welcome with the score before it.
    private func post(_ message: some Message, to members: [Peer]? = nil) {
        do {
            try session.sendWithReceipt(message, to: members)
        } catch let error as EarshotError where error.code == .busy {
            // Players who have stopped reading must not hold up the rest. They get a new welcome if they come back.
            for player in error.peers { session.disconnect(player) }
            post(message, to: members)
        } catch {
            // We play alone, so nobody needs to know.
        }
    }
}
