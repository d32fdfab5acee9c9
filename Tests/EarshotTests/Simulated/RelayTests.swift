import Earshot
import EarshotTesting
import Testing

private struct Doubling: Request {
    typealias Reply = Int
    static let kind = "double"
    var number: Int
}

@Suite struct RelayTests {
    /// Each reaches only its neighbours in the list, and has invited the next.
    private static func chain(_ devices: [Device], in simulation: Simulation) async throws {
        for (index, device) in devices.enumerated() {
            simulation.partition([simulation.host(of: device)], from: devices.dropFirst(index + 2).map(simulation.host))
        }
        for (one, next) in zip(devices, devices.dropFirst()) { try await one.invite(next) }
    }

    private static func devices(_ count: Int) async throws -> [Device] {
        var devices: [Device] = []
        for name in "ABCDEFG".prefix(count) { devices.append(try await Device(String(name))) }
        return devices
    }

    private static func triangle(
        seed: UInt64 = 0, _ body: @escaping @Sendable (Simulation, Device, Device, Device) async throws -> Void
    )
        async throws
    {
        try await withSimulation(seed: seed) { simulation in
            let all = try await devices(3)
            try await chain(all, in: simulation)
            for device in all { await device.waitForMembers(2) }
            try await body(simulation, all[0], all[1], all[2])
            for device in all { await device.node.shutdown() }
        }
    }

    private static func texts(_ count: Int, at device: Device) async throws -> [String] {
        var texts: [String] = []
        for try await case .message(let message) in device.session.events {
            texts.append(message.text ?? "\(message.bytes.count) bytes")
            if texts.count == count { break }
        }
        return texts
    }

    @Test(arguments: 0..<6 as Range<UInt64>) func twoThatCannotReachEachOtherAreMembersWithinThreeSeconds(seed: UInt64)
        async throws
    {
        try await Self.triangle(seed: seed) { simulation, a, b, c in
            #expect(simulation.clock.now.offset < .seconds(3))
            #expect(a.session.paths.current == [b.peer: .network, c.peer: .relay])
            #expect(c.session.relays.current == [a.peer: b.peer] && c.session.address(of: a.peer) == nil)
        }
    }

    @Test func aRelayedLinkCarriesAllThatALinkDoes() async throws {
        try await TransferBench.run { bench in
            let all = try await Self.devices(3)
            try await Self.chain(all, in: bench.simulation)
            let (a, c) = (all[0], all[2])
            for device in all { await device.waitForMembers(2) }
            try await a.session.send(pattern(3 << 20), to: c.peer)
            #expect(try await Self.texts(1, at: c) == ["\(3 << 20) bytes"])
            c.session.handle(Doubling.self) { request, _ in request.number * 2 }
            #expect(try await a.session.request(Doubling(number: 21), to: c.peer) == 42)
            try a.session.sendDatagram("quick", to: c.peer)
            #expect(await c.session.datagrams.first { _ in true }?.text == "quick")
            try bench.write(pattern(2 << 20), to: "file")
            _ = try await bench.transfer(["file"], from: a, to: c).sent.get()
            #expect(bench.isCopied("file"))
            #expect(try await all[1].history() == ["A joined", "C joined"])
        }
    }

    @Test(arguments: [4, 5, 6]) func aChainIsLinkedUpToFourHops(length: Int) async throws {
        try await withSimulation { simulation in
            let all = try await Self.devices(length)
            defer { extendLifetime(all) }
            try await Self.chain(all, in: simulation)
            try await simulation.pass(.seconds(20))
            #expect(all[0].memberNames == "BCDE".prefix(length - 1).map(String.init))
            let far = all[min(length - 1, 4)]
            try await all[0].session.send("last words", to: far.peer)
            try await all[0].session.leave()
            #expect(try await far.history().filter { $0.hasPrefix("A") } == ["A joined", "A: last words", "A left"])
        }
    }

