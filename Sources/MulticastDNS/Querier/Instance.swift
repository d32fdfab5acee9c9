/// One service instance, on all the links where it has been seen.
struct Instance {
    let type: String
    let name: Name
    /// Its place in the order of arrival.
    let serial: Int
    /// Who first spoke of it, and when.
    let source: HostAddress
    let firstHeard: Moment
    var wasHeardAgain = false
    /// Each link at most once.
    var sightings: [Sighting] = []
    var reported: ResolvedService?
    /// The hosts under which the cache has indexed it.
    var indexedHosts: [Name] = []
    var deadline: Moment?

    var hosts: [Name] {
        sightings.compactMap { $0.location?.value.host }
    }

    /// Brings `reported` up to date. While records are missing and being asked for, the last report stands.
    mutating func takeChange() -> ServiceChange? {
        guard let location = sightings.compactMap(\.location).max(by: { $0.since < $1.since }) else {
            defer { reported = nil }
            return reported.map { .lost(type: type, label: $0.label) }
        }
        let addresses = mergedAddresses
        guard let text = sightings.compactMap(\.text).max(by: { $0.since < $1.since }), !addresses.isEmpty else {
            return nil
        }
        let service = ResolvedService(
            type: type, label: reported?.label ?? name.firstLabel, port: location.value.port, text: text.value,
            addresses: addresses)
        guard service != reported else { return nil }
        reported = service
        return .resolved(service)
    }

    private var mergedAddresses: [ScopedAddress] {
        let all = sightings.flatMap { sighting in
            sighting.addresses.map { ScopedAddress(address: $0.value, link: sighting.link) }
        }
        let sorted = all.sorted { left, right in
            let (first, second) = ((left.address.bytes.count, left.link), (right.address.bytes.count, right.link))
            return first == second ? left.address.bytes.lexicographicallyPrecedes(right.address.bytes) : first < second
        }
        return Array(sorted.prefix(Limits.reportedAddresses))
    }
}
