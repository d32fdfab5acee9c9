import Earshot
import EarshotBus

/// A Bluetooth LE device address, and the forms that BlueZ, the kernel and Earshot give it.
struct DeviceAddress: Hashable {
    private static let family: UInt16 = 31
    static let kernelFormSize = 14

    /// Six, most significant first.
    private let bytes: [UInt8]
    private let isRandom: Bool

    /// From BlueZ's `Address` and `AddressType` properties.
    init?(properties: BusValue) {
        guard let pairs = properties["Address"]?.text?.split(separator: ":"), pairs.allSatisfy({ $0.count == 2 })
        else { return nil }
        self.init(digits: pairs.joined()[...], isRandom: properties["AddressType"]?.text == "random")
    }

    init?(host: String) {
        let parts = host.split(separator: "-", omittingEmptySubsequences: false)
        guard parts.count == 3, parts[0] == "ble", parts[2] == "p" || parts[2] == "r" else { return nil }
        self.init(digits: parts[1], isRandom: parts[2] == "r")
    }

    private init?(digits: Substring, isRandom: Bool) {
        guard digits.utf8.count == 12, digits.allSatisfy(\.isHexDigit), let number = UInt64(digits, radix: 16)
        else { return nil }
        self.init(bytes: (0..<6).map { UInt8(truncatingIfNeeded: number >> (40 - 8 * $0)) }, isRandom: isRandom)
    }

    private init(bytes: [UInt8], isRandom: Bool) {
        self.bytes = bytes
        self.isRandom = isRandom
    }

    /// Such as `ble-00aa01000000-p`. The last letter says public or random: dialling needs to know.
    var host: String { "ble-\(bytes.hex)-\(isRandom ? "r" : "p")" }

    /// A `sockaddr_l2`: family, PSM, address, channel ID and address type. All but the family are little-endian.
    func kernelForm(psm: UInt16) -> [UInt8] {
        let head = withUnsafeBytes(of: (Self.family, psm.littleEndian), Array.init)
        return head + bytes.reversed() + [0, 0, isRandom ? 2 : 1, 0]
    }

    static func parse(kernelForm form: [UInt8]) -> (address: DeviceAddress, psm: UInt16)? {
        guard form.count == kernelFormSize, form[12] == 1 || form[12] == 2 else { return nil }
        let address = DeviceAddress(bytes: form[4..<10].reversed(), isRandom: form[12] == 2)
        return (address, UInt16(form[3]) << 8 | UInt16(form[2]))
    }
}
