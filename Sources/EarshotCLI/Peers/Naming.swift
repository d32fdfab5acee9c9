import Earshot

/// What a person typed to name a device.
struct PeerName {
    /// Fewer digits would match ordinary words such as "bed" too often.
    private static let shortestIDStart = 4

    let text: String

    var quoted: String { "\"\(text.escapedForDisplay)\"" }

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

extension String {
    /// Swift compares strings up to Unicode normalization already. The round trip makes "ß" and "SS" equal too.
    func isSameName(as other: String) -> Bool { uppercased().lowercased() == other.uppercased().lowercased() }
}

extension PeerID {
    /// The short form, or as much more as it takes to differ from the others: eight digits can be forged.
    func distinctStart(among others: [PeerID]) -> String {
        let text = description
        let shared = others.filter { $0 != self }.map { zip(text, $0.description).prefix { $0 == $1 }.count }.max() ?? 0
        return String(text.prefix(shared < short.count ? short.count : shared + 4))
    }
}

/// How a device is shown to a person, so that no device can pass for another.
struct Labels {
    let node: Node
    /// Others that are on show with it.
    var company: [Peer] = []

    /// The name, the start of the ID, and whether it is paired.
    func full(_ peer: Peer) -> String { "\(peer.name.escapedForDisplay) (\(id(of: peer)), \(standing(of: peer)))" }

    /// The name alone, unless that could be mistaken.
    func brief(_ peer: Peer) -> String {
        let hasNamesake = (company + [node.peer]).contains { $0.id != peer.id && $0.name.isSameName(as: peer.name) }
        // Letters that look alike are too many to list, so wherever a paired name could be imitated, strangers are marked.
        let couldImitate = !node.isPaired(peer.id) && !node.pairedDevices.current.isEmpty
        return hasNamesake || couldImitate || isImpostor(peer) ? full(peer) : peer.name.escapedForDisplay
    }

    func id(of peer: Peer) -> String {
        peer.id.distinctStart(among: company.map(\.id) + node.pairedDevices.current.map(\.id) + [node.peer.id])
    }

    func standing(of peer: Peer) -> String {
        if peer.id == node.peer.id { return "own identity" }
        if isImpostor(peer) {
            return node.isPaired(peer.id) ? "paired under another name" : "NOT the paired device of that name"
        }
        return node.isPaired(peer.id) ? "paired" : "not paired"
    }

    private func isImpostor(_ peer: Peer) -> Bool {
        let owners = node.pairedDevices.current.filter { $0.name.isSameName(as: peer.name) }
        return !owners.isEmpty && peer.id != node.peer.id && !owners.contains { $0.id == peer.id }
    }
}

extension Output {
    /// Two machines with one key work, but trust cannot tell them apart.
    func warnIfCopiedIdentity(_ peer: Peer, at addresses: [Address], node: Node) {
        guard peer.id == node.peer.id, !addresses.isEmpty, !addresses.contains(where: node.isOnThisDevice) else {
            return
        }
        warning(
            "copiedIdentity",
            "\(peer) is another machine with this device's identity, so its home folder was probably copied. Delete the file \"identity\" there, and pair it again.",
            about: peer)
    }
}
