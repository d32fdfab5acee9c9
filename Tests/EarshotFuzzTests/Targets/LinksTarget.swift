import EarshotBus
import EarshotPOSIX
import EarshotPlatform

@testable import Earshot
@testable import EarshotBluetooth

let samplePeerID = String(repeating: "0f1e", count: 16)

extension FuzzTarget {
    static let links = FuzzTarget(
        name: "links",
        parsers: [
            .text(
                ["earshot://\(samplePeerID):61000/192.0.2.1,fe80::1", "EARSHOT://\(samplePeerID):1/?later=1"],
                check: checkLink),
            .text(
                ["192.0.2.1:80", "host.local:65535", "[::1]:1", "[fe80::1%eth0]:4", "fe80::1%2:4"], check: checkAddress),
            .text(["192.0.2.1", "2001:db8::1", "::ffff:192.0.2.1"], check: checkIPAddress),
            .text([samplePeerID], check: checkPeerID),
            Parser(seeds: { [try Fixture.read("EarshotCLITests", "TEST-ONLY.key")] }, check: checkGroupKey),
            .text(["a\u{1B}[2J\r\n\u{202E}\u{9B}\t", String(repeating: "👩‍👩‍👧e\u{301}", count: 5)], check: checkDisplay),
            Parser(seeds: { [[0xE5, 0x80, 1, 2, 3, 4]] }, check: checkAnnouncement),
            .text(["ble-00aa01000000-p", "ble-FFAA01000000-r", "00:AA:01:00:00:00"], check: checkDeviceAddress),
            Parser(seeds: { [[31, 0, 0x80, 0, 1, 2, 3, 4, 5, 6, 0, 0, 1, 0]] }, check: checkKernelForm),
        ])

    private static func checkLink(_ text: String) throws {
        guard let link = PeerLink(text) else { return }
        try ensure(PeerLink(link.description) == link && link.port != 0, "a link reads back")
        try ensure(
            link.description.utf8.allSatisfy("0123456789abcdefhorst:/,.".utf8.contains), "a shell leaves it alone")
    }

    private static func checkAddress(_ text: String) throws {
        guard let address = Address(text) else { return }
        try ensure(Address(address.description) == address && address.raw.port != 0, "an address reads back")
        try ensure(address.description.isSafeToDisplay, "an address is safe to display")
    }

    private static func checkIPAddress(_ text: String) throws {
        guard let address = IPAddress(text: text) else { return }
        try ensure([4, 16].contains(address.bytes.count) && text.isSafeToDisplay, "an IP address is plain")
        try ensure(IPAddress(text: address.text) == address, "an IP address reads back")
    }

    private static func checkPeerID(_ text: String) throws {
        guard let id = PeerID(text) else { return }
        try ensure(text.utf8.count == 64 && id.description == text.lowercased(), "only its digits make a peer ID")
    }

    private static func checkGroupKey(_ input: [UInt8]) throws {
        let key: GroupKey
        do { key = try GroupKey(text: String(decoding: input, as: UTF8.self)) } catch let error as EarshotError {
            return try ensure(error.message.isSafeToDisplay && error.message.count < 200, "a refusal quotes no secret")
        }
        try ensure(try GroupKey(text: key.text) == key && key.bytes.count == 32, "a key reads back")
    }

    private static func checkDisplay(_ text: String) throws {
        let (escaped, name) = (text.escapedForDisplay, text.prefix(utf8Count: 63))
        try ensure(escaped.isSafeToDisplay && text.quoted.isSafeToDisplay, "escaped text is safe to display")
        try ensure(text.isSafeToDisplay == escaped.utf8.elementsEqual(text.utf8), "only unsafe text is changed")
        try ensure(text.quoted.utf8.count < 600, "a quotation is short")
        try ensure(name.utf8.count <= 63 && text.utf8.starts(with: name.utf8), "a name is cut to its start")
        try ensure(text.utf8.count > 63 || name == text, "a name that fits stays whole")
    }

    private static func checkAnnouncement(_ input: [UInt8]) throws {
        let data = BusValue.array(of: "{qv}", [.entry(.uint16(0xFFFF), .variant(.bytes(input)))])
        guard let announcement = Announcement.parse(manufacturerData: data) else { return }
        try ensure(announcement.manufacturerData == data && announcement.psm >= 0x80, "an announcement reads back")
    }

    private static func checkDeviceAddress(_ text: String) throws {
        if let address = DeviceAddress(host: text) {
            try ensure(address.host == text.lowercased(), "only its digits make a radio's address")
        }
        guard let address = DeviceAddress(properties: .properties(["Address": .string(text)])) else { return }
        try ensure(DeviceAddress(host: address.host) == address, "BlueZ's form of an address reads back")
    }

    private static func checkKernelForm(_ input: [UInt8]) throws {
        guard let (address, psm) = DeviceAddress.parse(kernelForm: input) else { return }
        try ensure(address.kernelForm(psm: psm)[2..<10] == input[2..<10], "the kernel's form reads back")
        try ensure(DeviceAddress(host: address.host) == address, "a radio's address reads back")
    }
}
