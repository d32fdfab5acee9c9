import Earshot
import EarshotApp
import EarshotFoundation

/// What a person typed to name a device.
struct PeerName {
    /// Fewer digits would match ordinary words such as "bed" too often.
    private static let shortestIDStart = 4

    let text: String

    /// Spaces around it are dropped, unless there is nothing else.
    init(text: String) {
        let trimmed = String(text.drop(while: \.isWhitespace).reversed().drop(while: \.isWhitespace).reversed())
        self.text = trimmed.isEmpty ? text : trimmed
    }

    var quoted: String { "\"\(text.escapedForDisplay)\"" }

    /// As one word of a command that the person may copy.
    var forShell: String {
        let isPlain = text.allSatisfy { $0.isLetter || $0.isNumber || "-_.:".contains($0) }
        return (isPlain ? text : "'\(text.replacing("'", with: "'\\''"))'").escapedForDisplay
    }

    /// Any device can take the start of another's ID for its name.
    var looksLikeID: Bool { text.count >= 8 && text.allSatisfy(\.isHexDigit) }

    func matches(id: PeerID, name: String) -> Bool {
        // A whole ID means that key, and no device can get in its way by taking it for a name.
        if let whole = PeerID(text) { return whole == id }
        return name.isSameName(as: text)
            || (text.count >= Self.shortestIDStart && id.description.hasPrefix(text.lowercased()))
    }

    /// - Throws: `ambiguous` if it fits several.
    func match(among devices: [PairedDevice]) throws -> PairedDevice? {
        let matching = devices.filter { matches(id: $0.id, name: $0.name) }
        guard matching.count <= 1 else { throw ambiguity(among: matching.map { ($0.id, $0.name) }) }
        return matching.first
    }

    func ambiguity(among devices: [(id: PeerID, name: String)]) -> CommandError {
        let list = devices.map { "\($0.name.escapedForDisplay) (\($0.id.distinctStart(among: devices.map(\.id))))" }
        return CommandError(
            code: "ambiguous",
            message: "\(quoted) fits several devices: \(list.joined(separator: ", ")). Name one by its ID.")
    }
}

extension Output {
    /// Two machines with one key work, but trust cannot tell them apart.
    func warnIfCopiedIdentity(_ peer: some NamedDevice, at addresses: [Address], node: Node) {
        guard peer.id == node.peer.id, !addresses.isEmpty, !addresses.contains(where: node.isOnThisDevice) else {
            return
        }
        warning(
            "copiedIdentity",
            "\(Device(peer)) is another machine with this device's identity, so its home folder was probably copied. Delete the file \"identity\" there, and pair it again.",
            about: peer)
    }
}
