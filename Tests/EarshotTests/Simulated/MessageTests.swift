import Earshot
import EarshotFoundation
import EarshotTesting
import Testing

private struct Move: Message, Equatable {
    static let kind = "move"
    var square: Int
}

private struct OtherMove: Message {
    static let kind = "move"
    var square: String
}

@Suite struct MessageTests {
    private static let block = [UInt8](repeating: 1, count: 100_000)

    @Test func twoProgramsWithNoRolesMeetAndPlay() async throws {
        @Sendable func play(_ name: String, square: Int) async throws -> String? {
            try await withNode(service: "Tic-Tac-Toe", name: name) { node in
                try await node.withSession(admitting: .anyone) { session in
                    try await session.joinNearby()
                    try await session.send(Move(square: square), to: session.firstMember())
                    for try await (move, sender) in session.messages(of: Move.self) {
                        return "\(sender.name) \(move.square)"
                    }
                    return nil
                }
            }
        }
        try await withSimulation { _ in
            async let first = play("Kitchen", square: 4)
            async let second = play("Garden", square: 0)
            let heard = try await [first, second]
            #expect(heard == ["Garden 0", "Kitchen 4"])
        }
    }

    @Test func eachFormArrivesAsItWasSentAndInOrder() async throws {
        try await withSimulation { simulation in
            simulation.packetLoss = 0.2
            let (sender, receiver) = try await linkedPair()
            let sizes = [0, 1, 65_278, 65_279, 65_535, 131_071, (1 << 20) - 64, (1 << 20) - 63, 3 << 20, 5]
            let contents = sizes.map { size in
                Array(repeatElement([UInt8](0...250), count: size / 251 + 1).joined().prefix(size))
            }
            let sending = simulation.task {
                try await sender.session.send("héllo")
                try await sender.session.send(Data([1, 2]))
                try await sender.session.send(Move(square: 4))
                for bytes in contents { try await sender.session.send(bytes, timeout: .seconds(600)) }
            }
            var messages: [ReceivedMessage] = []
            for try await case .message(let message) in receiver.session.events {
                messages.append(message)
                if messages.count == 3 + sizes.count { break }
            }
            try await sending.value
            #expect(messages.prefix(3).map(\.text) == ["héllo", nil, nil] && messages[1].bytes == [1, 2])
            #expect(try messages.prefix(3).map { try $0.decode(as: Move.self) } == [nil, nil, Move(square: 4)])
            let areEqual = messages.dropFirst(3).map(\.bytes) == contents
            #expect(areEqual)
        }
    }

    @Test func aMessageOverTheLimitOrOneThatDoesNotDecodeFailsOnlyItsSender() async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            await expectError(.tooLarge) {
                try await sender.session.send([UInt8](repeating: 0, count: Session.largestMessage + 1))
            }
            try await sender.session.send(OtherMove(square: "e4"))
            let honest = try await Device("Honest", .init(topology: .star))
            try await honest.invite(receiver)
            try await honest.session.send(Move(square: 1))
            #expect(try await receiver.session.messages(of: Move.self).first { _ in true }?.sender == honest.peer)
            #expect(
                try await sender.next(1) == [
                    #"B protocolViolation (its "move" message does not decode), 1 unconfirmed"#
                ])
        }
    }

    @Test func aSendNamesExactlyThoseItMissed() async throws {
        try await withSimulation { _ in
            let (sender, member) = try await linkedPair()
            let stranger = try await Device("Stranger")
            let error = await expectError(.notMember) {
                try await sender.session.send("hi", to: [stranger.peer, member.peer, member.peer])
            }
            #expect(error?.peers == [stranger.peer])
            try await sender.session.leave()
            #expect(try await member.next(2) == ["A: hi", "A left"])
            await expectError(.noMembers) { try await stranger.session.send("anyone?") }
        }
    }

    @Test func aMemberThatStopsReadingHoldsUpNobodyElse() async throws {
        try await withSimulation { simulation in
            let (sender, stalled) = try await linkedPair(.init(topology: .star))
            let reader = try await Device("Reader")
            try await sender.invite(reader)
            let reading = simulation.task { try await reader.next(41).count }
            var missed = 0
            for _ in 0..<40 {
                do { try await sender.session.send(Self.block, timeout: .seconds(2)) } catch let error as EarshotError {
                    #expect(error.code == .timedOut && error.peers == [stalled.peer])
                    missed += 1
                }
            }
            #expect(try await reading.value == 41)
            #expect(missed == 30, "one window of ten blocks was queued, and nothing more")
            #expect(try await stalled.history().count == 10)
        }
    }

    @Test func twoMembersThatFloodEachOtherGetErrorsAndNoDeadlock() async throws {
        try await withSimulation { simulation in
            let (first, second) = try await linkedPair()
            let floods = [first, second].map { device in
                simulation.task { for _ in 0..<100 { try await device.session.send(Self.block) } }
            }
            for flood in floods { await expectError(.timedOut) { try await flood.value } }
            #expect(first.session.state(of: second.peer) == .connected)
        }
    }

    @Test func aLargeMessageThatTimesOutLeavesNothingBehind() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let large = [UInt8](repeating: 0, count: 40 << 20)
            try await sender.session.send(large)
            await expectError(.timedOut) { try await sender.session.send(large, timeout: .seconds(3)) }
            try await sender.session.send("after")
            #expect(try await receiver.next(2) == ["A: \(large.count) bytes", "A: after"])
            try await sender.session.send(large)
            #expect(try await receiver.next(1) == ["A: \(large.count) bytes"])
        }
    }

    @Test func confirmedMeansThatTheOtherAppTookIt() async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            try await sender.session.send("one")
            await expectError(.unconfirmed) { try await sender.session.waitUntilConfirmed(timeout: .seconds(60)) }
            _ = try await receiver.next(1)
            try await sender.session.waitUntilConfirmed()
        }
    }

    @Test func aLossIsReportedEvenToAWaitThatBeginsAfterIt() async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            try await sender.session.send("unread")
            try await receiver.session.leave(reason: "dinner")
            #expect(try await sender.next(1) == ["B left (dinner), 1 unconfirmed"])
            await expectError(.unconfirmed) { try await sender.session.waitUntilConfirmed() }
            try await sender.session.waitUntilConfirmed()
        }
    }

    @Test func leavingThrowsIfWhatWasSentDidNotArrive() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            simulation.host(of: receiver).isCutOff = true
            try await sender.session.send("lost")
            let error = await expectError(.unconfirmed) { try await sender.session.leave() }
            #expect(error?.peers == [receiver.peer])
            await expectError(.closed) { try await sender.session.send("late") }
        }
    }

    @Test func aSessionThatIsReleasedBeforeItsNodeEndsStillDrains() async throws {
        try await withSimulation { _ in
            let receiver = try await Device("B")
            try await withNode(service: "test", name: "A") { node in
                let session = try node.openSession(admitting: .invited)
                try await session.invite(receiver.node.link)
                try await session.send("last words")
            }
            #expect(try await receiver.next(3) == ["A joined", "A: last words", "A left"])
        }
    }

    @Test func aSecondLoopOverTheEventsIsAnError() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let first = simulation.task { try await receiver.next(1) }
            try await simulation.pass(.seconds(1))
            await expectError(.invalidArgument) { _ = try await receiver.next(1) }
            first.cancel()
            await #expect(throws: CancellationError.self) { try await first.value }
            try await sender.session.send("kept")
            #expect(try await receiver.next(1) == ["A: kept"])
        }
    }
}
