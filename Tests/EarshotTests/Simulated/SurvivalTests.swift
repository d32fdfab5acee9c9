import Earshot
import EarshotTesting
import Testing

@Suite struct SurvivalTests {
    /// Sends a numbered message every 100 ms while `trouble` runs, and checks that each arrives once and in order.
    private func expectNoGap(
        from sender: Device, to receiver: Device, in simulation: Simulation, during trouble: () async throws -> Void
    ) async throws {
        let sending = simulation.task {
            var count = 0
            while (try? await sender.session.send("\(count)")) != nil {
                count += 1
                try? await simulation.pass(.milliseconds(100))
            }
            return count
        }
        try await simulation.pass(.seconds(1))
        try await trouble()
        sending.cancel()
        let count = try await sending.value
        try await sender.session.leave()
        let texts = try await receiver.history().filter { $0.hasPrefix("A: ") }
        #expect(count > 5 && texts == (0..<count).map { "A: \($0)" })
    }

    @Test(arguments: [5, 90])
    func aLinkIsBackWithinTwoSecondsOfACutWithNothingMissing(seconds: Int) async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            try await expectNoGap(from: sender, to: receiver, in: simulation) {
                simulation.host(of: receiver).isCutOff = true
                try await simulation.pass(.seconds(seconds))
                #expect(sender.session.state(of: receiver.peer) == .interrupted)
                simulation.host(of: receiver).isCutOff = false
                try await simulation.pass(.seconds(2))
                #expect(sender.session.state(of: receiver.peer) == .connected)
            }
            #expect(try await sender.next(2) == ["B interrupted", "B resumed"])
        }
    }

    @Test func aLinkFollowsNewAddressesOnOneSideAndThenOnBoth() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            try receiver.node.advertise()
            try await expectNoGap(from: sender, to: receiver, in: simulation) {
                for movers in [[sender], [receiver], [sender, receiver]] {
                    let before = [sender.session.address(of: receiver.peer), receiver.session.address(of: sender.peer)]
                    for mover in movers { simulation.host(of: mover).changeAddress() }
                    try await simulation.pass(.seconds(5))
                    #expect(sender.session.state(of: receiver.peer) == .connected)
                    #expect(
                        [sender.session.address(of: receiver.peer), receiver.session.address(of: sender.peer)] != before
                    )
                }
            }
        }
    }

    @Test func aLinkResumesWhenOnlyOneSideCanDial() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            simulation.host(of: receiver).blocksIncomingConnections = true
            try await expectNoGap(from: sender, to: receiver, in: simulation) {
                simulation.host(of: receiver).changeAddress()
                try await simulation.pass(.seconds(5))
            }
        }
    }

    @Test func aMemberThatStaysAwayLeavesAfterTheGracePeriodWithItsCount() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            simulation.host(of: receiver).isCutOff = true
            for _ in 0..<3 { try await sender.session.send("gone") }
            #expect(try await sender.next(2) == ["B interrupted", "B lost, 3 unconfirmed"])
            #expect((.seconds(184) ... .seconds(186)).contains(simulation.clock.now.offset))
        }
    }

    @Test(arguments: [true, false])
    func aRestartedPeerLeavesWithoutWaitingForTheGracePeriod(keepsItsPort: Bool) async throws {
        try await withSimulation { simulation in
            let (watcher, machine) = (try await Device("A"), simulation.makeHost())
            let old = try await machine.run { try await Device("B", home: .standard) }
            try await watcher.invite(old)
            machine.killNodes()
            try await watcher.session.send("too late")
            try await simulation.pass(.seconds(3))
            let new = try await machine.run {
                try await Node.start(service: "test", name: "B", options: .init(port: keepsItsPort ? nil : 0))
            }
            try new.advertise()
            #expect(try await watcher.next(3) == ["B joined", "B interrupted", "B restarted, 1 unconfirmed"])
            #expect(simulation.clock.now.offset < .seconds(6) && new.peer.id == old.peer.id && new.peer != old.peer)
        }
    }

    @Test(arguments: [true, false]) func aPeerThatRestartsAtANewAddressLeavesNoGhost(advertises: Bool) async throws {
        try await withSimulation { simulation in
            let (watcher, machine) = (try await Device("A"), simulation.makeHost())
            let old = try await machine.run { try await Device("B", home: .standard) }
            try await watcher.invite(old)
            machine.changeAddress()
            machine.killNodes()
            try await simulation.pass(.seconds(2))
            let new = try await machine.run { try await Device("B", home: .standard) }
            if advertises { try new.node.advertise() } else { try await new.invite(watcher) }
            await watcher.wait(until: old, is: .notConnected)
            #expect(simulation.clock.now.offset < .seconds(10))
            #expect(try await watcher.history().contains("B restarted"))
        }
    }

    @Test(arguments: 1...4 as ClosedRange<UInt64>, [8, 60])
    func aCutAtAnyMomentOfJoiningLosesNoMember(seed: UInt64, seconds: Int) async throws {
        for moment in 0..<24 {
            try await withSimulation(seed: seed) { simulation in
                let (inviter, invitee) = (try await Device("A"), try await Device("B"))
                let returned = Tally<Bool>()
                let inviting = simulation.task {
                    let peer = try? await inviter.invite(invitee)
                    await returned.add(simulation.clock.now.offset < .seconds(31))
                    return peer
                }
                try await simulation.pass(.microseconds(500 * moment))
                simulation.host(of: inviter).changeAddress()
                simulation.host(of: inviter).isCutOff = true
                try await simulation.pass(.seconds(seconds))
                simulation.host(of: inviter).isCutOff = false
                let hasJoined = try await inviting.value != nil
                try await simulation.pass(.seconds(300))
                let names = [inviter, invitee].map(\.memberNames)
                // The call keeps to its timeout of 30 s. A link that the other side has made by then is not given up.
                #expect(names == [["B"], ["A"]] || (names == [[], []] && !hasJoined), "\(moment)")
                #expect(seconds > 30 || hasJoined == (names != [[], []]), "\(moment)")
                #expect(await returned.elements == [true], "\(moment)")
                let events = try await inviter.history() + invitee.history()
                #expect(!events.contains { $0.contains("lost") }, "\(moment): \(events)")
            }
        }
    }

    @Test func aSecondProcessWithTheSameKeyIsNotTakenForARestart() async throws {
        try await withSimulation { simulation in
            let (watcher, machine) = (try await Device("A"), simulation.makeHost())
            let first = try await machine.run { try await Device("B", home: .standard) }
            try await watcher.invite(first)
            await first.node.suspend()
            let second = try await machine.run { try await Device("B", home: .standard) }
            try second.node.advertise()
            try await simulation.pass(.seconds(30))
            try await first.node.resume()
            #expect(try await watcher.next(3) == ["B joined", "B interrupted", "B resumed"])
            #expect(first.node.port != second.node.port)
        }
    }

    @Test func suspendingTellsTheMembersHidesTheNodeAndLosesNothing() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            try receiver.node.advertise()
            let browser = try sender.node.browse()
            try await expectNoGap(from: sender, to: receiver, in: simulation) {
                await receiver.node.suspend()
                #expect(sender.session.state(of: receiver.peer) == .interrupted)
                await expectError(.suspended) { try await receiver.invite(Device("C")) }
                try await simulation.pass(.seconds(60))
                #expect(browser.peers.current.isEmpty)
                try await receiver.node.resume()
                try await simulation.pass(.seconds(1))
                #expect(browser.peers.current.count == 1 && sender.session.state(of: receiver.peer) == .connected)
            }
        }
    }

    @Test func aNodeThatWakesFromSleepResumesAndIsSeenAgain() async throws {
        try await withSimulation { simulation in
            let (awake, sleeper) = try await linkedPair()
            try sleeper.node.advertise()
            let browser = try awake.node.browse()
            try await expectNoGap(from: awake, to: sleeper, in: simulation) {
                simulation.host(of: sleeper).isAsleep = true
                try await simulation.pass(.seconds(120))
                #expect(browser.peers.current.isEmpty)
                simulation.host(of: sleeper).isAsleep = false
                try await simulation.pass(.seconds(2))
                #expect(browser.peers.current.count == 1 && awake.session.state(of: sleeper.peer) == .connected)
            }
        }
    }

    @Test(arguments: 1...4 as ClosedRange<UInt64>, [true, false])
    func whicheverSideCanSeeAndReachTheOtherStarts(seed: UInt64, blocksMulticast: Bool) async throws {
        try await withSimulation(seed: seed) { simulation in
            let (walled, open) = (try await Device("Walled"), try await Device("Open"))
            simulation.host(of: walled).blocksIncomingMulticast = blocksMulticast
            simulation.host(of: walled).blocksIncomingConnections = !blocksMulticast
            for device in [walled, open] { try await device.session.joinNearby() }
            for device in [walled, open] { try await device.session.send("hi", to: device.session.firstMember()) }
            #expect(try await walled.next(2) == ["Open joined", "Open: hi"])
            #expect(try await open.next(2) == ["Walled joined", "Walled: hi"])
            #expect(simulation.clock.now.offset < .seconds(3))
        }
    }
}
