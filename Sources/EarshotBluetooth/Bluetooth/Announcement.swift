import EarshotBus

/// What an advertisement says. With flags and the UUID, its six bytes fill the 31 that every adapter can send.
struct Announcement: Equatable {
    static let uuid = "7c3e5b0a-91d4-4f6e-a2c7-6561727368f1"
    /// The company ID that is assigned to nobody.
    private static let company: UInt16 = 0xFFFF
    /// Scans filter by the UUID, but it cannot be checked afterwards: once a device has been connected to, BlueZ lists
    /// its services in place of what it advertises. So this first byte tells our data from others'.
    private static let mark: UInt8 = 0xE5
    /// The PSMs that LE gives out to listeners.
    private static let dynamicPSMs: ClosedRange<UInt16> = 0x80...0xFF

    var psm: UInt16
    var token: UInt32

    /// BlueZ's `ManufacturerData`: the mark, the PSM in one byte, and the token, most significant byte first.
    var manufacturerData: BusValue {
        let number = UInt64(Self.mark) << 40 | UInt64(psm & 0xFF) << 32 | UInt64(token)
        let bytes = (0..<6).map { UInt8(truncatingIfNeeded: number >> (40 - 8 * $0)) }
        return .array(of: "{qv}", [.entry(.uint16(Self.company), .variant(.bytes(bytes)))])
    }

    /// Those of an `org.bluez.LEAdvertisement1`.
    var properties: BusValue {
        .properties([
            "Type": .string("peripheral"), "ServiceUUIDs": .strings(Self.uuid), "ManufacturerData": manufacturerData,
            // In milliseconds. The kernel's default of over a second, which BlueZ 5.66 keeps, slows finding and dialling.
            "MinInterval": .uint32(150), "MaxInterval": .uint32(210),
        ])
    }

    static func parse(manufacturerData: BusValue) -> Announcement? {
        guard let bytes = manufacturerData.entries.last(where: { $0.key == .uint16(company) })?.value.bytes,
            bytes.count == 6, bytes[0] == mark
        else { return nil }
        let number = bytes.suffix(4).reduce(UInt32(0)) { $0 << 8 | UInt32($1) }
        let parsed = Announcement(psm: UInt16(bytes[1]), token: number)
        return dynamicPSMs.contains(parsed.psm) ? parsed : nil
    }
}
