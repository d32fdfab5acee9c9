import FoundationEssentials
import Testing

@testable import EarshotBluetooth

@Suite struct WiFiTests {
    let network = WiFiNetwork.random()

    @Test func aNetworkIsNewEachTimeAndHasTheStandardQRText() {
        #expect(network.isOurs)
        #expect(network.key != WiFiNetwork.random().key)
        #expect(network.qrCodeText == "WIFI:T:WPA;S:\(network.name);P:\(network.key);;")
    }

    @Test func noDescriptionHasTheKey() {
        let request = MoveRequest(step: .join(network: network))
        var dumped = ""
        dump(request, to: &dumped)
        for text in ["\(network)", String(reflecting: network), "\(request)", dumped] {
            #expect(text.contains(network.name) && !text.contains(network.key))
        }
    }

    @Test func aPeerCannotNameJustAnyNetwork() {
        #expect(!WiFiNetwork(name: "Office", key: network.key).isOurs)
        #expect(!WiFiNetwork(name: "Earshot-a;b\n\0c", key: network.key).isOurs)
        #expect(!WiFiNetwork(name: network.name, key: "password").isOurs)
    }

    @Test func theStepsKeepTheirWireForm() throws {
        let encoder = JSONEncoder()
        encoder.outputFormatting = .sortedKeys
        let text = { String(decoding: try encoder.encode(MoveRequest(step: $0)), as: UTF8.self) }
        #expect(try text(.propose) == #"{"step":{"propose":{}}}"#)
        #expect(
            try text(.join(network: WiFiNetwork(name: "n", key: "k")))
                == #"{"step":{"join":{"network":{"key":"k","name":"n"}}}}"#)
    }

    @Test(arguments: [WiFiProfile.Role.host, .hostWithAddresses])
    func aHostNamesAChannelThatIsAllowedEverywhere(role: WiFiProfile.Role) {
        let settings = WiFiProfile(network: network, role: role, interface: "wlan0").settings
        #expect([1, 6, 11].contains(settings["802-11-wireless"]?["channel"]?.number))
    }

    @Test(arguments: [WiFiProfile.Role.host, .guest])
    func aNetworkBetweenMembersBringsNoRoutes(role: WiFiProfile.Role) {
        let settings = WiFiProfile(network: network, role: role, interface: "wlan0").settings
        #expect(settings["ipv4"]?["method"]?.text == "disabled")
        #expect(settings["ipv6"]?["method"]?.text == "link-local")
        #expect(settings["connection"]?["autoconnect"]?.isFalse == true)
    }
}
