import Earshot
import EarshotApp

/// The listeners that a name could mean at one moment, and the choice among them.
struct Candidates: Sendable {
    let name: PeerName
    let node: Node
    let ability: Ability?
    let paired: PairedDevice?
    let pin: NamePins.Pin?

    /// Whether it could be the device, or claims to be.
    func isNamed(_ listener: NearbyPeer) -> Bool {
        paired.map { $0.id == listener.peer.id } ?? name.matches(id: listener.peer.id, name: listener.peer.name)
    }

    /// Whether the device that is meant may just not have answered yet: there is only this host, or a stranger.
    func areDoubtful(among nearby: [NearbyPeer]) -> Bool {
        let named = nearby.filter(isNamed)
        if let pin { return !named.contains { $0.peer.id == pin.id } }
        return paired == nil && named.allSatisfy { isThisHost($0) && goesByName($0) }
    }

    /// Another device that has taken a pinned name.
    func usurper(among nearby: [NearbyPeer]) -> Peer? {
        guard pin != nil, areDoubtful(among: nearby) else { return nil }
        return nearby.first { isNamed($0) && !isThisHost($0) }?.peer
    }

    /// The one device's listeners that take the request, best first.
    /// - Throws: `ambiguous` if there are several devices.
    func listeners(among nearby: [NearbyPeer]) throws -> [NearbyPeer] {
        let named = nearby.filter { isNamed($0) && (pin == nil || pin?.id == $0.peer.id) }
        // Two machines made from one disk image share a key as well as a name.
        let isCloned = named.contains { $0.peer.id == node.peer.id && !isLocal($0) }
        let capable = nearby.filter {
            (ability.map($0.abilities.contains) ?? true) && !(isCloned && $0.peer.id == node.peer.id && isLocal($0))
        }
        let rivals = named.filter { rival in !isThisHost(rival) || capable.contains { $0.peer.id == rival.peer.id } }
        let devices = Dictionary(rivals.map { ($0.peer.id, $0) }) { first, _ in first }
        guard devices.count <= 1 else {
            throw name.ambiguity(
                among: devices.sorted { $0.key < $1.key }.map {
                    ($0, $1.peer.name + (isThisHost($1) ? " on this machine" : ""))
                })
        }
        // Listeners that go by the very name come before the device's others, and then the oldest.
        let rank = { (listener: NearbyPeer) in (goesByName(listener) ? 0 : 1, Ability.startTime(of: listener)) }
        return capable.filter { devices[$0.peer.id] != nil }.sorted { rank($0) < rank($1) }
    }

    /// What to pin once the device has answered. A pin to this host would hide its namesakes for good.
    func newcomer(_ chosen: NearbyPeer, among nearby: [NearbyPeer]) -> Peer? {
        guard paired == nil, pin == nil, PeerID(name.text) == nil, chosen.peer.id != node.peer.id else { return nil }
        return nearby.first { $0.peer.id == chosen.peer.id && goesByName($0) && !$0.isEphemeral && !isThisHost($0) }?
            .peer
    }

    private func goesByName(_ listener: NearbyPeer) -> Bool { name.text.isSameName(as: listener.peer.name) }

    private func isLocal(_ listener: NearbyPeer) -> Bool {
        let addresses = listener.addresses.filter { $0.path == .network }
        return !addresses.isEmpty && addresses.allSatisfy(node.isOnThisDevice)
    }

    /// A local program with a key and a name of its own is a device like any other.
    private func isThisHost(_ listener: NearbyPeer) -> Bool {
        isLocal(listener)
            && (listener.peer.id == node.peer.id
                || [node.peer.name, Node.deviceName].contains(where: listener.peer.name.isSameName))
    }
}
