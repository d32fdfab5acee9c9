import Earshot
import EarshotApp

enum Demo: Command {
    static let syntax = Syntax(
        name: "demo", summary: "Watch three nodes on this machine meet and talk",
        details: "They have throw-away identities and use loopback only, so nothing is stored or leaves the machine.")

    private static let names = ["Kitchen", "Garden", "Attic"]

    private struct Greeting: Message, Equatable {
        static let kind = "greeting"

        let text: String
        /// Shows that what arrived was sent in this very run.
        let number: UInt32
    }

    static func run(_ context: Context) async throws {
        let start = ContinuousClock.now
        // A type of its own keeps two demos apart.
        let service = "demo-\(UInt32.random(in: 0...UInt32.max))"
        var options = Node.Options(home: .ephemeral, interfaces: ["lo"])
        options.discovery = try context.discovery()
        var sessions: [Session] = []
        for name in names {
            let node = try await Node.start(service: service, name: name, options: options)
            context.output.ready(node, text: "\(node.peer) listens on port \(node.port), with a new key.")
            sessions.append(try node.openSession(admitting: .anyone))
        }
        let received = try await withTimeout(context.timeout) { [sessions] in try await play(sessions, context.output) }
        let problem = sessions[0].node.interfaces.current.compactMap(\.discoveryProblem).first
        for session in sessions { await session.node.shutdown() }
        guard let received else {
            let question =
                options.discovery == .system
                ? "Does the system's responder use the loopback interface?"
                : "Is the loopback interface up, and may it carry multicast?"
            throw CommandError(
                code: "timedOut", message: "The demo did not finish\(problem.map { ": \($0)." } ?? ". \(question)")")
        }
        let time = decimal(start.duration(to: .now) / .milliseconds(1), places: 0)
        context.output.result(
            "done", ["messages": .number(received)],
            text:
                "All \(received) messages arrived intact, over TLS 1.3, in \(time) ms from the start.\nNext: run \"earshot chat\" on one machine, and \"earshot chat ITS-NAME\" on another."
        )
    }

    /// Gives the number of messages that arrived as they were sent.
    private static func play(_ sessions: [Session], _ output: Output) async throws -> Int {
        let host = sessions[0]
        for guest in sessions.dropFirst() { try guest.node.advertise() }
        var invited = 0
        for await case .found(let nearby) in try host.node.browse() {
            output.result(
                "found", ["peer": .peer(nearby.peer)],
                text: "\(host.node.peer.name) finds \(nearby.peer.name) by multicast DNS, and invites it.")
            try await host.invite(nearby)
            invited += 1
            if invited == sessions.count - 1 { break }
        }
        for session in sessions {
            for await members in session.members where members.count == sessions.count - 1 { break }
        }
        // When the time is up, those loops end with nothing found.
        try Task.checkCancellation()
        if !output.isJSON {
            output.print("\(host.node.peer.name) has introduced the other two, and they have connected by themselves.")
        }

        var sent: [Peer: Greeting] = [:]
        for session in sessions {
            let greeting = Greeting(
                text: "Hello from the \(session.node.peer.name.lowercased())!", number: .random(in: 0...UInt32.max))
            sent[session.node.peer] = greeting
            try await session.send(greeting)
        }
        var received = 0
        for session in sessions {
            var expected = sent.filter { $0.key != session.node.peer }
            for try await (greeting, sender) in session.messages(of: Greeting.self) {
                guard expected.removeValue(forKey: sender) == greeting else {
                    throw CommandError(
                        code: "invalidData", message: "A message from \(sender) is not the one that was sent.")
                }
                received += 1
                output.result(
                    "message", ["peer": .peer(sender), "text": .string(greeting.text), "private": .bool(false)],
                    text: "  \(session.node.peer.name) hears \(sender.name): \(greeting.text)")
                if expected.isEmpty { break }
            }
        }
        try Task.checkCancellation()
        for session in sessions { try await session.waitUntilConfirmed() }
        return received
    }
}
