import EarshotBus
import EarshotPlatform

/// The beacons in sight, made from what BlueZ says of its devices. It does no IO.
///
/// Several processes may share an adapter. BlueZ then shows their advertisements in turn, as one device's data.
struct BeaconTable {
    static let capacity = 256
    static let capacityForOneHost = 16
    static let deviceCapacity = 4096
    /// An adapter may report a device only once in each of the kernel's scans of ten seconds. This allows two misses.
    static let lifetime = Duration.seconds(35)

    private struct Device {
        var address: DeviceAddress
        var announcement: Announcement?
    }

    private var devices: [String: Device] = [:]
    private var heard: [(beacon: Beacon, at: Duration)] = []

    var beacons: [Beacon] { heard.map(\.beacon) }
    var nextExpiry: Duration? { heard.map(\.at).min().map { $0 + Self.lifetime } }

    /// Takes all the properties of a device that BlueZ has found, or remembers.
    mutating func add(device path: String, _ properties: BusValue, now: Duration) {
        guard devices.count < Self.deviceCapacity, let address = DeviceAddress(properties: properties) else { return }
        devices[path] = Device(address: address)
        note(properties, of: path)
        // Only a device that a running scan has heard has a signal strength.
        if properties["RSSI"] != nil { hear(path, now: now) }
    }

    mutating func change(device path: String, _ properties: BusValue, now: Duration) {
        note(properties, of: path)
        if properties["RSSI"] != nil || properties["ManufacturerData"] != nil { hear(path, now: now) }
    }

    /// Its beacons run out by themselves: BlueZ also removes a device that is in sight, when a link to it ends.
    mutating func remove(device path: String) { devices[path] = nil }

    mutating func expire(now: Duration) { heard.removeAll { $0.at + Self.lifetime <= now } }

    private mutating func note(_ properties: BusValue, of path: String) {
        if let data = properties["ManufacturerData"] {
            devices[path]?.announcement = Announcement.parse(manufacturerData: data)
        }
    }

    private mutating func hear(_ path: String, now: Duration) {
        guard let device = devices[path], let announcement = device.announcement else { return }
        let beacon = Beacon(host: device.address.host, port: announcement.psm, token: announcement.token)
        let siblings = heard.indices.filter { heard[$0].beacon.host == beacon.host }
        if let known = siblings.first(where: { heard[$0].beacon.port == beacon.port }) {
            heard[known] = (beacon, now)
        } else if heard.count < Self.capacity, siblings.count < Self.capacityForOneHost {
            // A flood does not push out those that are known.
            heard.append((beacon, now))
        }
    }
}
