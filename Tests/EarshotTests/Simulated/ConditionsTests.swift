import Earshot
import EarshotTesting
import Testing

extension Tally {
    fileprivate func addLater(_ element: Element) async {
        await Task.yield()
        add(element)
    }
}

@MainActor private final class Model {
    var times: [Duration] = []

    /// As an app's model does: with plain tasks, and with many hops that stay on the main actor.
    func follow(_ session: Session, on clock: SimulatedClock) -> Task<Void, any Error> {
        Task {
            for try await case .message in session.events {
                for _ in 0..<100 { await Task { await Task.yield() }.value }
                await Task { [tally = Tally<Int>()] in await tally.addLater(1) }.value
                MainActor.assertIsolated()
                times.append(await Task.detached { clock.now.offset }.value)
                if times.count == 3 { return }
            }
        }
    }
}

@Suite struct ConditionsTests {
    @Test func eachPairHasItsOwnDelayAndBandwidth() async throws {
        try await withSimulation { simulation in
            let ((a, b), c) = (try await linkedPair(.init(topology: .star)), try await Device("C"))
            try await a.invite(c)
            simulation.setConditions(
                .init(delay: .milliseconds(200), bitsPerSecond: 8_000_000), from: simulation.host(of: a),
                to: simulation.host(of: b))
            let start = simulation.clock.now
            try await a.session.send(pattern(500_000))
            _ = try await c.next(2)
            #expect(start.duration(to: simulation.clock.now) < .milliseconds(10))
            _ = try await b.next(1)
            #expect(
                (.milliseconds(700)..<Duration.milliseconds(710)).contains(start.duration(to: simulation.clock.now)))
        }
    }

    @Test func jitterAndLossReachDatagramsAndNotMessages() async throws {
        try await withSimulation { simulation in
            let (a, b) = try await linkedPair()
            try a.session.sendDatagram("is there UDP?")
            try await simulation.pass(.milliseconds(100))
            simulation.setConditions(
                .init(jitter: .milliseconds(50), loss: 0.3), from: simulation.host(of: a), to: simulation.host(of: b))
            let (datagrams, came) = (b.session.datagrams(of: Score.self), Tally<Int>())
            simulation.task { for await (score, _) in datagrams { await came.add(score.points) } }
            for number in 0..<200 {
                try a.session.sendDatagram(Score(points: number))
                try await a.session.send(Note(number: number))
                try await simulation.pass(.milliseconds(1))
            }
            #expect(try await b.take(200, of: Note.self).map(\.number) == Array(0..<200))
            let numbers = await came.elements
            #expect((100..<180).contains(numbers.count) && numbers != numbers.sorted())
        }
    }

    @Test func aModelOnTheMainActorRunsInVirtualTime() async throws {
        let times = try await withSimulation { @MainActor simulation in
            let ((a, b), model) = (try await linkedPair(), Model())
            simulation.setConditions(
                .init(delay: .milliseconds(5)), between: simulation.host(of: a), and: simulation.host(of: b))
            let (start, following) = (simulation.clock.now.offset, model.follow(b.session, on: simulation.clock))
            for _ in 0..<3 {
                try await a.session.send("tick")
                try await a.node.clock.sleep(for: .seconds(60))
            }
            try await following.value
            return model.times.map { $0 - start }
        }
        #expect(times == [0, 60, 120].map { .seconds($0) + .milliseconds(5) })
    }

    @Test func aHostsClocksDriftAndJumpApart() async throws {
        try await withSimulation { simulation in
            let device = try await Device("A")
            let (clock, host) = (device.node.clock, simulation.host(of: device))
            let (start, date) = (clock.now, clock.wallTime)
            host.clockDrift = 0.25
            host.moveWallClock(by: .seconds(-3600))
            try await simulation.pass(.seconds(8))
            #expect(start.duration(to: clock.now) == .seconds(10) && clock.wallTime - date == .seconds(10 - 3600))
        }
    }
}
