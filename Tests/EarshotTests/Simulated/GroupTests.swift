import Earshot
import EarshotTesting
import Testing

@Suite struct GroupTests {
    @Test(arguments: 1...8 as ClosedRange<UInt64>)
    func guestsConnectByThemselvesEvenIfTheFounderLeavesAtOnce(seed: UInt64) async throws {
        try await withSimulation(seed: seed) { _ in
            let founder = try await Device("A")
            let onlyTheFounder = Admission.asking { $0.peer.name == "A" }.trustingIntroductions
            let (second, third) = (
                try await Device("B", admitting: onlyTheFounder), try await Device("C", admitting: onlyTheFounder)
            )
            try await founder.invite(second)
            try await founder.invite(third)
            await founder.node.shutdown()
            await second.wait(until: third, is: .connected)
            #expect(second.memberNames == ["C"])
        }
    }

    @Test func oneInvitationMergesTwoGroups() async throws {
        try await withSimulation { _ in
            let (first, second) = try await linkedPair()
            let (third, fourth) = try await linkedPair()
            try await second.invite(third)
            for device in [first, second, third, fourth] { await device.waitForMembers(3) }
            #expect(Set(first.session.members.current) == [second.peer, third.peer, fourth.peer])
        }
    }

    @Test func inAStarOnlyTheHostSeesEveryone() async throws {
        try await withSimulation { simulation in
            let (host, first, second) = (
                try await Device("Host", .init(topology: .star)), try await Device("A"), try await Device("B")
            )
            try await host.invite(first)
            try await second.invite(host)
            try await simulation.pass(.seconds(60))
            #expect(host.memberNames == ["A", "B"] && first.memberNames == ["Host"] && second.memberNames == ["Host"])
        }
    }

    @Test func aSessionAtItsLimitRefusesClearlyAndAPartialMergeIsReported() async throws {
        try await withSimulation { simulation in
            let (small, hub, late) = (
                try await Device("Small", .init(memberLimit: 1)), try await Device("Hub"), try await Device("Late")
            )
            try await small.invite(hub)
            await expectError(.sessionFull) { try await small.invite(late) }
            await expectError(.sessionFull) { try await late.invite(small) }
            try await hub.invite(late)
            try await simulation.pass(.seconds(300))
            #expect(try await late.history() == ["Hub joined", "Small sessionFull"])
            #expect(try await small.history() == ["Hub joined", "Late sessionFull"])
        }
    }

    @Test func aRemovedMemberIsToldWhyAndStaysOutUntilInvited() async throws {
        try await withSimulation { simulation in
            let (host, guest) = (try await Device("Host"), try await Device("Guest"))
            for device in [host, guest] { try await device.session.joinNearby() }
            await host.waitForMembers(1)
            try await host.session.remove(guest.peer, reason: "cheating")
            try await simulation.pass(.seconds(600))
            await expectError(.removed) { try await guest.invite(host) }
            try await host.invite(guest)
            #expect(try await guest.next(3) == ["Host joined", "Host removed (cheating)", "Host joined"])
            #expect(try await host.next(3) == ["Guest joined", "Guest removed here (cheating)", "Guest joined"])
        }
    }

    @Test func aPeerThatJoinsByItselfIsDeclinedOnceAndDoesNotAskAgain() async throws {
        try await withSimulation { simulation in
            let prompts = Tally<Peer>()
            let host = try await Device(
                "Host",
                admitting: .asking { invitation in
                    await prompts.add(invitation.peer)
                    return false
                })
            try host.node.advertise()
            let eager = try await Device("Eager")
            try await eager.session.joinNearby()
            try await simulation.pass(.seconds(900))
            #expect(await prompts.elements == [eager.peer])
            #expect(try await eager.history() == ["Host declined"])
        }
    }

    @Test func withNoRelayMembersThatCannotReachEachOtherAreReportedAndKeepTrying() async throws {
        try await withSimulation { simulation in
            let (hub, first) = try await linkedPair()
            let second = try await Device("C", usesRelays: false)
            simulation.partition([simulation.host(of: first)], from: [simulation.host(of: second)])
            try await hub.invite(second)
            await first.wait(until: second, is: .unreachable)
            try await simulation.pass(.seconds(600))
            simulation.endPartitions()
            #expect(try await first.next(2) == ["C unreachable", "C joined"])
        }
    }

    @Test(arguments: 1...4 as ClosedRange<UInt64>)
    func anAppThatOptsInIsAskedOnceAboutTheIntroduced(seed: UInt64) async throws {
        try await withSimulation(seed: seed) { simulation in
            let origins = Tally<Invitation.Origin>()
            let careful = try await Device(
                "Careful",
                admitting: .asking(includingIntroduced: true) { invitation in
                    await origins.add(invitation.origin)
                    return invitation.peer.name != "Unwanted"
                })
            let (hub, wanted, unwanted) = (
                try await Device("Hub"), try await Device("Wanted"), try await Device("Unwanted")
            )
            for guest in [careful, wanted, unwanted] { try await hub.invite(guest) }
            try await simulation.pass(.seconds(300))
            #expect(careful.memberNames == ["Hub", "Wanted"])
            #expect(await origins.elements == [.peer, .introduction(by: hub.peer), .introduction(by: hub.peer)])
        }
    }

    @Test func joinNearbyInvitesNobodyIntoASessionForTheInvitedOnly() async throws {
        try await withSimulation { simulation in
            let (closed, other) = (try await Device("Closed", admitting: .invited), try await Device("Other"))
            for device in [closed, other] { try await device.session.joinNearby() }
            try await simulation.pass(.seconds(60))
            #expect(try await closed.history().isEmpty)
        }
    }

    @Test func anIntroductionDoesNotUndoADecline() async throws {
        try await withSimulation { simulation in
            let host = try await Device("Host", admitting: .asking { $0.peer.name == "Friend" })
            let (friend, machine) = (try await Device("Friend"), simulation.makeHost())
            try await friend.invite(host)
            let pest = try await machine.run { try await Device("Pest", home: .standard) }
            await expectError(.declined) { try await pest.invite(host) }
            let restarted = try await machine.run { try await Device("Pest", home: .standard) }
            try await restarted.invite(friend)
            try await simulation.pass(.seconds(60))
            #expect(host.memberNames == ["Friend"])
        }
    }

    @Test func joinNearbyAsksBeforeItInvites() async throws {
        try await withSimulation { simulation in
            let (asker, other) = (try await Device("Asker", admitting: .asking), try await Device("Other"))
            try other.node.advertise()
            try await asker.session.joinNearby()
            let question = try #require(await asker.node.pendingInvitations.first { !$0.isEmpty }?.first)
            try await simulation.pass(.seconds(30))
            #expect(question.origin == .nearby && other.memberNames.isEmpty)
            try await question.accept()
            #expect(try await asker.session.firstMember() == other.peer)
        }
    }

    @Test func joinNearbyInvitesOnlyThoseWithTheRequiredInfoAndHidesWhenItEnds() async throws {
        try await withSimulation { simulation in
            let (joiner, red, blue) = (try await Device("Joiner"), try await Device("Red"), try await Device("Blue"))
            try red.node.advertise(info: ["team": "red"])
            try blue.node.advertise(info: ["team": "blue"])
            try await joiner.session.joinNearby(matching: ["team": "red"])
            try await simulation.pass(.seconds(30))
            #expect(joiner.memberNames == ["Red"] && joiner.node.isAdvertising())
            joiner.session.stopJoiningNearby()
            #expect(joiner.memberNames == ["Red"] && !joiner.node.isAdvertising())
        }
    }
}
