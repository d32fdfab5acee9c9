/// The instances of the browsed types. Addresses are kept with the instances that need them, and nowhere else.
struct ServiceCache {
    let jitter: Jitter
    private(set) var instances: [Name: Instance] = [:]
    /// Oldest first.
    private(set) var instancesByHost: [Name: [Name]] = [:]
    private var arrivals = 0
    /// Never later than any instance's deadline. Only a sweep moves it later, so a packet costs no scan.
    private var earliest: Moment?
    /// Until then a crowded cache neither sweeps nor reports.
    private var restsUntil: Moment?
    private var changes: [ServiceChange] = []
    /// How many of `changes` a sweep has released.
    private var released = 0

    init(jitter: Jitter) {
        self.jitter = jitter
    }

    var nextDeadline: Moment? {
        restsUntil ?? (instances.isEmpty ? nil : earliest)
    }

    mutating func takeChanges() -> [ServiceChange] {
        let count = restsUntil == nil || changes.count >= Limits.instances ? changes.count : released
        guard count > 0 else { return [] }
        released = 0
        defer { changes.removeFirst(count) }
        return Array(changes.prefix(count))
    }

    mutating func learn(_ records: [Record], _ arrival: Arrival, types: [BrowsedType]) {
        var touched: [Name] = []
        for record in records {
            guard let (name, type) = Self.subject(of: record, types: types) else { continue }
            if instances[name] == nil {
                guard record.ttl > 0 else { continue }
                arrivals += 1
                instances[name] = Instance(
                    type: type, name: name, serial: arrivals, source: arrival.source, firstHeard: arrival.time)
            } else if record.type == .srv, record.ttl > 0, let first = instances[name]?.firstHeard,
                arrival.time - first >= Timing.heardAgain
            {
                instances[name]?.wasHeardAgain = true
            }
            let link = arrival.channel.link
            if record.ttl > 0, instances[name]?.sightings.contains(where: { $0.link == link }) == false {
                instances[name]?.sightings.append(Sighting(link: link))
            }
            edit(name, on: link) { [jitter] in $0.learn(record, arrival, jitter) }
            if touched.last != name { touched.append(name) }
        }
        // Addresses come second, so that their place in the packet does not matter.
        touched = touched.withoutRepeats()
        for name in touched { index(name) }
        touched += learnAddresses(records, arrival, described: touched)
        for name in touched.withoutRepeats() { settle(name, now: arrival.time) }
        if instances.count > Limits.instances { evict(now: arrival.time) }
        if !changes.isEmpty { restIfCrowded(now: arrival.time) }
    }

    /// Expires records, judges silent instances, and returns what must be asked now, for the oldest instance first.
    mutating func sweep(now: Moment) -> [Ask] {
        guard restsUntil ?? now <= now else { return [] }
        restsUntil = nil
        defer { released = changes.count }
        guard let earliest, earliest <= now else { return [] }
        defer { restIfCrowded(now: now) }
        if now - earliest > Timing.stall { reprieve(now: now) }
        let inBatch = instances.values.contains { $0.sightings.contains { $0.liveness?.startsBatch(now: now) == true } }
        let due = instances.values.filter { instance in
            instance.deadline ?? now <= now
                || inBatch && instance.sightings.contains { $0.liveness?.joinsBatch(now: now) == true }
        }
        var asks: [Ask] = []
        for instance in due.sorted(by: { $0.serial < $1.serial }) {
            var remaining: [Sighting] = []
            for var sighting in instance.sightings {
                guard sighting.expire(now: now) else { continue }
                asks += sighting.takeAsks(for: instance.name, inBatch: inBatch, now: now, jitter)
                remaining.append(sighting)
            }
            instances[instance.name]?.sightings = remaining
            settle(instance.name, now: now)
        }
        self.earliest = instances.values.compactMap(\.deadline).min()
        return asks
    }

    mutating func reprieve(now: Moment) {
        for name in Array(instances.keys) {
            edit(name) { $0.reprieve(now: now) }
            schedule(name)
        }
        earliest = now
    }

    mutating func suspect(_ name: Name, now: Moment) {
        edit(name) { $0.liveness?.suspect(now: now) }
        schedule(name)
    }

    mutating func overhearAsk(for name: Name, on link: Int, now: Moment) {
        edit(name, on: link) { $0.liveness?.overhearAsk(now: now) }
        schedule(name)
    }

    mutating func keepOnly(types: [BrowsedType], links: [NetworkLink], now: Moment) {
        restsUntil = nil
        for instance in instances.values.sorted(by: { $0.name < $1.name }) {
            let isBrowsed = types.contains { $0.type == instance.type }
            let kept = instance.sightings.filter { sighting in
                isBrowsed && links.contains { $0.index == sighting.link }
            }
            guard kept.count < instance.sightings.count else { continue }
            instances[instance.name]?.sightings = kept
            settle(instance.name, now: now)
        }
    }

