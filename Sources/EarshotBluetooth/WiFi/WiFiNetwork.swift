/// The name and key of a temporary network, made up for one use.
struct WiFiNetwork: Codable, Sendable, CustomStringConvertible, CustomReflectable {
    static let prefix = "Earshot-"
    /// Nothing that looks like something else, or that a QR code's text would have to escape.
    private static let alphabet = Array("abcdefghjkmnpqrstuvwxyz23456789")
    private static let suffixLength = 6
    /// 99 bits: a recorded WPA2 handshake can be guessed at for as long as one likes.
    private static let keyLength = 20

    let name: String
    let key: String

    static func random() -> WiFiNetwork {
        // The system's generator is a cryptographic one.
        let text = { (length: Int) in String((0..<length).compactMap { _ in alphabet.randomElement() }) }
        return WiFiNetwork(name: prefix + text(suffixLength), key: text(keyLength))
    }

    /// Whether `random()` could have made it. A peer must not steer this device into any other network.
    var isOurs: Bool {
        let fits = { (text: Substring, length: Int) in text.count == length && text.allSatisfy(Self.alphabet.contains) }
        return name.hasPrefix(Self.prefix) && fits(name.dropFirst(Self.prefix.count), Self.suffixLength)
            && fits(key[...], Self.keyLength)
    }

    var qrCodeText: String { "WIFI:T:WPA;S:\(name);P:\(key);;" }
    var description: String { name }
    var customMirror: Mirror { Mirror(self, children: ["name": name]) }
}
