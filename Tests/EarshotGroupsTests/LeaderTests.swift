import Earshot
import EarshotGroups
import EarshotLocking
import EarshotTesting
import Testing

@Suite struct LeaderTests {
    private static func history(of member: Member, in simulation: Simulation) -> Lock<[String]> {
        let names = Lock<[String]>([])
        simulation.task {
            for await leader in member.group.leader { names.withLock { $0.append(leader?.name ?? "none") } }
        }
        return names
    }

    @Test(arguments: 0..<8 as Range<UInt64>) func neitherANewcomerNorAnOlderLonerUnseatsIt(seed: UInt64) async throws {
        try await withSimulation(seed: seed) { simulation in
            let loner = try await Member("loner", in: simulation)
            try await simulation.pass(.seconds(600))
            let host = try await Member("host", in: simulation)
            try await host.group.waitUntilReady()
            let seen = Self.history(of: host, in: simulation)
            let (slow, one, two) = (
                try await Member("slow", in: simulation), try await Member("one", in: simulation),
                try await Member("two", in: simulation)
            )
            try await one.join(two)
            try await simulation.pass(.seconds(1))
            try await one.join(host)
            try await simulation.pass(.seconds(5))
            for member in [slow, loner] { try await member.join(two) }
            try await simulation.pass(.seconds(5))
            #expect(seen.withLock(\.self) == ["host"])
            #expect([loner, slow, one, two].allSatisfy { $0.group.leader.current == host.peer })
        }
    }

    @Test(arguments: 0..<8 as Range<UInt64>) func oneThatIsCutOffIsReplacedOnceAndFollowsWhenItIsBack(seed: UInt64)
        async throws
    {
        try await withSimulation(seed: seed) { simulation in
            let all = try await simulation.members(5)
            let seen = all[1...].map { Self.history(of: $0, in: simulation) }
            all[0].host.isCutOff = true
            try await simulation.pass(.seconds(8))
            let successor = try #require(all[1].group.leader.current)
            #expect(all[0].group.isLeader && successor != all[0].peer)
            all[0].host.isCutOff = false
            try await simulation.pass(.seconds(8))
            #expect(all[0].group.leader.current == successor)
            for names in seen { #expect(names.withLock { $0.filter { $0 != "none" } } == ["0", successor.name]) }
        }
    }

    @Test(arguments: 0..<4 as Range<UInt64>) func theFirstToStartLeads(seed: UInt64) async throws {
        try await withSimulation(seed: seed) { simulation in
            let first = try await Member("first", in: simulation)
            try await simulation.pass(.milliseconds(1500))
            let second = try await Member("second", in: simulation)
            try await second.join(first)
            try await second.group.waitUntilReady()
            #expect(second.group.leader.current == first.peer)
        }
    }

    @Test func aConnectionThatBreaksAndComesStraightBackChangesNothing() async throws {
        try await withSimulation { simulation in
            let all = try await simulation.members(3)
            let seen = all.map { Self.history(of: $0, in: simulation) }
            all[0].host.changeAddress()
            try await simulation.pass(.seconds(10))
            #expect(seen.map { $0.withLock(\.self) } == [["0"], ["0"], ["0"]])
        }
    }
}

@Suite struct ClockTests {
    private static func error(of member: Member, from leader: Member) -> Duration {
        let difference = member.group.clock.now.duration(to: leader.group.clock.now)
        return max(difference, .zero - difference)
    }

    @Test(arguments: [(1, 1, 0, 2.0), (1, 1, 20, 3.0), (40, 2, 5, 25.0)])
    func itsBoundHoldsUnderDriftUnevenDelayAndCalendarJumps(there: Int, back: Int, jitter: Int, tightest: Double)
        async throws
    {
        try await withSimulation { simulation in
            let all = try await simulation.members(2)
            (all[0].host.clockDrift, all[1].host.clockDrift) = (-150e-6, 200e-6)
            for (delay, from, to) in [(there, all[1], all[0]), (back, all[0], all[1])] {
                simulation.setConditions(
                    .init(delay: .milliseconds(delay), jitter: .milliseconds(jitter)), from: from.host, to: to.host)
            }
            var (last, errors) = (all[1].group.clock.now, [Duration]())
            for step in 0..<600 {
                if step % 100 == 0 {
                    all[step / 100 % 2].host.moveWallClock(by: .seconds(step % 200 == 0 ? 3600 : -7200))
                }
                try await simulation.pass(.milliseconds(317))
                let (clock, error) = (all[1].group.clock, Self.error(of: all[1], from: all[0]))
                #expect(try error <= #require(clock.errorBound) && clock.now > exchange(&last, with: clock.now))
                errors.append(error)
            }
            #expect(errors.sorted()[300] < .milliseconds(1) * tightest)
        }
    }

    @Test func allWakeTogetherThoughTheLeaderGoesMeanwhile() async throws {
        try await withSimulation { simulation in
            let all = try await simulation.members(4)
            for (index, member) in all.enumerated() { member.host.clockDrift = Double(index) * 40e-6 }
            let (start, began) = (all[0].group.clock.now.advanced(by: .seconds(60)), simulation.clock.now)
            let sleepers = all[1...].map { member in
                simulation.task {
                    try await member.group.clock.sleep(until: start)
                    return began.duration(to: simulation.clock.now)
                }
            }
            try await simulation.pass(.seconds(20))
            all[0].host.killNodes()
            var times: [Duration] = []
            for sleeper in sleepers { times.append(try await sleeper.value) }
            times.sort()
            #expect(
                times[2] - times[0] < .milliseconds(1) && (.seconds(59.99)...Duration.seconds(60.01)).contains(times[0])
            )
        }
    }
}
