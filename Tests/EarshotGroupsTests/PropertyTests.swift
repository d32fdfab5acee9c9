import Earshot
import EarshotGroups
import EarshotLocking
import EarshotTesting
import Testing

/// Four hosts whose members write, publish, restart and are parted at random.
private struct Party {
    let simulation: Simulation
    var dice: Dice
    var members: [Member] = []
    /// Per member, the newest frame of each publisher, and all that it has had of each on the topic that keeps all.
    var newest: [Lock<[Peer: Int]>] = []
    var logs: [Lock<[Peer: [Int]]>] = []
    /// For each key, its last write, if that came from a member that has lived to tell it.
    var lastWrites: [String: (value: Int?, writer: Peer)] = [:]
    var lastNumber = 0
    let usesRelays: Bool

    mutating func start(_ index: Int) async throws {
        let isRestart = index < members.count
        if isRestart { members[index].host.killNodes() }
        let member = try await Member(
            "\(index)", in: simulation, on: isRestart ? members[index].host : nil, .init(gracePeriod: .seconds(8)),
            usesRelays: usesRelays)
        let (frames, log) = (Lock<[Peer: Int]>([:]), Lock<[Peer: [Int]]>([:]))
        if isRestart {
            await members[index].session.node.shutdown()
            (members[index], newest[index], logs[index]) = (member, frames, log)
        } else {
            member.host.clockDrift = Double.random(in: -100e-6...100e-6, using: &dice)
            (members, newest, logs) = (members + [member], newest + [frames], logs + [log])
        }
        simulation.task {
            for try await (frame, sender) in member.group.topic(Frame.self, keeping: .newest) {
                frames.withLock { $0[sender] = frame.number }
            }
        }
        simulation.task {
            for try await (status, sender) in member.group.topic(Status.self) {
                log.withLock { $0[sender, default: []].append(status.number) }
            }
        }
        try act(as: member)
        try await simulation.pass(.milliseconds(20))
        try await member.session.joinNearby()
    }

    mutating func act(as member: Member) throws {
        lastNumber += 1
        let (key, value) = ("\(Int.random(in: 0..<6, using: &dice))", lastNumber.isMultiple(of: 4) ? nil : lastNumber)
        if let value { try member.numbers.set(value, for: key) } else { try member.numbers.remove(key) }
        lastWrites[key] = (value, member.peer)
        try member.status.set(Status(number: lastNumber))
        try member.group.topic(Frame.self, keeping: .newest).publish(Frame(lastNumber))
        try member.group.topic(Status.self).publish(Status(number: lastNumber))
    }

    mutating func step() async throws {
        let order = members.indices.shuffled(using: &dice)
        let hosts = order.map { members[$0].host }
        switch Int.random(in: 0..<6, using: &dice) {
        case 0: simulation.partition(Array(hosts[..<2]), from: Array(hosts[2...]))
        case 1: simulation.partition([hosts[0]], from: Array(hosts[1...Int.random(in: 1...3, using: &dice)]))
        case 2: simulation.endPartitions()
        case 3: try await start(order[0])
        default: break
        }
        // Longer than the clocks can have drifted apart, so that the later write is the later by every calendar.
        try await simulation.pass(.milliseconds(Int.random(in: 50..<3000, using: &dice)))
        try act(as: members[order[1]])
        try await simulation.pass(.milliseconds(Int.random(in: 50..<3000, using: &dice)))
    }

    /// Those that links join, directly or not.
    var parts: [[Member]] {
        members.reduce(into: []) { parts, member in
            let isLinked = { (part: [Member]) in part.contains { member.session.state(of: $0.peer) == .connected } }
            parts = parts.filter { !isLinked($0) } + [parts.filter(isLinked).flatMap(\.self) + [member]]
        }
    }

    func expectAgreement() throws {
        for part in parts {
            let leaders = part.filter(\.group.isLeader)
            try #require(leaders.count == 1)
            for member in part {
                #expect(
                    member.group.leader.current == leaders[0].peer && member.numbers.values == part[0].numbers.values)
                let error = member.group.clock.now.duration(to: leaders[0].group.clock.now)
                #expect(try max(error, .zero - error) <= #require(member.group.clock.errorBound))
            }
        }
    }
}

@Suite struct PropertyTests {
    @Test(arguments: 0..<200 as Range<UInt64>) func allAgreeAfterPartitionsRestartsAndMerges(seed: UInt64) async throws
    {
        try await withSimulation(seed: seed) { simulation in
            var party = Party(simulation: simulation, dice: Dice(state: seed), usesRelays: seed.isMultiple(of: 2))
            for index in 0..<4 { try await party.start(index) }
            for _ in 0..<6 { try await party.step() }
            try await simulation.pass(.seconds(10))
            try party.expectAgreement()

            simulation.endPartitions()
            let peers = Set(party.members.map(\.peer))
            for member in party.members {
                try await member.session.states.wait { states in Set(states.filter { $1 == .connected }.keys).count == 3
                }
            }
            try await simulation.pass(.seconds(2))
            #expect(party.parts.count == 1)
            try party.expectAgreement()
            for (key, write) in party.lastWrites where peers.contains(write.writer) {
                #expect(party.members[0].numbers[key] == write.value)
            }
            for member in party.members { try party.act(as: member) }
            try await simulation.pass(.seconds(1))
            let statuses = party.members[0].status.values
            #expect(Set(statuses.keys) == peers)
            for (index, member) in party.members.enumerated() {
                #expect(member.status.values == statuses)
                for (peer, status) in statuses where peer != member.peer {
                    let log = party.logs[index].withLock { $0[peer] ?? [] }
                    #expect(party.newest[index].withLock { $0[peer] } == status.number)
                    #expect(log.last == status.number && log == Set(log).sorted())
                }
            }
            for member in party.members { await member.session.node.shutdown() }
        }
    }
}
