import Earshot
import EarshotTesting
import Testing

private struct Echo: Request {
    typealias Reply = Int
    static let kind = "echo"
    var number: Int
}

/// What becomes of a session that its app does not hold, read or leave.
@Suite struct LifetimeTests {
    @Test func aSessionThatAnswersRequestsGoesOnWithNoReferenceToIt() async throws {
        try await withSimulation { _ in
            let server = try await Node.start(service: "test", name: "Server")
            try server.openSession(admitting: .anyone).handle(Echo.self) { echo, _ in echo.number }
            let client = try await Device("Client")
            let member = try await client.session.invite(server.link)
            #expect(try await client.session.request(Echo(number: 7), to: member) == 7)
            await server.shutdown()
        }
    }

    @Test(arguments: [true, false]) func aSessionThatIsReleasedWhileOpenSaysSo(withItsNode: Bool) async throws {
        try await withSimulation { simulation in
            let other = try await Device("Other")
            let log = Logbook()
            var node: Node? = try await Node.start(service: "test", name: "A", options: log.options())
            do {
                let session = try node?.openSession(admitting: .invited)
                try await session?.invite(other.node.link)
                simulation.host(of: other).isCutOff = true
                try await session?.send("lost")
            }
            if withItsNode { node = nil }
            try await simulation.pass(.seconds(10))
            #expect(log.messages.count == 2 && log.messages.first?.contains("released") == true)
            #expect(log.messages.last?.contains("has not confirmed 1 message") == true)
            await node?.shutdown()
            try await other.session.leave()
        }
    }

    @Test func anOrderlyEndWarnsOfNothing() async throws {
        try await withSimulation { simulation in
            let log = Logbook()
            try await withNode(service: "test", name: "A", options: log.options()) { node in
                try await node.withSession(admitting: .anyone) { _ in }
                _ = try node.openSession(admitting: .anyone)
            }
            try await simulation.pass(.seconds(10))
            #expect(log.messages == [])
        }
    }

    @Test func shuttingDownWaitsForHandlersToEnd() async throws {
        try await withSimulation { simulation in
            let (client, server) = try await linkedPair()
            let steps = Tally<String>()
            server.session.handle(Echo.self) { echo, _ in
                try? await simulation.pass(.seconds(600))
                try await simulation.task { try await simulation.pass(.seconds(2)) }.value
                await steps.add("cleaned up")
                return echo.number
            }
            let asking = simulation.task { try await client.session.request(Echo(number: 1), to: server.peer) }
            try await simulation.pass(.seconds(1))
            await server.node.shutdown()
            #expect(await steps.elements == ["cleaned up"])
            await expectError(.disconnected) { _ = try await asking.value }
        }
    }

    @Test(arguments: [true, false])
    func aSessionWhoseEventsAreNeverReadGoesOnAdmitting(readsAKind: Bool) async throws {
        try await withSimulation { simulation in
            let (host, resident) = (try await Device("Host", .init(topology: .star)), try await Device("Resident"))
            try await resident.invite(host)
            let scores = simulation.task { readsAKind ? try await host.take(.max, of: Score.self) : [] }
            let visitor = try await Node.start(service: "test", name: "Visitor")
            for _ in 0..<2100 {
                let session = try visitor.openSession(admitting: .invited)
                try await session.invite(host.node.link)
                if readsAKind { try await session.send("a kind that the host never reads") }
                try? await session.leave()
            }
            scores.cancel()
            let events = try await host.history()
            #expect(events.prefix(2) == ["4094 skipped", "Resident joined"] || readsAKind)
            #expect(events.contains("Resident joined") && events.last == "Visitor left" && events.count < 200)
        }
    }
}
