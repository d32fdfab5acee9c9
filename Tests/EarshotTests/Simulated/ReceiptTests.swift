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
            let receipts = try (0..<2000).map { try sender.session.sendWithReceipt("\($0)\(padding)") }
            await expectError(.timedOut) { try await receipts[1999].waitUntilConfirmed() }
            #expect(try await receiver.next(1500) == (0..<1500).map { "A: \($0)\(padding)" })
            try await receipts[1499].waitUntilConfirmed()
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
