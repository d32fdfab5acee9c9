import EarshotLocking
import EarshotProtocol

/// A device that the user has vouched for.
public struct PairedDevice: Hashable, Sendable, Codable, Identifiable {
    private static let addressesKept = 8

    /// Trust goes by this alone.
    public var id: PeerID
    /// Its name when it was paired, which it cannot change by itself. If empty, it is filled in at the first meeting.
    public var name: String
    /// Where it was last reached. These are tried when discovery does not see it.
    public var addresses: [Address]

    public init(id: PeerID, name: String, addresses: [Address] = []) {
        self.id = id
        self.name = name
        self.addresses = addresses
    }

    /// Its next process may well listen on another port than the one that we met.
    var likelyAddresses: [EarshotProtocol.Address] {
        let last = addresses.map(\.raw)
        return (last + id.usualPorts.flatMap { port in last.map { .init(host: $0.host, port: port) } }).uniqued()
    }

    /// One that does not read back, such as one with port 0, would spoil the whole store.
    static func storable(_ addresses: [Address]) -> [Address] { addresses.compactMap { Address($0.description) } }

    func seen(as contact: Contact) -> PairedDevice {
        // A radio's address lasts only for one run.
        let valid = Self.storable(contact.addresses.filter { $0.carrier == .ip }.map(Address.init)).uniqued()
        return PairedDevice(
            id: id, name: name.isEmpty ? contact.name : name,
            addresses: valid.isEmpty ? addresses : Array(valid.prefix(Self.addressesKept)))
    }
}

/// Keeps the paired devices. Conform to it to keep them in your own database.
public protocol TrustStore: Sendable {
    /// All that are paired now.
    func devices() async throws -> [PairedDevice]

    /// Applies a change as one step: no other change may come between its reading and its writing.
    func update(_ change: @escaping @Sendable (inout [PairedDevice]) -> Void) async throws

    /// Yields after each change, whoever made it. Running nodes then read the store again.
    func changes() -> AsyncStream<Void>
}

extension TrustStore {
    /// Adds a device, or replaces the one with its ID.
    public func add(_ device: PairedDevice) async throws {
        try await update { devices in
            devices.removeAll { $0.id == device.id }
            devices.append(device)
        }
    }

    /// Removes the device with this ID, if there is one.
    public func remove(_ id: PeerID) async throws { try await update { $0.removeAll { $0.id == id } } }
}

/// A trust store that lasts as long as the value does.
public final class MemoryTrustStore: TrustStore {
    private struct State {
        var devices: [PairedDevice]
        var followers: [(serial: Int, continuation: AsyncStream<Void>.Continuation)] = []
        var lastSerial = 0
    }

    private let state: Lock<State>

    public init(devices: [PairedDevice] = []) { state = Lock(State(devices: devices)) }

    public func devices() -> [PairedDevice] { state.withLock(\.devices) }

    public func update(_ change: @escaping @Sendable (inout [PairedDevice]) -> Void) {
        let followers = state.withLock { state in
            change(&state.devices)
            return state.followers
        }
        for follower in followers { follower.continuation.yield() }
    }

    public func changes() -> AsyncStream<Void> {
        AsyncStream(bufferingPolicy: .bufferingNewest(1)) { continuation in
            let serial = state.withLock { state in
                state.lastSerial += 1
                state.followers.append((state.lastSerial, continuation))
                return state.lastSerial
            }
            continuation.onTermination = { [weak self] _ in
                self?.state.withLock { $0.followers.removeAll { $0.serial == serial } }
            }
        }
    }
}
