import EarshotPlatform

/// The instances that the responder has named, and whose turn it is to be looked up.
///
/// With Avahi each request is a thread and a connection to the system bus, and a user gets only 256 of those. So only
/// some sightings are followed at a time, and the rest take turns.
final class Sightings {
    private struct Place: Hashable {
        let instance: ServiceInstance
        let interface: Int
    }

    /// What was last reported of an instance.
    private struct Reported: Equatable {
        let hosts: [[UInt8]]
        let interfaces: [String]
        let port: UInt16
        let text: [[UInt8]]
    }

    private static let most = (sightings: 1024, lookups: 16)
    /// How long a lookup goes on before it gives way: to one that is new, and to one that is only to be refreshed.
    private static let turn = (urgent: Duration.milliseconds(200), usual: Duration.seconds(3))

    /// Avahi names an instance once for each family. A browser does not name it again, so this covers unused interfaces too.
    private var timesNamed: [Place: Int] = [:]
    private var all: [Place: Sighting] = [:]
    private var reported: [ServiceInstance: Reported] = [:]

    func of(_ instance: ServiceInstance) -> [Sighting] { all.values.filter { $0.instance == instance } }

    func note(_ instance: ServiceInstance, on interface: Int, isAdded: Bool) {
        let place = Place(instance: instance, interface: interface)
        guard timesNamed[place] != nil || (isAdded && timesNamed.count < Self.most.sightings) else { return }
        let count = timesNamed[place, default: 0] + (isAdded ? 1 : -1)
        timesNamed[place] = count > 0 ? count : nil
    }

    func forget(where isForgotten: (ServiceInstance, _ interface: Int) -> Bool) {
        timesNamed = timesNamed.filter { place, _ in !isForgotten(place.instance, place.interface) }
    }

    /// Follows the instances that have been named on these interfaces, and no others.
    func keep(to interfaces: [NetworkInterface]) {
        let usable = Dictionary(interfaces.map { ($0.index, $0) }) { first, _ in first }
        for place in all.keys where timesNamed[place] == nil || usable[place.interface] == nil {
            all.removeValue(forKey: place)?.endLookup()
        }
        for place in timesNamed.keys where all[place] == nil {
            all[place] = usable[place.interface].map { Sighting(of: place.instance, on: $0) }
        }
    }

    /// Begins the lookups that are due, and gives when to call it again.
    func takeTurns(now: Duration, begin: (Sighting) -> Void) -> Duration? {
        let byAge = all.values.sorted { $0.lookupTime ?? .zero < $1.lookupTime ?? .zero }
        var running = byAge.filter(\.isBeingLookedUp)
        for next in byAge.filter({ !$0.isBeingLookedUp }) {
            if let time = next.lookupTime, time > now { return time }
            if running.count >= Self.most.lookups {
                let ends = running.map {
                    ($0.lookupTime ?? now)
                        + (next.lookupTime == nil && $0.isResolved ? Self.turn.urgent : Self.turn.usual)
                }
                guard let over = ends.firstIndex(where: { $0 <= now }) else { return ends.min() }
                running.remove(at: over).endLookup()
            }
            begin(next)
            if next.isBeingLookedUp { running.append(next) }
        }
        return all.values.allSatisfy(\.isBeingLookedUp) ? nil : now + Self.turn.usual
    }

    /// Since the last call.
    func takeChanges() -> [DiscoveryChange] {
        let resolved = Dictionary(grouping: all.values.filter(\.isResolved), by: \.instance)
        var changes = reported.keys.filter { resolved[$0] == nil }.map(DiscoveryChange.lost)
        reported = reported.filter { resolved[$0.key] != nil }
        for (instance, sightings) in resolved {
            guard let latest = sightings.compactMap(\.description).max(by: { $0.heard < $1.heard }) else { continue }
            let hosts = sightings.sorted { $0.interface.index < $1.interface.index }.flatMap { sighting in
                sighting.addresses.sorted { !$0.isIPv6 && $1.isIPv6 }.map {
                    (address: $0, interface: sighting.interface.name)
                }
            }
            let now = Reported(
                hosts: hosts.map(\.address.bytes), interfaces: hosts.map(\.interface), port: latest.port,
                text: latest.text)
            guard reported.updateValue(now, forKey: instance) != now else { continue }
            changes.append(.resolved(instance, ResolvedInstance(hosts: hosts, port: latest.port, text: latest.text)))
        }
        return changes
    }
}
