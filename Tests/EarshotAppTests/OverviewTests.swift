import Earshot
import Testing

@testable import EarshotApp

struct OverviewTests {
    @Test func aDeviceIsOnBluetoothOnlyIfNothingElseReachesIt() {
        #expect(Messenger.best(of: [.bluetooth])?.rawValue == "bluetooth")
        #expect(Messenger.best(of: [.bluetooth, .network])?.rawValue == "network")
        #expect(Messenger.best(of: []) == nil)
    }
}
