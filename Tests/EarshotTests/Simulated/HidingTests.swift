import Earshot
import EarshotTesting
import Testing

@Suite struct HidingTests {
    @Test func aHiddenNodeAnswersItsLinkAndItsMembersAndNoAddress() async throws {
        try await withSimulation { simulation in
            let (member, hidden) = try await linkedPair()
            let stranger = try await Device("Stranger")
            let address = try #require(member.session.address(of: hidden.peer))
            try hidden.node.advertise()
            let browser = try stranger.node.browse()
            _ = await browser.peers.first { $0.count == 1 }

            hidden.node.isHidden = true
            _ = await browser.peers.first { $0.isEmpty }
            let error = await expectError(.unreachable) { _ = try await stranger.node.probe(address) }
            #expect(error?.peers == [] && error?.message.contains("hidden") == true)
            #expect(try await stranger.node.probe(hidden.node.link).peer == hidden.peer)
            simulation.host(of: member).blocksIncomingConnections = true
            simulation.host(of: member).changeAddress()
            try await member.session.send(Score(points: 1))
            #expect(try await hidden.take(1, of: Score.self) == [Score(points: 1)])

            hidden.node.isHidden = false
            #expect(try await stranger.node.probe(address).peer == hidden.peer)
            #expect(await browser.peers.first { $0.count == 1 } != nil)
        }
    }

    @Test func aHiddenNodeDialsNoBeacon() async throws {
        try await withSimulation { simulation in
            simulation.dropsMulticast = true
            let beacon = try await Device("Beacon", transports: [.simulatedBluetooth])
            let hidden = try await Device("Hidden", transports: [.simulatedBluetooth])
            hidden.node.isHidden = true
            try beacon.node.advertise()
            let browser = try hidden.node.browse()
            try await simulation.pass(.seconds(60))
            #expect(browser.peers.current.isEmpty)
            hidden.node.isHidden = false
            #expect(await browser.peers.first { !$0.isEmpty }?.first?.peer == beacon.peer)
        }
    }
}
