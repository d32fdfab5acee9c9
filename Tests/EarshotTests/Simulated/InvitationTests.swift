import Earshot
import EarshotTesting
import Testing

@Suite struct InvitationTests {
    @Test func anInvitationCarriesItsContextAndMayBeAnsweredMinutesLater() async throws {
        try await withSimulation { simulation in
            let (host, guest) = (try await Device("Host"), try await Device("Guest", admitting: .asking))
            async let joined = host.session.invite(guest.node.link, context: [1, 2, 3], timeout: .seconds(600))
            let invitation = try #require(await guest.node.pendingInvitations.first { !$0.isEmpty }?.first)
            #expect(invitation.peer == host.peer && invitation.context == [1, 2, 3] && invitation.origin == .peer)
            #expect(host.session.state(of: guest.peer) == .connecting)
            try await simulation.pass(.seconds(300))
            #expect(invitation.timeLeft < .seconds(301) && invitation.timeLeft > .seconds(299))
            try await invitation.accept()
            #expect(try await joined == guest.peer)
            #expect(host.session.state(of: guest.peer) == .connected && guest.node.pendingInvitations.current.isEmpty)
        }
    }

    @Test func decliningIgnoringAFirewallAndAnotherKeyAreFourErrors() async throws {
        try await withSimulation { simulation in
            let host = try await Device("Host")
            let declining = try await Device("No", admitting: .asking { _ in false })
            let ignoring = try await Device("Away", admitting: .asking)
            let walled = try await Device("Walled")
            simulation.host(of: walled).blocksIncomingConnections = true
            let hosts = ignoring.node.link.description.split(separator: "/").last!
            let misdirected = try #require(PeerLink("earshot://\(declining.peer.id):\(ignoring.node.port)/\(hosts)"))
            let cases: [(PeerLink, EarshotError.Code)] = [
                (declining.node.link, .declined), (ignoring.node.link, .timedOut), (walled.node.link, .unreachable),
                (misdirected, .wrongIdentity),
            ]
            for (link, code) in cases {
                let start = simulation.clock.now
                await expectError(code) { try await host.session.invite(link, timeout: .seconds(5)) }
                #expect(start.duration(to: simulation.clock.now) <= .seconds(5))
            }
            #expect(host.session.states.current.isEmpty && ignoring.node.pendingInvitations.current.isEmpty)
        }
    }

    @Test func aReasonForDecliningArrivesEscaped() async throws {
        try await withSimulation { _ in
            let guest = try await Device(
                "Guest",
                admitting: .asking { invitation in
                    invitation.decline(reason: "busy\u{1B}[2J")
                    return true
                })
            let error = await expectError(.declined) { try await Device("Host").invite(guest) }
            #expect(error?.message.hasSuffix("declined: busy\\u{1B}[2J.") == true)
        }
    }

    @Test func cancellingWithdrawsTheInvitationAndItsPrompt() async throws {
        try await withSimulation { simulation in
            let prompts = Tally<String>()
            let guest = try await Device(
                "Guest",
                admitting: .asking { _ in
                    await prompts.add((try? await simulation.pass(.seconds(100))) == nil ? "cancelled" : "answered")
                    return true
                })
            let inviting = simulation.task { try await Device("Host").invite(guest) }
            let invitation = try #require(await guest.node.pendingInvitations.first { !$0.isEmpty }?.first)
            inviting.cancel()
            await #expect(throws: CancellationError.self) { try await inviting.value }
            try await simulation.pass(.seconds(1))
            #expect(await prompts.elements == ["cancelled"] && guest.memberNames.isEmpty)
            await expectError(.disconnected) { try await invitation.accept() }
        }
    }

    @Test func theAppCanPickTheSessionAfterSeeingTheInvitation() async throws {
        try await withSimulation { _ in
            let (host, guest) = (try await Device("Host"), try await Device("Guest", admitting: .invited))
            await expectError(.notListening) { try await host.invite(guest) }
            let invitations = try guest.node.invitations()
            async let joined = host.invite(guest)
            let invitation = try #require(await invitations.first { _ in true })
            await expectError(.invalidArgument) { try await invitation.accept() }
            let forFiles = try guest.node.openSession(admitting: .invited, options: .init(purpose: "files"))
            await expectError(.invalidArgument) { try await invitation.accept(into: forFiles) }
            let chosen = try guest.node.openSession(admitting: .invited)
            try await invitation.accept(into: chosen)
            #expect(
                try await joined == guest.peer && chosen.members.current == [host.peer] && guest.memberNames.isEmpty)
        }
    }

    @Test func consentToOnePurposeCoversNoOther() async throws {
        try await withSimulation { _ in
            let chat = try await Device("Chat", .init(purpose: "chat"))
            await expectError(.notListening) { try await Device("Files", .init(purpose: "files")).invite(chat) }
            await expectError(.notListening) {
                try await Device("Other", .init(service: "other", purpose: "chat")).invite(chat)
            }
        }
    }

    @Test(arguments: [true, false])
    func aLastCheckOnEitherSideKeepsAPeerOut(checkerInvites: Bool) async throws {
        try await withSimulation { _ in
            let checker = try await Device("Checker", .init(lastCheck: { $0.name == "Good" }))
            let (good, bad) = (try await Device("Good", .init(topology: .star)), try await Device("Bad"))
            await expectError(.declined) { _ = try await checkerInvites ? checker.invite(bad) : bad.invite(checker) }
            _ = try await checkerInvites ? checker.invite(good) : good.invite(checker)
            await checker.waitForMembers(1)
            #expect(try await bad.history().isEmpty)
            #expect(try await checker.history() == ["Good joined"])
        }
    }

    @Test func invitingAMemberOrOneselfMakesNoSecondLink() async throws {
        try await withSimulation { _ in
            let (first, second) = try await linkedPair()
            #expect(try await first.invite(second) == second.peer)
            #expect(try await second.invite(first) == first.peer)
            await expectError(.invalidArgument) { try await first.invite(first) }
            await expectError(.tooLarge) {
                try await first.session.invite(second.node.link, context: Array(repeating: 0, count: 60_001))
            }
            #expect(try await first.history().isEmpty)
        }
    }

    @Test func twoSessionsCanBeLinkedWithTheSamePeer() async throws {
        try await withSimulation { _ in
            let (first, second) = try await linkedPair()
            let options = Session.Options(purpose: "side")
            let sides = try [first, second].map { try $0.node.openSession(admitting: .anyone, options: options) }
            try await sides[0].invite(second.node.link)
            try await sides[0].send("aside")
            try await sides[0].leave()
            try await first.session.send("main")
            #expect(try await second.next(1) == ["A: main"])
            #expect(
                try await sides[1].events.prefix(3).reduce(into: []) { $0.append($1.summary) } == [
                    "A joined", "A: aside", "A left",
                ])
        }
    }
}
