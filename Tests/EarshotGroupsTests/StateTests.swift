import Earshot
import EarshotGroups
import EarshotLocking
import EarshotTesting
import Observation
import Testing

@Suite struct StateTests {
    @Test func aLatecomerHasEverythingOnceItIsReady() async throws {
        try await withSimulation { simulation in
            let all = try await simulation.members(2)
            for number in 0..<2000 { try all[number % 2].numbers.set(number, for: "\(number)") }
            try all[0].numbers.remove("0")
            try all[0].status.set(Status(number: 5))
            try await simulation.pass(.seconds(1))
            let late = try await Member("late", in: simulation)
            try await late.group.waitUntilReady()
            try await late.join(all[0])
            try await late.group.waitUntilReady()
            #expect(late.numbers.values.count == 1999 && late.numbers["7"] == 7 && late.numbers["0"] == nil)
            #expect(late.status.values == [all[0].peer: Status(number: 5)] && late.group.leader.current == all[0].peer)
            #expect(late.group.clock.now.duration(to: all[0].group.clock.now) < .milliseconds(2))
        }
    }

    @Test func aGroupThatIsMadeLateTakesPartAndAMemberWithNoneNoticesNothing() async throws {
        for seed in 0..<4 as Range<UInt64> {
            try await withSimulation(seed: seed) { simulation in
                let first = try await Member("first", in: simulation)
                let plain = try await Node.start(service: "test", name: "plain").openSession(admitting: .anyone)
                let streams = plain.incomingStreams()
                try await plain.invite(first.session.node.link)
                try first.numbers.set(1, for: "key")
                try await first.group.waitUntilReady()
                try Group(plain).presence(Status.self).set(Status(number: 2))
                try await Group(plain).shared(Int.self, named: "numbers").wait { $0 == ["key": 1] }
                try await first.status.wait { $0.count == 1 }
                try await plain.leave()
                #expect(try await plain.events.reduce(0) { count, _ in count + 1 } == 2)
                #expect(await streams.first { _ in true } == nil)
            }
        }
    }

    @Test func aWriteJustAfterJoiningAndJustBeforeLeavingArrives() async throws {
        for seed in 0..<4 as Range<UInt64> {
            try await withSimulation(seed: seed) { simulation in
                let (host, visitor) = (
                    try await Member("host", in: simulation), try await Member("visitor", in: simulation)
                )
                try await visitor.join(host)
                try visitor.numbers.set(1, for: "key")
                await visitor.session.node.shutdown()
                try await host.numbers.wait { $0 == ["key": 1] }
            }
        }
    }

    @Test func aNodeThatHasNotFoundItsGroupCannotUndoTheLeadersWrites() async throws {
        try await withSimulation { simulation in
            let all = [try await Member("host", in: simulation), try await Member("guest", in: simulation)]
            let scores = { (member: Member) in member.group.shared(Int.self, named: "scores", writtenBy: .leader) }
            try await simulation.pass(.seconds(1))
            try await all[1].join(all[0])
            for member in all { try await member.group.waitUntilReady() }
            try scores(all[0].group.isLeader ? all[0] : all[1]).set(7, for: "red")
            let loner = try await Member("loner", in: simulation)
            try await loner.group.waitUntilReady()
            for _ in 0..<5 { try scores(loner).set(0, for: "red") }
            try await loner.join(all[0])
            try await simulation.pass(.seconds(2))
            #expect((all + [loner]).map { scores($0).values } == Array(repeating: ["red": 7], count: 3))
        }
    }

