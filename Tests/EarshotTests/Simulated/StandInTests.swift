import Earshot
import EarshotFoundation
import EarshotTesting
import Testing

extension Device {
    fileprivate func admit(_ name: String, isReturning: Bool = false) async throws -> StandIn {
        let guest = try await StandIn(named: name, identifiedBy: Array(name.utf8), for: session)
        try await guest.join(isReturning: isReturning)
        return guest
    }
}

extension Session {
    fileprivate var names: [String] { members.current.map(\.name).sorted() }

    fileprivate func waitFor(_ count: Int) async { for await all in members where all.count == count { return } }

    fileprivate func nextMessage() async throws -> ReceivedMessage? {
        for try await case .message(let message) in events { return message }
        return nil
    }
}

@Suite struct StandInTests {
    @Test(arguments: 0..<4 as Range<UInt64>) func theGuestsOfTwoHostsAndADeviceFormOneMesh(seed: UInt64) async throws {
        try await withSimulation(seed: seed) { simulation in
            let (a, b, c) = (try await Device("A"), try await Device("B"), try await Device("C"))
            let early = try await a.admit("a1")
            try await a.invite(b)
            try await a.invite(c)
            let guests = [early, try await a.admit("a2"), try await b.admit("b1")]
            let start = simulation.clock.now
            let sessions = [a, b, c].map(\.session) + guests.map(\.session)
            for session in sessions { await session.waitFor(5) }
            #expect(start.duration(to: simulation.clock.now) < .seconds(1))
            try await early.session.send("hello")
            for session in sessions where session !== early.session {
                let sender = try await session.nextMessage()?.sender
                #expect(sender == early.peer && sender?.host == a.peer.id && sender?.name == "a1")
            }
            #expect(a.peer.host == nil && a.session.path(to: early.peer) == .process)
            #expect(c.session.relays.current[guests[2].peer] == b.peer)
            #expect(try JSONDecoder().decode(Peer.self, from: JSONEncoder().encode(early.peer)).host == a.peer.id)
        }
    }

    @Test func anIdentityGivesOneIDAtOneHostAndAnotherAtTheNext() async throws {
        try await withSimulation { _ in
            let (a, b) = (try await Device("A"), try await Device("B"))
            let first = try await a.admit("phone")
            await first.session.node.shutdown()
            let (again, elsewhere) = (try await a.admit("phone"), try await b.admit("phone"))
            #expect(again.peer.id == first.peer.id && again.peer != first.peer && elsewhere.peer.id != first.peer.id)
            #expect(StandIn.id(for: Array("phone".utf8), at: a.node) == first.peer.id)
        }
    }

    @Test(arguments: [true, false]) func oneAnswerCoversAllGuestsOfAMember(isYes: Bool) async throws {
        try await withSimulation { simulation in
            let origins = Tally<Invitation.Origin>()
            let asking = Admission.asking { invitation in
                await origins.add(invitation.origin)
                return isYes
            }
            let (a, b) = (try await Device("A"), try await Device("B", admitting: asking))
            var guests = [try await a.admit("one"), try await a.admit("two")]
            try await b.invite(a)
            try await simulation.pass(.seconds(10))
            guests.append(try await a.admit("three"))
            try await simulation.pass(.seconds(10))
            #expect(await origins.elements == [.guests(of: a.peer)])
            #expect(b.memberNames == (isYes ? ["A", "one", "three", "two"] : ["A"]))
            #expect(guests[2].session.names.contains("B") == isYes)
        }
    }

    @Test func theHostIsAskedAboutEachOfItsOwnGuests() async throws {
        try await withSimulation { _ in
            let a = try await Device("A", admitting: .asking { $0.origin == .guest(isReturning: true) })
            await expectError(.declined) { _ = try await a.admit("new") }
            let known = try await a.admit("known", isReturning: true)
            #expect(a.session.members.current == [known.peer])
        }
    }

    @Test(arguments: 0..<3) func aClosedSessionLetsInNoGuestUnlessItsAppSaysHow(kind: Int) async throws {
        try await withSimulation { simulation in
            let closed = [Admission.paired, .groupKey(GroupKey()), .invited][kind]
            let host = try await Device("host", admitting: closed.admittingGuests)
            let shut = try await Device("shut", admitting: closed)
            let open = try await Device("open", admitting: closed.askingAboutGuests { _ in true })
            await expectError(.declined) { _ = try await shut.admit("phone") }
            for other in [shut, open] {
                for (one, two) in [(host, other), (other, host)] {
                    try await one.node.trust(PairedDevice(id: two.peer.id, name: "other"))
                }
                async let mutual = other.invite(host)
                _ = try await (host.invite(other), mutual)
            }
            let guest = try await host.admit("phone")
            try await simulation.pass(.seconds(10))
            #expect(guest.session.names == ["host", "open"] && !shut.memberNames.contains("phone"))
        }
    }