    @Test func aDeviceWithOnlyARadioReachesTheNetworkThroughItsNeighbour() async throws {
        try await withSimulation { simulation in
            let sensor = try await Device("Sensor", transports: [.simulatedBluetooth])
            let (gateway, server) = (
                try await Device("Gateway", transports: [.simulatedBluetooth]), try await Device("Server")
            )
            simulation.host(of: sensor).isCutOff = true
            for device in [sensor, gateway, server] { try await device.session.joinNearby() }
            for device in [sensor, server] { await device.waitForMembers(2) }
            #expect(sensor.session.paths.current == [gateway.peer: .bluetooth, server.peer: .relay])
            try await server.session.send(pattern(1 << 20), to: sensor.peer)
            #expect(try await sensor.next(3).last == "Server: \(1 << 20) bytes")
        }
    }

    enum Mishap: CaseIterable {
        case relayIsKilled, relayIsCutOff, relayLeaves, directPathComesBack
    }

    @Test(arguments: Mishap.allCases, 0..<4 as Range<UInt64>) func aLinkMovesWithNothingLostOrRepeated(
        mishap: Mishap, seed: UInt64
    )
        async throws
    {
        try await Self.triangle(seed: seed) { simulation, a, b, c in
            let spare = try await Device("Spare")
            try await spare.invite(b)
            await spare.waitForMembers(3)
            async let received = Self.texts(200, at: c)
            for number in 0..<200 {
                try await a.session.send("\(number)", to: c.peer)
                try await simulation.pass(.milliseconds(100))
                guard number == 20 else { continue }
                switch mishap {
                case .relayIsKilled: simulation.host(of: b).killNodes()
                case .relayIsCutOff: simulation.host(of: b).isCutOff = true
                case .relayLeaves: simulation.task { try await b.session.leave() }
                case .directPathComesBack: simulation.endPartitions()
                }
            }
            #expect(try await received == (0..<200).map(String.init))
            #expect(a.session.relays.current[c.peer] == (mishap == .directPathComesBack ? nil : spare.peer))
            await spare.node.shutdown()
        }
    }

    @Test func aDirectLinkThatIsCutGoesOnThroughAMember() async throws {
        try await Self.triangle { simulation, a, b, c in
            simulation.endPartitions()
            for await paths in a.session.paths where paths[c.peer] == .network { break }
            simulation.partition([simulation.host(of: a)], from: [simulation.host(of: c)])
            try await a.session.send("still there", to: c.peer)
            #expect(try await Self.texts(1, at: c) == ["still there"] && a.session.relays.current == [c.peer: b.peer])
        }
    }

    @Test func aRelaysSilenceIsNotTakenForThePeersDeath() async throws {
        try await withSimulation { simulation in
            let a = try await Device("A", .init(closedPortGracePeriod: .seconds(2)))
            let (b, c, other) = (
                try await Device("B"), try await Device("C"), try await Device("D", admitting: .invited)
            )
            try await Self.chain([a, b, c], in: simulation)
            try await other.invite(a)
            await a.waitForMembers(3)
            simulation.host(of: b).isCutOff = true
            try await simulation.pass(.seconds(30))
            #expect(a.session.state(of: c.peer) == .interrupted)
        }
    }

    @Test func allThreeCanLeaveAtOnceWithNothingLost() async throws {
        try await Self.triangle { simulation, a, b, c in
            try await a.session.send("bye", to: c.peer)
            let start = simulation.clock.now
            async let relayLeft: Void = b.session.leave()
            try await a.session.leave()
            try await relayLeft
            #expect(start.duration(to: simulation.clock.now) < .seconds(1))
            #expect(try await c.history().filter { $0.hasPrefix("A") } == ["A joined", "A: bye", "A left"])
        }
    }

    @Test func aRestartBehindARelayEndsTheOldMember() async throws {
        try await withSimulation { simulation in
            let machine = simulation.makeHost()
            let (a, b, c) = (
                try await Device("A"), try await Device("B"),
                try await machine.run { try await Device("C", home: .standard) }
            )
            try await Self.chain([a, b, c], in: simulation)
            await a.waitForMembers(2)
            machine.killNodes()
            try await simulation.pass(.seconds(2))
            let again = try await machine.run { try await Device("C", home: .standard) }
            try await again.invite(b)
            try await simulation.pass(.seconds(10))
            #expect(Set(a.session.members.current) == [b.peer, again.peer])
        }
    }

