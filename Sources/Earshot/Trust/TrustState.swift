import EarshotProtocol

/// The paired devices, as the node last read them from its trust store.
final class TrustState {
    private(set) var devices: [PairedDevice] = []
    private var readings = (begun: 0, applied: 0)
    private let core: NodeCore
    private let waiters: Waiters

    init(core: NodeCore, waiters: Waiters) {
        self.core = core
        self.waiters = waiters
    }

    func isPaired(_ id: PeerID) -> Bool { id.key == core.me.id.key || devices.contains { $0.id == id } }

    func beginReading() -> Int {
        readings.begun += 1
        return readings.begun
    }

    /// An older reading that ends later must not bring back a device that has been forgotten.
    func apply(_ devices: [PairedDevice], of reading: Int) {
        guard reading > readings.applied else { return }
        (readings.applied, self.devices) = (reading, devices)
        core.setTrusted(devices.map { Contact(key: $0.id.key, name: $0.name, addresses: $0.likelyAddresses) })
        waiters.raise(.node)
    }

    /// Where devices have proved themselves to be, if the store says otherwise.
    func takeNews() -> [Contact] {
        core.takeContacts().filter { contact in
            devices.contains { $0.id.key == contact.key && $0.seen(as: contact) != $0 }
        }
    }
}