    @Test func aLatecomerIsReadyOnlyOnceItCanReachTheLeader() async throws {
        try await withSimulation { simulation in
            let (all, errors) = (try await simulation.members(2), Lock<[String]>([]))
            try all[0].numbers.set(1, for: "key")
            let late = try await Member("late", in: simulation, errors: errors)
            simulation.partition([late.host], from: [all[0].host])
            try await late.join(all[1])
            try await late.group.waitUntilReady()
            #expect(late.group.leader.current == all[0].peer && late.session.state(of: all[0].peer) == .connected)
            for _ in 0..<2 { #expect(late.group.shared(String.self, named: "numbers").values.isEmpty) }
            await late.session.node.shutdown()
            #expect(errors.withLock { $0.map { $0.contains("does not decode") } } == [true])
        }
    }

    @Test func aWriteBeatsWhatItHasSeenWhateverTheCalendarsSay() async throws {
        try await withSimulation { simulation in
            let all = try await simulation.members(2)
            all[0].host.moveWallClock(by: .seconds(86_400 * 365))
            try all[0].numbers.set(1, for: "key")
            try await all[1].numbers.wait { $0["key"] == 1 }
            try all[1].numbers.set(2, for: "key")
            try await all[0].numbers.wait { $0["key"] == 2 }
            all[0].host.moveWallClock(by: .seconds(-86_400 * 365 * 60))
            try all[0].numbers.set(3, for: "key")
            try await all[0].session.leave()
            try await all[1].numbers.wait { $0["key"] == 3 }
            #expect(await code { try all[0].numbers.set(4, for: "key") } == .closed)
        }
    }

    @Test func twoThatHaveDeclinedEachOtherShareStateAndALeaderButNoPresence() async throws {
        try await withSimulation { simulation in
            let a = try await Member("A", in: simulation, admitting: .asking { _ in false })
            try await a.group.waitUntilReady()
            let (b, c) = (try await Member("B", in: simulation), try await Member("C", in: simulation))
            for member in [a, c] { try await member.join(b) }
            for member in [a, b, c] { try member.status.set(Status(number: 1)) }
            try await simulation.pass(.seconds(5))
            try a.numbers.set(1, for: "key")
            try await c.numbers.wait { $0["key"] == 1 }
            #expect(c.group.leader.current == a.peer && Set(c.status.values.keys) == [b.peer, c.peer])
            #expect(c.group.clock.errorBound.map { $0 < .milliseconds(5) } == true)
        }
    }

    @Test func presenceOutlastsAnInterruptionAndGoesWithItsMember() async throws {
        try await withSimulation { simulation in
            let all = try await simulation.members(2, .init(gracePeriod: .seconds(20)))
            try all[1].status.set(Status(number: 1))
            try await all[0].status.wait { $0.count == 1 }
            all[1].host.isCutOff = true
            try await all[0].status.interrupted.wait { $0 == [all[1].peer] }
            try all[1].status.set(Status(number: 2))
            all[1].host.isCutOff = false
            try await all[0].status.wait { $0[all[1].peer]?.number == 2 }
            all[1].host.killNodes()
            try await all[0].status.wait(until: \.isEmpty)
        }
    }

    @Test func whatIsTooLargeOrNotOursToWriteIsRefused() async throws {
        try await withSimulation { simulation in
            let all = try await simulation.members(2)
            let (texts, large) = (
                all[0].group.shared(String.self, named: "texts"), String(repeating: "x", count: 250_000)
            )
            #expect(await code { try texts.set(large + large, for: "key") } == .tooLarge)
            #expect(await code { for number in 0..<20 { try texts.set(large, for: "\(number)") } } == .tooLarge)
            try texts.remove("0")
            try texts.set(large, for: "another")
            try await all[1].group.shared(String.self, named: "texts").wait { $0.count == 16 && $0["0"] == nil }
            #expect(await code { try all[0].group.presence(Frame.self).set(Frame(0, size: 20_000)) } == .tooLarge)
            let scores = all.map { $0.group.shared(Int.self, named: "scores", writtenBy: .leader) }
            try scores[0].set(1, for: "red")
            for map in [scores[1], all[1].group.shared(Int.self, named: "scores")] {
                #expect(await code { try map.set(2, for: "red") } == .notPermitted)
            }
        }
    }

    @Test func mapsPresenceAndTheLeaderAreObservable() async throws {
        try await withSimulation { simulation in
            let (all, changed) = (try await simulation.members(2), Lock<[String]>([]))
            let reads: [String: () -> Any] = [
                "map": { all[1].numbers["key"] as Any }, "presence": { all[1].status.values },
                "leader": { all[1].group.isLeader },
            ]
            for (name, read) in reads { _ = withObservationTracking(read) { changed.withLock { $0.append(name) } } }
            try all[0].numbers.set(1, for: "key")
            try all[0].status.set(Status(number: 1))
            try await all[0].session.leave()
            try await all[1].group.leader.wait { $0 == all[1].peer }
            #expect(changed.withLock(\.self) == ["map", "presence", "leader"])
        }
    }
}
