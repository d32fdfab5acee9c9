import Earshot
import EarshotTesting
import Observation
import Testing

@Suite struct DiscoveryTests {
    @Test func aBrowserReportsFoundChangedAndLostOnceEachAndSessionsGoOn() async throws {
        try await withSimulation { simulation in
            let (seeker, shown) = try await linkedPair()
            let browser = try seeker.node.browse(service: "TEST")
            let watching = simulation.task {
                await browser.reduce(into: [String]()) { log, event in
                    switch event {
                    case .found(let peer): log.append("found \(peer.peer.name) \(peer.info)")
                    case .changed(let peer): log.append("changed \(peer.info)")
                    case .lost(let peer): log.append("lost \(peer.peer.name)")
                    @unknown default: break
                    }
                }
            }
            try seeker.node.advertise()
            try shown.node.advertise(info: ["Level": "1=one"])
            try await simulation.pass(.seconds(300))
            try shown.node.advertise(info: ["Level": ""])
            try await simulation.pass(.seconds(5))
            shown.node.stopAdvertising()
            try await simulation.pass(.milliseconds(200))
            try shown.node.advertise(info: ["Level": ""])
            try await simulation.pass(.seconds(5))
            shown.node.stopAdvertising()
            try await simulation.pass(.seconds(2))
            browser.stop()
            #expect(try await watching.value == [#"found B ["Level": "1=one"]"#, #"changed ["Level": ""]"#, "lost B"])
            #expect(try await seeker.history().isEmpty)
        }
    }

    @Test func aPeerThatFallsSilentIsLostWithinFifteenSecondsAndFoundAgain() async throws {
        try await withSimulation { simulation in
            let (seeker, shown) = (try await Device("A"), try await Device("B"))
            try shown.node.advertise()
            let browser = try seeker.node.browse()
            try await simulation.pass(.seconds(100))
            #expect(browser.peers.current.count == 1)
            simulation.host(of: shown).isCutOff = true
            try await simulation.pass(.seconds(15))
            #expect(browser.peers.current.isEmpty)
            simulation.host(of: shown).isCutOff = false
            try await simulation.pass(.seconds(21))
            #expect(browser.peers.current.count == 1)
        }
    }

    @Test func aDeviceThatKeepsBeingKilledEndsUpListedOnceAndIsReached() async throws {
        try await withSimulation { simulation in
            let (seeker, machine) = (try await Device("A"), simulation.makeHost())
            let browser = try seeker.node.browse()
            var runs: [Device] = []
            for _ in 0..<10 {
                machine.killNodes()
                runs.append(try await machine.run { try await Device("B", home: .standard) })
                try runs.last?.node.advertise()
                try await simulation.pass(.seconds(2))
                #expect(browser.peers.current.map(\.peer) == [runs.last?.peer])
            }
            #expect(try await seeker.session.invite(#require(browser.peers.current.first)) == runs.last?.peer)
        }
    }

    @Test func theModelFollowsPeersInvitationsMembersAndTheSwitch() async throws {
        actor Screen {
            var model: NearbyModel?

            func run() async { await model?.run() }

            func check(_ mine: Device, _ other: Device, _ simulation: Simulation) async throws {
                let model = try NearbyModel(session: mine.session)
                self.model = model
                let running = simulation.task { await self.run() }
                let changes = AsyncStream<Void>.makeStream()
                withObservationTracking {
                    _ = model.nearby
                } onChange: {
                    changes.continuation.finish()
                }
                try other.node.advertise()
                for await _ in changes.stream {}
                #expect(model.nearby.map(\.state) == [.notConnected] && !model.isDiscoverable)

                model.isDiscoverable = true
                let found = try #require(await other.node.browse().peers.first { !$0.isEmpty }?.first)
                let inviting = simulation.task { try await other.session.invite(found) }
                try await simulation.pass(.seconds(1))
                try await #require(model.invitations.first).accept()
                _ = try await inviting.value
                try await simulation.pass(.seconds(1))
                #expect(
                    model.invitations.isEmpty && model.members.map(\.peer) == [other.peer]
                        && model.nearby.map(\.state) == [.connected])
                try await mine.session.leave()
                try await running.value
                #expect(model.members.isEmpty)
            }
        }
        try await withSimulation { try await Screen().check(Device("Mine", admitting: .asking), Device("Other"), $0) }
    }

    enum Trouble: CaseIterable {
        case none, alone, otherService, noMulticastButPaired, ownFirewall, peersFirewall
    }

    @Test(
        arguments: zip(
            Trouble.allCases,
            [
                Diagnosis.Cause.nothingWrong, .unknown, .nobodyAdvertises, .networkDropsMulticast,
                .incomingMulticastBlocked,
                .connectionsBlocked,
            ]))
    func aDiagnosisNamesTheLikelyCause(trouble: Trouble, cause: Diagnosis.Cause) async throws {
        try await withSimulation { simulation in
            let (patient, other) = (try await Device("A"), try await Device("B"))
            if trouble != .alone { try other.node.advertise(service: trouble == .otherService ? "other" : nil) }
            if trouble == .noMulticastButPaired { _ = try await pair(patient, with: other) }
            simulation.dropsMulticast = trouble == .noMulticastButPaired
            simulation.host(of: patient).blocksIncomingMulticast = trouble == .ownFirewall
            simulation.host(of: other).blocksIncomingConnections = trouble == .peersFirewall
            let diagnosis = try await patient.node.diagnose()
            #expect(diagnosis.cause == cause, "\(diagnosis.explanation)")
            #expect(try await other.history().isEmpty)
        }
    }
}
