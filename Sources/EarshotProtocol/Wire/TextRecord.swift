/// What a node says of itself in its DNS-SD TXT record.
package struct TextRecord: Equatable {
    package static let reservedPrefix = "es."
    /// With our own keys and the other records, an announcement then still fits one packet.
    package static let largestInfo = 1000

    package var node: NamedNode
    package var invitesByItself: Bool
    package var info: [String: String]
    package var isEphemeral: Bool

    package init(node: NamedNode, invitesByItself: Bool, info: [String: String], isEphemeral: Bool = false) {
        self.node = node
        self.invitesByItself = invitesByItself
        self.info = info
        self.isEphemeral = isEphemeral
    }

    package var strings: [[UInt8]] {
        let ours = [
            "es.v=1", "es.id=\(node.id.key.bytes.hex)", "es.in=\(node.id.instance.bytes.hex)", "es.n=\(node.name)",
        ]
        let theirs = info.sorted { $0.key < $1.key }.map { "\($0.key)=\($0.value)" }
        let flags = (invitesByItself ? ["es.j=1"] : []) + (isEphemeral ? ["es.e=1"] : [])
        return (ours + flags + theirs).map { Array($0.utf8) }
    }

    package static func isValid(key: ArraySlice<UInt8>) -> Bool {
        !key.isEmpty && key.allSatisfy { (0x20...0x7E).contains($0) && $0 != UInt8(ascii: "=") }
    }
}

extension TextRecord {
    /// Nil for an advertisement that is not an Earshot node's. Of keys that repeat, the first counts.
    package init?(strings: [[UInt8]]) {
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
        guard ours["es.v"] != nil, let key = ours["es.id"].flatMap({ [UInt8](hex: $0) }).flatMap(KeyID.init(bytes:)),
            let instance = ours["es.in"].flatMap({ [UInt8](hex: $0) }).flatMap(RandomID.init(bytes:)),
            instance != .zero,
            let name = ours["es.n"], (1...Limits.name).contains(name.utf8.count)
        else { return nil }
        node = NamedNode(id: NodeID(key: key, instance: instance), name: name)
        invitesByItself = ours["es.j"] == "1"
        isEphemeral = ours["es.e"] == "1"
    }
}
