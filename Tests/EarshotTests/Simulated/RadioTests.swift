import Earshot
import EarshotTesting
import Foundation
import Testing

@Suite struct RadioTests {
    /// A device with a radio, and by default with no network.
    private func device(_ name: String, in simulation: Simulation, isCutOff: Bool = true) async throws -> Device {
        let host = simulation.makeHost()
        host.isCutOff = isCutOff
        return try await host.run { try await Device(name, transports: [.simulatedBluetooth]) }
    }

    private func pair(in simulation: Simulation, isCutOff: Bool = true) async throws -> (Device, Device) {
        let first = try await device("A", in: simulation, isCutOff: isCutOff)
        let second = try await device("B", in: simulation, isCutOff: isCutOff)
        for each in [first, second] { try await each.session.joinNearby() }
        _ = try await (first.next(1), second.next(1))
        return (first, second)
    }

    private func wait(until device: Device, reaches count: Int, by path: LinkPath) async {
        for await paths in device.session.paths where Array(paths.values) == Array(repeating: path, count: count) {
            return
        }
    }

    @Test func aPeerIsFoundWithItsInfoFollowedAndLost() async throws {
        try await withSimulation { simulation in
            let (seeker, shown, other) = (
                try await device("A", in: simulation), try await device("B", in: simulation),
                try await device("C", in: simulation)
            )
            try other.node.advertise(service: "another")
            try shown.node.advertise(info: ["room": "1"])
            let browser = try seeker.node.browse()
            try await simulation.pass(.seconds(2))
            let found = try #require(browser.peers.current.first)
            #expect(browser.peers.current.map(\.peer) == [shown.peer])
            #expect(
                found.peer.name == "B" && found.info == ["room": "1"] && found.addresses.map(\.path) == [.bluetooth])
            try shown.node.advertise(info: ["room": "2"])
            try await simulation.pass(.seconds(2))
            #expect(browser.peers.current.map(\.info) == [["room": "2"]])
            shown.node.stopAdvertising()
            try await simulation.pass(.seconds(2))
            #expect(browser.peers.current.isEmpty)
        }
    }

    @Test func seenBothWaysItIsOnePeerAndTheNetworkCarriesIt() async throws {
        try await withSimulation { simulation in
            let seeker = try await device("A", in: simulation, isCutOff: false)
            let shown = try await device("B", in: simulation, isCutOff: false)
            try shown.node.advertise()
            let browser = try seeker.node.browse()
            try await simulation.pass(.seconds(2))
            #expect(browser.peers.current.map { $0.addresses.map(\.path) } == [[.network, .bluetooth]])
            try await seeker.session.invite(browser.peers.current[0])
            #expect(seeker.session.path(to: shown.peer) == .network)
        }
    }

    @Test(arguments: 0..<12 as Range<UInt64>)
    func aLinkMovesBackAndForthWithNothingLost(seed: UInt64) async throws {
        try await withSimulation(seed: seed) { simulation in
            let (first, second) = try await pair(in: simulation, isCutOff: seed.isMultiple(of: 2))
            simulation.host(of: first).isCutOff = false
            // Whichever side cannot be dialled does the dialling.
            if seed > 5 { simulation.host(of: seed > 8 ? first : second).blocksIncomingConnections = true }
            let senders = [first, second].map { device in
                simulation.task {
                    var count = 0
                    while (try? await device.session.send("\(count)")) != nil {
                        count += 1
                        try? await simulation.pass(.milliseconds(10))
                    }
                    return count
                }
            }
            for path in [LinkPath.bluetooth, .network, .bluetooth, .network] {
                simulation.host(of: second).isCutOff = path == .bluetooth
                try await simulation.pass(.seconds(10))
                for (one, other) in [(first, second), (second, first)] {
                    #expect(one.session.path(to: other.peer) == path && one.session.state(of: other.peer) == .connected)
                }
            }
            for sender in senders { sender.cancel() }
            try await simulation.pass(.seconds(1))
            for (sender, receiver) in zip(senders, [second, first]) {
                let count = try await sender.value
                let texts = try await receiver.history().compactMap { $0.split(separator: ": ").dropFirst().first }
                #expect(count > 3000 && texts == (0..<count).map { "\($0)" })
            }
        }
    }

    @Test func movingToTheNetworkIsNoInterruption() async throws {
        try await withSimulation { simulation in
            let (first, second) = try await pair(in: simulation)
            for each in [first, second] { simulation.host(of: each).isCutOff = false }
            for each in [first, second] { await wait(until: each, reaches: 1, by: .network) }
            try await simulation.pass(.seconds(10))
            #expect(try await first.history().isEmpty)
            #expect(try await second.history() == ["A left"])
        }
    }

    @Test func aGroupFormsByRadioAndEachLinkTakesItsOwnPath() async throws {
        try await withSimulation { simulation in
            var devices: [Device] = []
            for name in ["A", "B", "C", "D", "E"] { devices.append(try await device(name, in: simulation)) }
            for each in devices { try await each.session.joinNearby() }
            for each in devices { await wait(until: each, reaches: 4, by: .bluetooth) }
            for each in devices.prefix(3) { simulation.host(of: each).isCutOff = false }
            try await simulation.pass(.seconds(10))
            #expect(
                devices.dropFirst().map { devices[0].session.path(to: $0.peer) } == [
                    .network, .network, .bluetooth, .bluetooth,
                ])
            try await devices[4].session.send("to all")
            for each in devices.prefix(4) { #expect(try await each.next(5).last == "E: to all") }
        }
    }

    @Test func outOfRangeIsAnInterruptionLikeAnyOther() async throws {
        try await withSimulation { simulation in
            let (first, second) = try await pair(in: simulation)
            simulation.host(of: second).isInRadioRange = false
            try await first.session.send("kept")
            try await simulation.pass(.seconds(60))
            simulation.host(of: second).isInRadioRange = true
            #expect(try await second.next(3) == ["A interrupted", "A resumed", "A: kept"])
            try first.session.sendDatagram("by the connection", to: second.peer)
            var datagrams = second.session.datagrams.makeAsyncIterator()
            #expect(await datagrams.next()?.text == "by the connection")
        }
    }

    @Test func aTransferThatBeginsByRadioEndsOnTheNetwork() async throws {
        try await withTemporaryFolder { folder in
            let contents = Data((0..<20 << 20).lazy.map { UInt8(truncatingIfNeeded: $0 ^ $0 >> 11) })
            try contents.write(to: URL(filePath: "\(folder)/large"))
            try await withSimulation { simulation in
                let (sender, receiver) = try await pair(in: simulation)
                let offers = receiver.session.fileOffers()
                let receiving = simulation.task { try await offers.first { _ in true }?.accept(into: "\(folder)/in") }
                let sending = simulation.task {
                    try await sender.session.sendFiles(sender.node.selectFiles(["\(folder)/large"]), to: receiver.peer)
                }
                try await simulation.pass(.seconds(20))
                let start = simulation.clock.now
                for each in [sender, receiver] { simulation.host(of: each).isCutOff = false }
                _ = try await (sending.value, receiving.value)
                // By radio, the rest would take three minutes.
                #expect(start.duration(to: simulation.clock.now) < .seconds(15))
            }
            #expect(try Data(contentsOf: URL(filePath: "\(folder)/in/large")) == contents)
        }
    }
}