    @Test func theGuestsOfAStarSeeOnlyItsHost() async throws {
        try await withSimulation { simulation in
            let (a, b) = (try await Device("A", .init(topology: .star)), try await Device("B"))
            try await a.invite(b)
            let guests = [try await a.admit("one"), try await a.admit("two")]
            try await simulation.pass(.seconds(10))
            #expect(guests.map(\.session.names) == [["A"], ["A"]] && b.memberNames == ["A"])
        }
    }

    @Test func aGuestThatIsAwayIsInterruptedForAllAndMissesNothing() async throws {
        try await withSimulation { simulation in
            let (a, b) = (try await Device("A"), try await Device("B"))
            try await a.invite(b)
            let (guest, other) = (try await a.admit("phone"), try await a.admit("other"))
            await guest.session.waitFor(3)
            await guest.session.node.suspend()
            try await simulation.pass(.seconds(60))
            for session in [a.session, b.session, other.session] {
                #expect(session.state(of: guest.peer) == .interrupted)
                try await session.send(session.node.peer.name, to: guest.peer)
            }
            try await guest.session.node.resume()
            var texts: Set<String?> = []
            for _ in 0..<3 { texts.insert(try await guest.session.nextMessage()?.text) }
            #expect(texts == ["A", "B", "other"])
        }
    }

    @Test(arguments: [true, false]) func aGuestThatTheHostDropsIsGoneForAll(isRemoved: Bool) async throws {
        try await withSimulation { simulation in
            let (a, b) = (try await Device("A", .init(gracePeriod: .seconds(20))), try await Device("B"))
            try await a.invite(b)
            let guest = try await a.admit("phone")
            await b.waitForMembers(2)
            await guest.session.node.suspend()
            if isRemoved { try await a.session.remove(guest.peer) }
            #expect(try await guest.waitUntilLeft().cause == (isRemoved ? .removed : .lost))
            try await simulation.pass(.seconds(1))
            #expect(b.memberNames == ["A"])
        }
    }

    @Test(arguments: [true, false]) func guestsGoWithTheirHost(isHostRemoved: Bool) async throws {
        try await withSimulation { simulation in
            let (a, b) = (try await Device("A"), try await Device("B"))
            try await a.invite(b)
            let guest = try await a.admit("phone")
            await b.waitForMembers(2)
            if isHostRemoved { try await b.session.remove(a.peer) } else { await a.node.shutdown() }
            try await simulation.pass(.seconds(2))
            #expect(b.memberNames == [] && guest.session.names == (isHostRemoved ? ["A"] : []))
        }
    }

    @Test(arguments: [true, false]) func aGuestThatTakesNothingHoldsUpNoBroadcast(isAway: Bool) async throws {
        try await withSimulation { simulation in
            let a = try await Device("A")
            let (stalled, reader) = (try await a.admit("stalled"), try await a.admit("reader"))
            if isAway { await stalled.session.node.suspend() }
            let reading = simulation.task {
                for _ in 0..<120 { _ = try await reader.session.nextMessage() }
            }
            let start = simulation.clock.now
            for _ in 0..<120 { try await a.session.send([UInt8](repeating: 0, count: 100_000)) }
            try await reading.value
            #expect(start.duration(to: simulation.clock.now) <= .seconds(isAway ? 0 : 3))
            #expect(try await stalled.waitUntilLeft().unconfirmedCount > 0)
        }
    }

    @Test func aForwardedMessageIsConfirmedOnlyByItsAnswer() async throws {
        try await withSimulation { simulation in
            let (a, b) = try await linkedPair()
            let receipts = try ["kept", "refused", "dropped"].map { try a.session.sendWithReceipt($0) }
            var pending: [PendingEvent] = []
            try? await b.session.forwardEvents { event in
                pending.append(event)
                if pending.count == 3 { throw CancellationError() }
            }
            try await simulation.pass(.seconds(1))
            #expect(a.session.statistics(of: b.peer)?.messagesUnconfirmed == 3)
            pending[0].confirm()
            pending[1].refuse(reason: "not today")
            pending = []
            try await receipts[0].waitUntilConfirmed()
            let refusal = await expectError(.unconfirmed) { try await receipts[1].waitUntilConfirmed() }
            #expect(refusal?.message.contains("not today") == true)
            await expectError(.unconfirmed) { try await receipts[2].waitUntilConfirmed() }
        }
    }
}
