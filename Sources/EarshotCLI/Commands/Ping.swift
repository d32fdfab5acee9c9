import Earshot
import EarshotApp

enum Ping: Command {
    static let count = Option(name: "count", value: "N", help: "How many round trips (default: 4)")
    static let interval = Option(name: "interval", value: "S", help: "The pause between them, up to 30 (default: 0.2)")
    static let syntax = Syntax(
        name: "ping", operands: "PEER", operandCount: 1...1, summary: "Time round trips to a device, and show the path",
        details: "Nobody is prompted.", options: [count, interval])

    static func run(_ context: Context) async throws {
        let count = try context.arguments.number(count, in: 1...Int.max) ?? 4
        let pause = min(try context.arguments.seconds(interval) ?? .milliseconds(200), .seconds(30))
        let output = context.output
        try await context.withNode(listens: false) { node in
            let probe = try await PeerFinder(context.arguments.operands[0], taking: nil, node: node, context: context)
                .reach { try await node.probe($0, timeout: $1) }
            var times: [Duration] = []
            do {
                for number in 1...count {
                    if number > 1 { try await Task.sleep(for: pause) }
                    let time = try await probe.roundTrip(timeout: context.timeout)
                    times.append(time)
                    output.result(
                        "pong",
                        [
                            "peer": .peer(probe.peer), "address": .text(probe.address),
                            "milliseconds": .milliseconds(time),
                        ],
                        text: "\(probe.peer) at \(probe.address): \(time.inMilliseconds)")
                }
            } catch is CancellationError where !times.isEmpty {}
            times.sort()
            let (fastest, median, slowest) = (times[0], times[times.count / 2], times[times.count - 1])
            output.result(
                "pinged",
                [
                    "peer": .peer(probe.peer), "count": .number(times.count), "fastest": .milliseconds(fastest),
                    "median": .milliseconds(median), "slowest": .milliseconds(slowest),
                ],
                text:
                    "\(counted(times.count, "round trip")) over TLS: fastest \(fastest.inMilliseconds), median \(median.inMilliseconds), slowest \(slowest.inMilliseconds)"
            )
        }
    }
}
