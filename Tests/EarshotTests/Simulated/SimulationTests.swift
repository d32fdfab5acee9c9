import Earshot
import EarshotTesting
import Testing

@Suite(.timeLimit(.minutes(10))) struct SimulationTests {
    @Test func aSeedRepeatsARunExactly() async throws {
        func run(seed: UInt64) async throws -> String {
            try await withSimulation(seed: seed) { simulation in
                simulation.packetLoss = 0.1
                simulation.latency = .milliseconds(20)
                let devices = [
                    try await Device("A"), try await Device("B"), try await Device("C"), try await Device("D"),
                ]
                for device in devices { try await device.session.joinNearby() }
                for device in devices { await device.waitForMembers(3) }
                return "\(devices.map(\.session.members.current)) \(simulation.clock.now.offset)"
            }
        }
        let runs = try await [run(seed: 1), run(seed: 1), run(seed: 1), run(seed: 2)]
        #expect(runs[0] == runs[1] && runs[0] == runs[2] && runs[0] != runs[3])
    }

    @Test func latencyShowsInARoundTrip() async throws {
        let time = try await withSimulation { simulation in
            simulation.latency = .milliseconds(50)
            let (first, second) = (try await Device("A"), try await Device("B"))
            return try await first.node.probe(second.node.link).roundTrip()
        }
        #expect((.milliseconds(100) ... .milliseconds(110)).contains(time))
    }

    @Test func aDeadlockedTestEndsWithAnError() async {
        await expectError(.timedOut) {
            _ = try await withSimulation { _ in try await Device("A").session.firstMember() }
        }
    }

    @Test func theTimeLimitReachesTheSimulationsTasks() async {
        let steps = Tally<String>()
        await expectError(.timedOut) {
            try await withSimulation { simulation in
                _ = await simulation.task { try await Device("A").session.firstMember() }.result
                await steps.add("ended")
            }
        }
        #expect(await steps.elements == ["ended"])
    }

    @Test func cancellingReachesTasksThatAreMadeLater() async {
        let run = Task {
            withUnsafeCurrentTask { $0?.cancel() }
            try await withSimulation { simulation in
                try await simulation.task { try await simulation.pass(.seconds(1)) }.value
            }
        }
        await #expect(throws: CancellationError.self) { try await run.value }
    }

    @Test func theTimeLimitEndsABodyWhoseCleaningUpTakesTime() async {
        let steps = Tally<String>()
        await expectError(.timedOut) {
            try await withSimulation(timeLimit: .seconds(10)) { simulation in
                try? await simulation.pass(.seconds(20))
                await steps.add(Task.isCancelled ? "cancelled" : "slept")
                try await simulation.task { try await simulation.pass(.seconds(5)) }.value
                await steps.add("cleaned up")
            }
        }
        #expect(await steps.elements == ["cancelled", "cleaned up"])
    }
}
