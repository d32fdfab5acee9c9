import EarshotBus
import EarshotPlatform
import Testing

@testable import EarshotBluetooth

private func device(_ number: Int = 1, psm: UInt16 = 0x80) -> BusValue {
    let pair = { (byte: Int) in String(0x100 + byte & 0xFF, radix: 16).dropFirst() }
    return .properties([
        "Address": .string("00:AA:01:00:\(pair(number >> 8)):\(pair(number))"), "AddressType": .string("public"),
        "RSSI": .other,
        "ManufacturerData": Announcement(psm: psm, token: 1).manufacturerData,
    ])
}

private func data(psm: UInt16, token: UInt32 = 1) -> BusValue {
    .properties(["ManufacturerData": Announcement(psm: psm, token: token).manufacturerData])
}

@Suite struct BluetoothCodecTests {
    @Test func anAddressKeepsItsTypeInEveryForm() throws {
        let properties = BusValue.properties([
            "Address": .string("C1:02:03:04:05:F6"), "AddressType": .string("random"),
        ])
        let address = try #require(DeviceAddress(properties: properties))
        #expect(address.host == "ble-c102030405f6-r")
        #expect(DeviceAddress(host: address.host) == address)
        let form = address.kernelForm(psm: 0x81)
        #expect(form.dropFirst(2) == [0x81, 0, 0xF6, 5, 4, 3, 2, 0xC1, 0, 0, 2, 0])
        let parsed = try #require(DeviceAddress.parse(kernelForm: form))
        #expect(parsed == (address, 0x81))
    }

    @Test(arguments: [
        "", "ble-", "ble--p", "ble-c102030405f6", "ble-c102030405f6-x", "ble-+102030405f6-p", "ble-c102030405f-p",
        "ble-c102030405f6-p-", "ble-１２３４-p", "10.0.0.1",
    ])
    func aMalformedHostIsNoAddress(host: String) { #expect(DeviceAddress(host: host) == nil) }

    @Test func anAnnouncementIsSixBytes() {
        let announcement = Announcement(psm: 0x80, token: 0xF102_0304)
        #expect(announcement.manufacturerData.entries.map(\.value.bytes) == [[0xE5, 0x80, 0xF1, 2, 3, 4]])
        #expect(Announcement.parse(manufacturerData: announcement.manufacturerData) == announcement)
    }

    @Test(arguments: [[], [0xE5, 0x80, 1, 2, 3], [0xE5, 0x25, 1, 2, 3, 4], [0xFF, 0xFF, 1, 2, 3, 4]] as [[UInt8]])
    func othersDataIsIgnored(bytes: [UInt8]) {
        let data = BusValue.array(of: "{qv}", [.entry(.uint16(0xFFFF), .variant(.bytes(bytes)))])
        #expect(Announcement.parse(manufacturerData: data) == nil)
    }

    @Test func theFirstAdapterThatIsOnIsChosenUnlessOneIsNamed() throws {
        let adapter = { (number: Int, isOn: Bool) in
            let properties = BusValue.properties(["Address": .string("00:00:00:00:00:01"), "Powered": .bool(isOn)])
            let interfaces = BusValue.properties([
                BlueZ.adapterInterface: properties, BlueZ.advertisingInterface: .properties([:]),
            ])
            return BusValue.entry(.path("/org/bluez/hci\(number)"), interfaces)
        }
        let objects = BusValue.array(of: "", [adapter(10, true), adapter(2, true), adapter(0, false)])
        #expect(try BlueZ.choose(among: objects, wanted: nil).get().0 == "/org/bluez/hci2")
        #expect(try BlueZ.choose(among: objects, wanted: "hci10").get().0 == "/org/bluez/hci10")
        for (wanted, words) in [("hci0", "switched off"), ("hci1", "no Bluetooth adapter named")] {
            let obstacle = #expect(throws: BlueZ.Obstacle.self) {
                try BlueZ.choose(among: objects, wanted: wanted).get()
            }
            #expect(obstacle?.text.contains(words) == true)
        }
    }
}

@Suite struct BeaconTableTests {
    var table = BeaconTable()

    @Test mutating func processesThatShareAnAdapterComeAndGoApart() {
        table.add(device: "/a", device(), now: .zero)
        table.change(device: "/a", data(psm: 0x81), now: .seconds(1))
        table.change(device: "/a", data(psm: 0x81, token: 2), now: .seconds(20))
        #expect(table.beacons.map(\.port) == [0x80, 0x81])
        #expect(table.nextExpiry == BeaconTable.lifetime)
        table.expire(now: BeaconTable.lifetime)
        #expect(table.beacons == [Beacon(host: "ble-00aa01000001-p", port: 0x81, token: 2)])
    }

    @Test mutating func aDeviceThatIsOnlyRememberedOrIsNotOursIsNotInSight() {
        let remembered = device().elements.filter { $0 != .entry(.string("RSSI"), .variant(.other)) }
        table.add(device: "/a", .array(of: "{sv}", remembered), now: .zero)
        table.add(device: "/b", device(2, psm: 0x25), now: .zero)
        table.change(device: "/unknown", data(psm: 0x80), now: .zero)
        table.change(device: "/a", .properties(["Connected": .bool(true)]), now: .zero)
        #expect(table.beacons.isEmpty)
        table.change(device: "/a", .properties(["RSSI": .other]), now: .zero)
        #expect(table.beacons.count == 1)
    }

    @Test mutating func aFloodIsBoundedAndPushesNobodyOut() {
        table.add(device: "/0", device(0), now: .zero)
        for psm in UInt16(0x80)...0xFF { table.change(device: "/0", data(psm: psm), now: .zero) }
        let first = table.beacons
        #expect(first.count == BeaconTable.capacityForOneHost)
        for number in 1...1000 { table.add(device: "/\(number)", device(number), now: .zero) }
        #expect(table.beacons.count == BeaconTable.capacity)
        #expect(table.beacons.starts(with: first))
    }

    @Test func scanningAndDiallingInVainTakeTurns() {
        var pause = ScanPause()
        var (now, turns) = (Duration.zero, [Bool]())
        for _ in 0..<4 {
            let (isPaused, until) = pause.update(isDialling: true, now: now)
            turns.append(isPaused)
            now = until ?? now
        }
        #expect(turns == [false, true, false, true])
        #expect(pause.update(isDialling: false, now: now) == (false, nil))
    }
}
