import Earshot
import EarshotTesting
import Testing

/// Whatever a sender's code leaves unread, a lost message comes back to it as an error.
@Suite struct LossTests {
    @Test func aSessionReadOnlyByKindThrowsForWhatADepartedMemberNeverGot() async throws {
        try await withSimulation { simulation in
            let (doomed, healthy) = (try await Device("Doomed", .init(topology: .star)), try await Device("Healthy"))
            let node = try await Node.start(service: "test", name: "A")
            let error = await expectError(.unconfirmed) {
                try await node.withSession(admitting: .anyone) { session in
                    for device in [doomed, healthy] { try await session.invite(device.node.link) }
                    simulation.host(of: doomed).killNodes()
                    for points in 0..<3 { try await session.send(Score(points: points), to: doomed.peer) }
                    await healthy.wait(until: doomed, is: .notConnected)
                    for await members in session.members where members.count == 1 { break }
                    try await healthy.session.send(Score(points: 9))
                    _ = try await session.messages(of: Score.self).first { _ in true }
                }
            }
            #expect(error?.peers == [doomed.peer] && error?.message.contains("3 messages") == true)
        }
    }

    @Test func lossesOverSeveralLinksWithOnePeerAddUp() async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            for _ in 0..<2 {
                try await sender.session.send("unread")
                receiver.session.disconnect(sender.peer)
                await sender.waitForMembers(0)
                try await sender.invite(receiver)
            }
            let error = await expectError(.unconfirmed) { try await sender.session.leave() }
            #expect(error?.message.contains("2 messages") == true)
        }
    }

    @Test func aMemberWhoseGoodbyeCrossesOursIsReported() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let leaving = simulation.task { try await receiver.session.leave() }
            try await simulation.pass(.microseconds(1))
            try await sender.session.send("too late")
            await expectError(.unconfirmed) { try await sender.session.leave() }
            try await leaving.value
        }
    }

    @Test func whatADisconnectedMemberNeverGotIsThrownByLeaving() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            simulation.host(of: receiver).isCutOff = true
            try await sender.session.send("lost")
            sender.session.disconnect(receiver.peer)
            await expectError(.unconfirmed) { try await sender.session.leave() }
        }
    }

    @Test func cancellingWithMessagesQueuedThrowsTheLoss() async throws {
        try await withSimulation { simulation in
            let receiver = try await Device("B")
            let sending = simulation.task {
                try await withNode(service: "test", name: "A") { node in
                    try await node.withSession(admitting: .invited) { session in
                        try await session.invite(receiver.node.link)
                        simulation.host(of: receiver).isCutOff = true
                        try await session.send("queued")
                        try await simulation.pass(.seconds(60))
                    }
                }
            }
            try await simulation.pass(.seconds(1))
            sending.cancel()
            let error = await expectError(.unconfirmed) { try await sending.value }
            #expect(error?.cause is CancellationError)
        }
    }

    @Test func cancellingWithNothingLostIsJustACancellation() async throws {
        try await withSimulation { simulation in
            let receiver = try await Device("B")
            let sending = simulation.task {
                try await Node.start(service: "test", name: "A").withSession(admitting: .invited) { session in
                    try await session.invite(receiver.node.link)
                    try await session.send("arrives")
                    try await simulation.pass(.seconds(60))
                }
            }
            try await simulation.pass(.seconds(1))
            sending.cancel()
            await #expect(throws: CancellationError.self) { try await sending.value }
        }
    }

    @Test(arguments: [true, false]) func aNodeThrowsForASessionThatWasNeverLeft(isKept: Bool) async throws {
        try await withSimulation { simulation in
            let receiver = try await Device("B")
            await expectError(.unconfirmed) {
                _ = try await withNode(service: "test", name: "A") { node -> Session? in
                    let session = try node.openSession(admitting: .invited)
                    try await session.invite(receiver.node.link)
                    simulation.host(of: receiver).isCutOff = true
                    try await session.send("lost")
                    return isKept ? session : nil
                }
            }
        }
    }

    @Test func aLossBehindAnotherMembersLossIsLogged() async throws {
        try await withSimulation { simulation in
            let (first, second) = (try await Device("First", .init(topology: .star)), try await Device("Second"))
            let log = Logbook()
            let error = await expectError(.unconfirmed) {
                try await Node.start(service: "test", name: "A", options: log.options()).withSession(
                    admitting: .invited
                ) { session in
                    for device in [first, second] { try await session.invite(device.node.link) }
                    for device in [first, second] { simulation.host(of: device).killNodes() }
                    try await session.send("lost twice")
                    try await session.waitUntilConfirmed(by: [first.peer])
                }
            }
            #expect(error?.peers == [first.peer])
            #expect(log.messages.contains { $0.contains("Second") })
        }
    }

    @Test func manyOrderlyPartingsAreNoLoss() async throws {
        try await withSimulation { _ in
            let (host, visitor) = try await linkedPair()
            for _ in 0..<1030 {
                try await host.session.send("arrives, and is taken later")
                host.session.disconnect(visitor.peer)
                _ = try await (host.next(1), visitor.waitForMembers(0))
                try await host.invite(visitor)
                _ = try await (host.next(1), visitor.next(3))
            }
            try await host.session.leave()
        }
    }

    @Test func aLossThatWasThrownOnceIsNotThrownAgainButTheOthersAre() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let receipts = try (0..<3).map { try sender.session.sendWithReceipt("\($0)") }
            simulation.host(of: receiver).killNodes()
            for _ in 0..<2 { await expectError(.unconfirmed) { try await receipts[1].waitUntilConfirmed() } }
            let error = await expectError(.unconfirmed) { try await sender.session.leave() }
            #expect(error?.message.contains("2 messages") == true)
        }
    }
}
