import Earshot
import Testing

@testable import EarshotApp

struct OverviewTests {
    @Test func aDeviceIsOnBluetoothOnlyIfNothingElseReachesIt() {
        #expect(ConversationList.best(of: [.bluetooth])?.rawValue == "bluetooth")
        #expect(ConversationList.best(of: [.bluetooth, .network])?.rawValue == "network")
        #expect(ConversationList.best(of: []) == nil)
    }
}
