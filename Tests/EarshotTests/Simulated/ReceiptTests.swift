import Earshot
import EarshotTesting
import Testing

@Suite struct ReceiptTests {
    @Test func eachReceiptTellsOfItsOwnMessage() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let receipts = try ["taken", "never taken"].map {
                try sender.session.sendWithReceipt($0, to: receiver.peer)
            }
            #expect(try await receiver.next(1) == ["A: taken"])
            try await receipts[0].waitUntilConfirmed()
            simulation.host(of: receiver).killNodes()
            let error = await expectError(.unconfirmed) { try await receipts[1].waitUntilConfirmed() }
            #expect(error?.peers == [receiver.peer])
            try await receipts[0].waitUntilConfirmed()
        }
    }

    @Test func beyondTheWindowOrderIsKeptAndTheQueueIsBounded() async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            let padding = String(repeating: " ", count: 2000)
            var receipts: [Receipt] = []
            let error = await expectError(.busy) {
                for number in 0..<2000 { receipts.append(try sender.session.sendWithReceipt("\(number)\(padding)")) }
            }
            #expect(error?.peers == [receiver.peer] && receipts.count >= 1500)
            #expect(try await receiver.next(receipts.count) == receipts.indices.map { "A: \($0)\(padding)" })
            try await receipts.last?.waitUntilConfirmed()
        }
    }

    /// The second has to wait for room: behind the first, or for a grant.
    private static let sizes = [[700_000, 700_000], [1, 2_000_000]]

    private func send(_ sizes: [Int], from sender: Device) throws {
        for size in sizes { try sender.session.sendWithReceipt([UInt8](repeating: 0, count: size)) }
    }

    @Test(arguments: sizes) func theSessionWaitsForMessagesThatHaveNoRoomYet(sizes: [Int]) async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            try send(sizes, from: sender)
            async let first = receiver.next(1)
            await expectError(.unconfirmed) { try await sender.session.waitUntilConfirmed(timeout: .seconds(5)) }
            _ = try await (first, receiver.next(1))
            try await sender.session.waitUntilConfirmed()
        }
    }

    @Test(arguments: sizes) func leavingSendsMessagesThatHadNoRoomYet(sizes: [Int]) async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            try send(sizes, from: sender)
            async let events = receiver.next(3)
            try await sender.session.leave()
            let received = try await events
            #expect(received == sizes.map { "A: \($0) bytes" } + ["A left"])
        }
    }

    @Test func messagesThatNeverHadRoomCountAsUnconfirmed() async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            try send([700_000, 700_000, 1], from: sender)
            await expectError(.unconfirmed) { try await sender.session.leave() }
            #expect(try await sender.next(1) == ["B left here, 3 unconfirmed"])
            withExtendedLifetime(receiver) {}
        }
    }

    @Test func aLossIsReportedOnceWhateverBecameOfItsReceiptOrOfACancelledWait() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let slow = try await Device("C")
            try await sender.invite(slow)
            try sender.session.sendWithReceipt("never taken")
            simulation.host(of: receiver).killNodes()
            await sender.waitForMembers(1)
            let cancelled = simulation.task { try await sender.session.waitUntilConfirmed() }
            try await simulation.pass(.seconds(1))
            cancelled.cancel()
            _ = await cancelled.result
            _ = try await slow.next(2)
            let error = await expectError(.unconfirmed) { try await sender.session.waitUntilConfirmed() }
            #expect(error?.peers == [receiver.peer])
            try await sender.session.waitUntilConfirmed()
            await expectError(.unconfirmed) { try await sender.session.waitUntilConfirmed(by: [receiver.peer]) }
        }
    }

    @Test func aMessageThatCanReachNobodyIsRefusedAtOnce() async throws {
        try await withSimulation { _ in
            let (sender, receiver) = try await linkedPair()
            sender.session.disconnect(receiver.peer)
            await expectError(.notMember) { try sender.session.sendWithReceipt("late", to: receiver.peer) }
            try await sender.session.leave()
            await expectError(.closed) { try sender.session.sendWithReceipt("later") }
        }
    }

    @Test func aMemberThatIsDisconnectedCanComeBack() async throws {
        try await withSimulation { _ in
            let (host, guest) = try await linkedPair()
            host.session.disconnect(guest.peer)
            #expect(try await guest.next(1) == ["A left"])
            try await guest.invite(host)
            #expect(try await host.session.firstMember() == guest.peer)
        }
    }
}
