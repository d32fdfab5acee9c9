import Earshot
import EarshotApp

/// Holds a name to the key that first answered to it, as ssh does with its known hosts.
struct NameMemory: Sendable {
    let name: PeerName
    /// Nil with a throw-away identity, which keeps nothing.
    private let pins: NamePins?

    init(of name: PeerName, home: String?) {
        self.name = name
        pins = home.map(NamePins.init(folder:))
    }

    /// The key that the name is held to. The start of a pinned ID means that key, whoever takes it for a name.
    func recall() async throws -> NamePins.Pin? {
        guard PeerID(name.text) == nil, let pins else { return nil }
        let matching = select(from: try await pins.all())
        guard Set(matching.map(\.id)).count <= 1 else { throw name.ambiguity(among: matching.map { ($0.id, $0.name) }) }
        return matching.first
    }

    /// - Throws: If another command has pinned the name to another key meanwhile.
    func remember(_ peer: Device, output: Output) async throws {
        let isRival = { @Sendable (pin: NamePins.Pin) in pin.name.isSameName(as: peer.name) }
        let before: [NamePins.Pin]?
        do {
            before = try await pins?.update { pins in
                if !pins.contains(where: isRival) { pins.append(.init(name: peer.name, id: peer.id)) }
            }
        } catch let error as EarshotError {
            // The device is reached, and a home that is read-only or full is no reason to drop it.
            return output.warning("storage", "The name \(name.quoted) was not pinned. \(error.message)", about: peer)
        }
        if let pin = before?.first(where: isRival), pin.id != peer.id { throw refusal(of: peer.id, for: pin) }
    }

    /// Clears the pins that the name means, and those of the device. Gives them.
    func forget(alsoThoseOf device: PeerID?) async throws -> [NamePins.Pin] {
        let doomed = { @Sendable (pins: [NamePins.Pin]) in select(from: pins) + pins.filter { $0.id == device } }
        guard let pins, case let found = doomed(try await pins.all()), !found.isEmpty else { return [] }
        // A start of an ID that fits several devices clears none.
        if !found.contains(where: { $0.name.isSameName(as: name.text) }) { _ = try await recall() }
        return doomed(try await pins.update { $0.removeAll(where: doomed($0).contains) })
    }

    func refusal(of id: PeerID, for pin: NamePins.Pin) -> CommandError {
        CommandError(
            code: "wrongIdentity",
            message: """
                \(name.quoted) is pinned to the ID \(pin.id), but the device that goes by that name now has the ID \
                \(id), so it was refused. It may be posing as the other. If "earshot id" shows the new ID on the \
                device that you mean, run "earshot forget \(name.forShell)" and try again, or name it by its ID or link.
                """)
    }

    private func select(from pins: [NamePins.Pin]) -> [NamePins.Pin] {
        let matching = pins.filter { name.matches(id: $0.id, name: $0.name) }
        let byName = matching.filter { $0.name.isSameName(as: name.text) }
        return byName.isEmpty ? matching : byName
    }
}
