/// The instances of the browsed types. Addresses are kept with the instances that need them, and nowhere else.
struct ServiceCache {
    let jitter: Jitter
    private(set) var instances: [Name: Instance] = [:]
    private(set) var instancesByHost: [Name: Set<Name>] = [:]
    /// Candidates for eviction, oldest first. Some have since been resolved or removed.
    private(set) var newcomers: [Name] = []
    /// Never later than any instance's deadline. Only a sweep moves it later, so a packet costs no scan.
    private var earliest: Moment?
    private var changes: [ServiceChange] = []

    init(jitter: Jitter) {
        self.jitter = jitter
    }

    var nextDeadline: Moment? {
        instances.isEmpty ? nil : earliest
    }

    mutating func takeChanges() -> [ServiceChange] {
        defer { changes = [] }
        return changes
    }

    mutating func learn(_ records: [Record], _ arrival: Arrival, types: [BrowsedType]) {
        var touched: [Name] = []
        for record in records {
            guard let (name, type) = Self.subject(of: record, types: types) else { continue }
            if instances[name] == nil {
                guard record.ttl > 0, makeRoom() else { continue }
                instances[name] = Instance(type: type, name: name)
                newcomers.append(name)
            }
            let link = arrival.channel.link
            if record.ttl > 0, instances[name]?.sightings.contains(where: { $0.link == link }) == false {
                instances[name]?.sightings.append(Sighting(link: link))
            }
            edit(name, on: link) { [jitter] in $0.learn(record, arrival, jitter) }
            if touched.last != name { touched.append(name) }
        }
        // Addresses come second, so that their place in the packet does not matter.
        for name in touched { index(name) }
        touched += learnAddresses(records, arrival)
        for name in touched.withoutRepeats() { settle(name, now: arrival.time) }
    }

    /// Expires records, judges silent instances, and returns what must be asked now.
    mutating func sweep(now: Moment) -> [Ask] {
        guard let earliest, earliest <= now else { return [] }
        if now - earliest > Timing.stall { reprieve(now: now) }
        let inBatch = instances.values.contains { $0.sightings.contains { $0.liveness?.startsBatch(now: now) == true } }
        let due = instances.values.filter { instance in
            instance.deadline ?? now <= now
                || inBatch && instance.sightings.contains { $0.liveness?.joinsBatch(now: now) == true }
        }
        var asks: [Ask] = []
        for instance in due.sorted(by: { $0.name < $1.name }) {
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

    private mutating func learnAddresses(_ records: [Record], _ arrival: Arrival) -> [Name] {
        var touched: [Name] = []
        var counts: [Name: Int] = [:]
        for record in records {
            guard case .address(let address) = record.data, let names = instancesByHost[record.name] else { continue }
            // Many instances may share a host, so more addresses than we would keep are not even tried.
            let count = counts[record.name, default: 0]
            guard count < Limits.addressesPerFamily * Family.allCases.count else { continue }
            counts[record.name] = count + 1
            if count == 0 { touched += names.sorted() }
            for name in names {
                edit(name, on: arrival.channel.link) { sighting in
                    if sighting.location?.value.host == record.name { sighting.learn(address, record, arrival) }
                }
            }
        }
        return touched
    }

    /// Only unresolved instances are evicted: a flood must not push out the peers that we have.
    private mutating func makeRoom() -> Bool {
        func isUnresolved(_ name: Name) -> Bool { instances[name].map { $0.reported == nil } ?? false }
        if newcomers.count >= 2 * Limits.instances { newcomers = newcomers.filter(isUnresolved).withoutRepeats() }
        while instances.count >= Limits.instances, !newcomers.isEmpty {
            let name = newcomers.removeFirst()
            if isUnresolved(name) { remove(name) }
        }
        return instances.count < Limits.instances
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
        let hosts = instance.hosts
        guard hosts != instance.indexedHosts else { return }
        for host in instance.indexedHosts {
            instancesByHost[host]?.remove(name)
            if instancesByHost[host]?.isEmpty == true { instancesByHost[host] = nil }
        }
        for host in hosts { instancesByHost[host, default: []].insert(name) }
        instances[name]?.indexedHosts = hosts
    }

    private mutating func remove(_ name: Name) {
        instances[name]?.sightings = []
        index(name)
        instances[name] = nil
        if instances.isEmpty { earliest = nil }
    }
}
