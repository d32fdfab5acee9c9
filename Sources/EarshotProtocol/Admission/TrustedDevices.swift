/// The paired devices, and where they have lately proved themselves to be.
final class TrustedDevices {
    private let context: Context
    private var keys: Set<KeyID> = []
    private var news: [Contact] = []

    init(_ context: Context) { self.context = context }

    /// Other nodes with our own identity are trusted too.
    func contains(_ key: KeyID) -> Bool { key == context.me.id.key || keys.contains(key) }

    /// Gives the devices that are new, and those that have gone.
    func replace(with devices: [Contact]) -> (paired: Set<KeyID>, forgotten: Set<KeyID>) {
        let before = exchange(&keys, with: Set(devices.map(\.key)))
        return (keys.subtracting(before), before.filter { !contains($0) })
    }

    func saw(_ peer: NamedNode, at addresses: [Address]) {
        guard keys.contains(peer.id.key) else { return }
        news.removeAll { $0.key == peer.id.key }
        news.append(Contact(key: peer.id.key, name: peer.name, addresses: addresses))
        context.signal(.contacts)
    }

    func takeNews() -> [Contact] { exchange(&news, with: []) }
}
