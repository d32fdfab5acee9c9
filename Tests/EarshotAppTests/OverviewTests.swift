import Earshot
import Testing

@testable import EarshotApp

struct OverviewTests {
    @Test func aDeviceIsOnBluetoothOnlyIfNothingElseReachesIt() {
        #expect(ConversationList.best(of: [.bluetooth])?.rawValue == "bluetooth")
        #expect(ConversationList.best(of: [.bluetooth, .network])?.rawValue == "network")
        #expect(ConversationList.best(of: []) == nil)
    }

    @Test(arguments: [true, false]) func overviewsAreMadeOnlyForAFaceThatWantsThem(isWanted: Bool)
        async throws
    {
        try await simulating { _ in
            let node = try await Node.start(service: "earshot-test", name: "A", options: .init(home: .ephemeral))
            let updates = Updates(clock: node.clock)
            updates.observe(wantsOverviews: isWanted) { _ in }
            var made = 0
            updates.makeOverview = {
                made += 1
                return nil
            }
            for _ in 0..<3 { updates.changed() }
            try await node.clock.sleep(for: .seconds(1))
            #expect(made == (isWanted ? 1 : 0))
            await node.shutdown()
        }
    }
}