    func knownAnswers(for type: BrowsedType, on link: Int, now: Moment) -> [Record] {
        instances.values.filter { $0.type == type.type }.sorted { $0.name < $1.name }.compactMap { instance in
            instance.sightings.first { $0.link == link }?.pointer?.knownAnswerTTL(now: now)
                .map { Record(name: type.name, data: .pointer(instance.name), ttl: $0) }
        }
    }

    func isKnownAnswer(_ name: Name, on link: Int, now: Moment) -> Bool {
        instances[name]?.sightings.first { $0.link == link }?.pointer?.knownAnswerTTL(now: now) != nil
    }

    /// The instance of a browsed type that a record describes.
    private static func subject(of record: Record, types: [BrowsedType]) -> (name: Name, type: String)? {
        switch record.data {
        case .pointer(let target):
            types.first { $0.name == record.name && target.isChild(of: $0.name) }.map { (target, $0.type) }
        case .text(let strings) where strings.reduce(0, { $0 + 1 + $1.count }) > Limits.textBytes:
            nil
        case .location, .text:
            types.first { record.name.isChild(of: $0.name) }.map { (record.name, $0.type) }
        case .address, .onlyTypes:
            nil
        }
    }

    /// - Parameter described: The instances of which the same packet has other records.
    private mutating func learnAddresses(_ records: [Record], _ arrival: Arrival, described: [Name]) -> [Name] {
        var describedByHost: [Name: [Name]] = [:]
        for name in described {
            for host in instances[name]?.indexedHosts ?? [] { describedByHost[host, default: []].append(name) }
        }
        var touched: [Name] = []
        var hosts: [Name: (names: [Name], addresses: Int)] = [:]
        for record in records {
            guard case .address(let address) = record.data, let all = instancesByHost[record.name] else { continue }
            if hosts[record.name] == nil {
                let ends = Array(all.prefix(Limits.instancesPerAddress) + all.suffix(Limits.instancesPerAddress))
                let names = (ends + describedByHost[record.name, default: []]).withoutRepeats()
                hosts[record.name] = (names, 0)
                touched += names
            }
            // Many instances may share a host, so more addresses than we would keep are not even tried.
            guard let (names, count) = hosts[record.name], count < Limits.addressesPerFamily * Family.allCases.count
            else { continue }
            hosts[record.name]?.addresses += 1
            for name in names {
                edit(name, on: arrival.channel.link) { sighting in
                    if sighting.location?.value.host == record.name { sighting.learn(address, record, arrival) }
                }
            }
        }
        return touched
    }

    private mutating func evict(now: Moment) {
        for name in Eviction.victims(among: instances.values) {
            instances[name]?.sightings = []
            settle(name, now: now)
        }
    }

    private mutating func restIfCrowded(now: Moment) {
        if restsUntil == nil, instances.count > Limits.crowd { restsUntil = now + Timing.crowdedGap }
    }

    private mutating func edit(_ name: Name, on link: Int? = nil, _ change: (inout Sighting) -> Void) {
        guard let position = instances.index(forKey: name) else { return }
        for index in instances.values[position].sightings.indices
        where link == nil || instances.values[position].sightings[index].link == link {
            change(&instances.values[position].sightings[index])
        }
    }

    /// Reports, indexes and schedules an instance after its sightings changed.
    private mutating func settle(_ name: Name, now: Moment) {
        if let change = instances[name]?.takeChange() { changes.append(change) }
        guard instances[name]?.sightings.isEmpty == false else { return remove(name) }
        edit(name) { $0.noteGaps(now: now) }
        index(name)
        schedule(name)
    }

    private mutating func schedule(_ name: Name) {
        let deadline = instances[name]?.sightings.compactMap { $0.deadline(jitter) }.min()
        instances[name]?.deadline = deadline
        earliest = earlier(earliest, deadline)
    }

    private mutating func index(_ name: Name) {
        guard let instance = instances[name] else { return }
        let hosts = instance.hosts.withoutRepeats()
        guard hosts != instance.indexedHosts else { return }
        for host in instance.indexedHosts where !hosts.contains(host) {
            if let place = instancesByHost[host]?.firstIndex(of: name) { instancesByHost[host]?.remove(at: place) }
            if instancesByHost[host]?.isEmpty == true { instancesByHost[host] = nil }
        }
        for host in hosts where !instance.indexedHosts.contains(host) {
            instancesByHost[host, default: []].append(name)
        }
        instances[name]?.indexedHosts = hosts
    }

    private mutating func remove(_ name: Name) {
        instances[name]?.sightings = []
        index(name)
        instances[name] = nil
        if instances.isEmpty { earliest = nil }
    }
}
