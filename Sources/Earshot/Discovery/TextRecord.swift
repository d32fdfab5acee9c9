import EarshotProtocol

/// What a node says of itself in its DNS-SD TXT record.
struct TextRecord: Equatable {
    private static let reservedPrefix = "es."
    /// With our own keys and the other records, an announcement then still fits one packet.
    private static let largestInfo = 1000

    var node: NamedNode
    var invitesByItself: Bool
    var info: [String: String]
    var isEphemeral = false

    var strings: [[UInt8]] {
        let ours = [
            "es.v=1", "es.id=\(node.id.key.bytes.hex)", "es.in=\(node.id.instance.bytes.hex)", "es.n=\(node.name)",
        ]
        let theirs = info.sorted { $0.key < $1.key }.map { "\($0.key)=\($0.value)" }
        let flags = (invitesByItself ? ["es.j=1"] : []) + (isEphemeral ? ["es.e=1"] : [])
        return (ours + flags + theirs).map { Array($0.utf8) }
    }

    /// The rules are those of RFC 6763, section 6.
    static func validate(_ info: [String: String]) throws(EarshotError) {
        var seen: Set<String> = []
        for (key, value) in info.sorted(by: { $0.key < $1.key }) {
            guard isValid(key: Array(key.utf8)[...]) else {
                throw .invalid("The discovery key \(key.quoted) must be printable ASCII, not empty, with no \"=\".")
            }
            guard !key.lowercased().hasPrefix(reservedPrefix) else {
                throw .invalid("The discovery key \(key.quoted) starts with \"\(reservedPrefix)\", which is reserved.")
            }
            guard seen.insert(key.lowercased()).inserted else {
                throw .invalid("The discovery key \(key.quoted) differs from another only in case.")
            }
            try Validate.shortText("\(key)=\(value)", as: "A discovery key with its value")
        }
        let size = info.map { $0.key.utf8.count + $0.value.utf8.count + 2 }.reduce(0, +)
        guard size <= largestInfo else {
            throw .invalid(
                "Discovery info may take \(largestInfo) bytes, but this takes \(size). Send the rest as a message.")
        }
    }

    private static func isValid(key: ArraySlice<UInt8>) -> Bool {
        !key.isEmpty && key.allSatisfy { (0x20...0x7E).contains($0) && $0 != UInt8(ascii: "=") }
    }
}

extension TextRecord {
    /// Nil for an advertisement that is not an Earshot node's. Of keys that repeat, the first counts.
    init?(strings: [[UInt8]]) {
        var ours: [String: String] = [:]
        var seen: Set<String> = []
        info = [:]
        for string in strings {
            let keyBytes = string.prefix { $0 != UInt8(ascii: "=") }
            let key = String(decoding: keyBytes, as: UTF8.self)
            guard Self.isValid(key: keyBytes), seen.insert(key.lowercased()).inserted else { continue }
            let value = String(decoding: string.dropFirst(keyBytes.count + 1), as: UTF8.self)
            if key.lowercased().hasPrefix(Self.reservedPrefix) {
                ours[key.lowercased()] = value
            } else {
                info[key] = value
            }
        }
        // Any version is listed: the handshake then says clearly if there is none in common.
        guard ours["es.v"] != nil, let id = ours["es.id"].flatMap({ PeerID($0) }),
            let instance = ours["es.in"].flatMap({ [UInt8](hex: $0) }).flatMap(RandomID.init(bytes:)),
            instance != .zero,
            let name = ours["es.n"], (try? Validate.name(name)) != nil
        else { return nil }
        node = NamedNode(id: NodeID(key: id.key, instance: instance), name: name)
        invitesByItself = ours["es.j"] == "1"
        isEphemeral = ours["es.e"] == "1"
    }
}
