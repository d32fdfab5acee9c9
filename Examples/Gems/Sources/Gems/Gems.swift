import Earshot
import Foundation

/// Run `swift run Gems NAME` on each device, or in several terminals of one. Whoever is nearby is in the game.
@main
enum Gems {
    static func main() async {
        let arguments = CommandLine.arguments.dropFirst()
        guard arguments.count == 1, let name = arguments.first, !name.hasPrefix("-"), Terminal.isAvailable else {
            fail("Usage, on a terminal: Gems NAME")
        }
        do {
            try await withNode(service: Game.service, name: name, options: .init(home: .ephemeral)) { node in
                try await node.withSession(admitting: .anyone, options: Game.options) { session in
                    try await play(Game(session: session))
                }
            }
        } catch {
            fail("\(error)")
        }
    }

    private static func play(_ game: Game) async throws {
        try await Terminal.withSteering { headings in
            try await withThrowingTaskGroup { group in
                group.addTask { try await game.run() }
                group.addTask { for await board in game.boards { Terminal.show(Screen.text(of: board)) } }
                group.addTask { for await heading in headings { await game.steer(heading) } }
                try await group.next()
                group.cancelAll()
            }
        }
    }

    private static func fail(_ message: String) -> Never {
        FileHandle.standardError.write(Data("\(message)\n".utf8))
        exit(1)
    }
}
