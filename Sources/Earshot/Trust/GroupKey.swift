import EarshotProtocol

/// A secret that admits its holders to a session, for devices with no screen. It is always generated, never chosen.
public struct GroupKey: Hashable, Sendable, CustomStringConvertible, CustomReflectable {
    private static let stem = "earshot-key-"
    private static let version = 1
    private static let prefix = "\(stem)\(version)-"
    private static let size = 32
    private static let checksumSize = 4

    let bytes: [UInt8]

    /// A new key of 256 random bits.
    public init() { bytes = Surroundings.cryptography.random(count: Self.size) }

    /// Reads ``text``. Letter case, white space and a byte order mark do not matter.
    public init(text: String) throws {
        let compact = text.filter { !$0.isWhitespace && $0 != "\u{FEFF}" }.lowercased()
        let number = compact.dropFirst(Self.stem.count).prefix { $0 != "-" }
        if compact.hasPrefix("\(Self.stem)\(number)-"), let found = Int(number), found > Self.version {
            throw EarshotError.invalid("The group key has format \(found), from a later Earshot. Update this one.")
        }
        guard compact.hasPrefix(Self.prefix) else {
            throw EarshotError.invalid(
                "This is no group key: one starts with \"\(Self.prefix)\". Keys are generated, not chosen.")
        }
        guard let all = [UInt8](hex: compact.dropFirst(Self.prefix.count)), all.count == Self.size + Self.checksumSize,
            all.suffix(Self.checksumSize) == Self.checksum(of: Array(all.prefix(Self.size)))
        else { throw EarshotError.invalid("The group key is cut short or has a wrong character. Copy it again.") }
        bytes = Array(all.prefix(Self.size))
    }

    /// The secret itself, with a checksum. Keep it out of logs and command lines.
    public var text: String { Self.prefix + (bytes + Self.checksum(of: bytes)).hex }

    /// Holds nothing of the secret.
    public var description: String { "GroupKey(hidden)" }
    public var customMirror: Mirror { Mirror(self, children: []) }

    private static func checksum(of key: [UInt8]) -> ArraySlice<UInt8> {
        Surroundings.cryptography.sha256(Array("earshot group key checksum".utf8) + key).prefix(checksumSize)
    }
}