    enum Obstacle: CaseIterable {
        case firstUsesNone, relayUsesNone, lastUsesNone, relayIsAStar, lastAdmitsOnlyInvited, lastDeclines
    }

    @Test(arguments: Obstacle.allCases, [1, 2] as [UInt64]) func aRelayLetsInNobodyWhoWouldNotBe(
        obstacle: Obstacle, seed: UInt64
    )
        async throws
    {
        try await withSimulation(seed: seed) { simulation in
            let policy: Admission =
                obstacle == .lastAdmitsOnlyInvited
                ? .invited : obstacle == .lastDeclines ? .asking { _ in false } : .anyone
            let a = try await Device("A", usesRelays: obstacle != .firstUsesNone)
            let b = try await Device(
                "B", .init(topology: obstacle == .relayIsAStar ? .star : .mesh), usesRelays: obstacle != .relayUsesNone)
            let c = try await Device("C", admitting: policy, usesRelays: obstacle != .lastUsesNone)
            simulation.partition([simulation.host(of: a)], from: [simulation.host(of: c)])
            for device in [a, c] { try await device.invite(b) }
            try await simulation.pass(.seconds(30))
            await #expect(throws: EarshotError.self) { try await a.invite(c) }
            #expect([a.memberNames, c.memberNames] == [["B"], ["B"]])
        }
    }

    @Test func aTunnelLeadsIntoNoOtherSession() async throws {
        try await withSimulation { simulation in
            let (a, b) = (try await Device("A", .init(purpose: "game")), try await Device("B", .init(purpose: "game")))
            let c = try await Device("C", admitting: .invited, .init(purpose: "game"))
            let open = try c.node.openSession(admitting: .anyone, options: .init(purpose: "game"))
            simulation.partition([simulation.host(of: a)], from: [simulation.host(of: c)])
            for device in [a, c] { try await device.invite(b) }
            await expectError(.notListening) { try await a.invite(c) }
            #expect(open.members.current.isEmpty)
        }
    }

    @Test func aRelaysOwnMessagesDoNotWaitBehindOthers() async throws {
        try await Self.triangle { simulation, a, b, c in
            simulation.setConditions(
                .init(bitsPerSecond: 10_000_000), between: simulation.host(of: b), and: simulation.host(of: c))
            let streams = c.session.incomingStreams()
            simulation.task { for await stream in streams { for try await _ in stream {} } }
            let flood = simulation.task {
                try await a.session.openStream(named: "", to: c.peer).write(pattern(16 << 20))
            }
            try await simulation.pass(.seconds(3))
            let start = simulation.clock.now
            try await b.session.send("mine", to: c.peer)
            #expect(try await Self.texts(1, at: c) == ["mine"])
            #expect(start.duration(to: simulation.clock.now) < .milliseconds(30))
            #expect(try #require(c.session.statistics(of: a.peer)).bytesReceived > 3 << 20)
            #expect(try #require(b.session.statistics(of: c.peer)).bytesQueued < 512 << 10)
            flood.cancel()
        }
    }

    @Test func aRelayPassesOnNoMoreThanItsRate() async throws {
        try await withSimulation { simulation in
            var options = Node.Options(home: .ephemeral)
            options.relayRate = 100_000
            let all = [try await Device("A"), try await Device("B", options: options), try await Device("C")]
            defer { extendLifetime(all) }
            try await Self.chain(all, in: simulation)
            for device in all { await device.waitForMembers(2) }
            let start = simulation.clock.now
            try await all[0].session.send(pattern(1_000_000), to: all[2].peer)
            #expect(try await all[2].next(3).last == "A: 1000000 bytes")
            #expect((.seconds(9.8)..<Duration.seconds(11)).contains(start.duration(to: simulation.clock.now)))
        }
    }

    @Test func twoSubnetsWithOneHostInBothBecomeOneGroup() async throws {
        try await withSimulation { simulation in
            var all: [Device] = []
            for number in 0..<13 { all.append(try await Device("\(number)")) }
            simulation.partition(all[1...6].map(simulation.host), from: all[7...].map(simulation.host))
            for device in all { try await device.session.joinNearby() }
            for device in all { await device.waitForMembers(12) }
            #expect(Set(all.flatMap(\.session.relays.current.values)) == [all[0].peer])
        }
    }
}
