import Earshot
import EarshotGroups
import EarshotTesting
import Testing

@testable import Gems

/// Starts three players, red first, and waits until they have met.
private func withThreePlayers(
    seed: UInt64 = 0, loss: Double = 0, _ body: @escaping @Sendable (Simulation, Bot, Bot, Bot) async throws -> Void
) async throws {
    try await withSimulation(seed: seed, timeLimit: .seconds(300)) { simulation in
        simulation.packetLoss = loss
        let red = try await Bot("red", in: simulation)
        let green = try await Bot("green", in: simulation)
        try await expectAgreement(of: [red, green], on: ["red": 0, "green": 0])
        let blue = try await Bot("blue", in: simulation)
        try await expectAgreement(of: [red, green, blue], on: ["red": 0, "green": 0, "blue": 0])
        try await body(simulation, red, green, blue)
    }
}

/// Waits until all have these scores and see each other where they stand. Their gems must then be the same.
private func expectAgreement(of bots: [Bot], on scores: [String: Int]) async throws {
    var gems = Set<[Cell]>()
    for bot in bots {
        try await bot.wait { $0.scores == scores && $0.reconnecting.isEmpty }
        for other in bots where other.peer != bot.peer {
            let cell = await other.game.board.me.position.cell
            try await bot.wait { $0.others[other.peer]?.position.cell == cell }
        }
        gems.insert(await bot.game.board.gems)
    }
    #expect(gems.count == 1)
}

@Test(arguments: [1, 2, 3] as [UInt64])
func playersWhoRaceAgreeThoughAFifthOfThePacketsIsLost(seed: UInt64) async throws {
    try await withThreePlayers(seed: seed, loss: 0.2) { _, red, green, blue in
        try await withThrowingDiscardingTaskGroup { group in
            for bot in [red, green, blue] { group.addTask { try await bot.collect(5) } }
        }
        try await expectAgreement(of: [red, green, blue], on: ["red": 5, "green": 5, "blue": 5])
    }
}

@Test func aPlayerWhoIsCutOffComesBackWithNothingLost() async throws {
    try await withThreePlayers { _, red, green, blue in
        blue.host.isCutOff = true
        try await blue.collect(3)
        try await red.collect(2)
        let seenByGreen = try await green.wait { $0.reconnecting == ["blue"] && $0.scores["red"] == 2 }
        let seenByBlue = try await blue.wait { $0.reconnecting == ["red", "green"] }
        #expect(seenByGreen.scores["blue"] == 0)
        #expect(seenByBlue.scores["red"] == 0)

        blue.host.changeAddress()
        blue.host.isCutOff = false
        try await expectAgreement(of: [red, green, blue], on: ["red": 2, "green": 0, "blue": 3])
    }
}

@Test func theGameOutlivesItsFounderAndALatecomerCatchesUp() async throws {
    try await withThreePlayers { simulation, red, green, blue in
        try await red.collect(2)
        await red.session.node.shutdown()
        try await green.collect(3)
        let late = try await Bot("late", in: simulation)
        try await expectAgreement(of: [green, blue, late], on: ["green": 3, "blue": 0, "late": 0])
    }
}

@Test func nonsenseFromAPlayerHarmsNobody() async throws {
    try await withThreePlayers { _, _, green, _ in
        let cheat = try await Node.start(service: Game.service, name: "cheat").openSession(admitting: .anyone)
        let standings = Group(cheat).presence(Standing.self)
        try await cheat.invite(green.session.node.link)
        try standings.set(Standing(score: .min, rounds: [.max, 0, 0, 0, 0]))
        let board = try await green.wait { $0.scores["cheat"] == .min }
        #expect(Screen.text(of: board).contains("\(Int.min)  cheat"))
        try standings.set(Standing(score: 9, rounds: []))
        try await cheat.send("not a game message")
        try cheat.sendDatagram(Position(cell: Cell(x: .max, y: .min), tick: .max))
        try await green.collect(1)
        #expect(!Screen.text(of: await green.game.board).isEmpty)
        await cheat.node.shutdown()
    }
}

@Test func noGemStartsUnderAnother() async throws {
    try await withSimulation { simulation in
        let gems = try await Bot("red", in: simulation).game.board.gems
        #expect(Set(gems).count == gems.count)
    }
}

@Test func aPositionThatWasOvertakenIsIgnored() async throws {
    try await withThreePlayers { _, red, green, _ in
        var board = await red.game.board
        board.apply(Position(cell: Cell(x: 2, y: 0), tick: 9002), from: green.peer)
        board.apply(Position(cell: Cell(x: 1, y: 0), tick: 9001), from: green.peer)
        #expect(board.others[green.peer]?.position.cell == Cell(x: 2, y: 0))
    }
}

@Test func aNameCannotDriveTheTerminal() async throws {
    try await withSimulation(timeLimit: .seconds(60)) { simulation in
        let red = try await Bot("red", in: simulation)
        _ = try await Bot("\u{1B}[2Jgreen", in: simulation)
        let screen = Screen.text(of: try await red.wait { !$0.others.isEmpty })
        #expect(screen.contains(#"\u{1B}[2Jgreen"#))
        #expect(!screen.contains("\u{1B}[2J"))
    }
}
