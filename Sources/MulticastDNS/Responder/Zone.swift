/// Stands for those of our records that share a name and type, whatever they hold when they are sent.
enum RecordSet: Hashable {
    case serviceType(Name)
    case pointer(id: Int)
    case location(id: Int)
    case text(id: Int)
    case instanceTypes(id: Int)
    case addresses(Family)
    case hostTypes

    static let allAddresses = Family.allCases.map(RecordSet.addresses)

    var ttl: UInt32 {
        if case .location = self { Timing.locationTTL } else { Timing.ttl }
    }

    /// Whether other responders may answer the same question.
    var isShared: Bool {
        switch self {
        case .serviceType, .pointer: true
        default: false
        }
    }
}

struct Advertisement {
    let id: Int
    let type: Name
    var name: Name
    var port: UInt16
    var text: [[UInt8]]

    var ownSets: [RecordSet] { [.pointer(id: id), .location(id: id), .text(id: id)] }
    var announcedSets: [RecordSet] { ownSets + [.serviceType(type)] }
}

/// The records that we answer for. It exists only while something is advertised.
struct Zone {
    var host: Name
    var advertisements: [Advertisement] = []

    var announcedSets: [RecordSet] {
        (advertisements.flatMap(\.announcedSets) + RecordSet.allAddresses).withoutRepeats()
    }

    func advertisement(_ id: Int) -> Advertisement? {
        advertisements.first { $0.id == id }
    }

    /// Empty when the set does not exist on this link, or no longer exists at all.
    func records(_ set: RecordSet, on link: NetworkLink) -> [Record] {
        func record(_ name: Name, _ data: RecordData) -> Record {
            Record(name: name, data: data, ttl: set.ttl, flushesCache: !set.isShared)
        }
        func records(of id: Int, _ make: (Advertisement) -> Record) -> [Record] {
            advertisement(id).map { [make($0)] } ?? []
        }
        switch set {
        case .serviceType(let type):
            return advertisements.contains { $0.type == type } ? [record(.serviceTypes, .pointer(type))] : []
        case .pointer(let id):
            return records(of: id) { record($0.type, .pointer($0.name)) }
        case .location(let id):
            return records(of: id) { record($0.name, .location(Location(host: host, port: $0.port))) }
        case .text(let id):
            return records(of: id) { record($0.name, .text($0.text)) }
        case .instanceTypes(let id):
            return records(of: id) { record($0.name, .onlyTypes([.txt, .srv])) }
        case .addresses(let family):
            return link.addresses.filter { $0.family == family }.prefix(Limits.addressesPerFamily)
                .map { record(host, .address($0)) }
        case .hostTypes:
            return [record(host, .onlyTypes(link.channels.map { .address($0.family) }))]
        }
    }

    /// A name that is ours alone but lacks the type is answered with NSEC (RFC 6762, 6.1).
    func answers(to question: Question, on link: NetworkLink) -> [RecordSet] {
        func asks(_ type: RecordType) -> Bool { question.type == type || question.type == .any }
        if question.name == host {
            let sets = link.channels.filter { asks(.address($0.family)) }.map { RecordSet.addresses($0.family) }
            return sets.isEmpty ? [.hostTypes] : sets
        }
        var sets: [RecordSet] = []
        for advertisement in advertisements {
            if question.name == advertisement.name {
                if asks(.srv) { sets.append(.location(id: advertisement.id)) }
                if asks(.txt) { sets.append(.text(id: advertisement.id)) }
                if sets.isEmpty { sets.append(.instanceTypes(id: advertisement.id)) }
            } else if question.name == advertisement.type, asks(.ptr) {
                sets.append(.pointer(id: advertisement.id))
            } else if question.name == .serviceTypes, asks(.ptr) {
                sets.append(.serviceType(advertisement.type))
            }
        }
        return sets
    }

    /// What the asker will want next (RFC 6763, 12; RFC 6762, 6.2).
    func additionals(for answers: [RecordSet], on link: NetworkLink) -> [RecordSet] {
        let families = link.channels.map { RecordSet.addresses($0.family) }
        let hostSets = families.count == Family.allCases.count ? families : families + [.hostTypes]
        let wanted = answers.flatMap { answer -> [RecordSet] in
            switch answer {
            case .pointer(let id): [.location(id: id)] + hostSets + [.text(id: id)]
            case .location, .addresses: hostSets
            default: []
            }
        }
        return wanted.withoutRepeats().filter { !answers.contains($0) }
    }

    /// Whether the asker holds the whole set with at least half its TTL left (RFC 6762, 7.1).
    func isKnown(_ set: RecordSet, on link: NetworkLink, among known: [Record]) -> Bool {
        records(set, on: link).allSatisfy { ours in known.contains { $0.ttl >= ours.ttl / 2 && $0.matches(ours) } }
    }

    /// The set that has this record's name and type. A shared record must also have the same content.
    func set(claimedBy record: Record) -> RecordSet? {
        switch record.data {
        case .address(let address):
            record.name == host ? address.family.map(RecordSet.addresses) : nil
        case .location:
            advertisements.first { $0.name == record.name }.map { .location(id: $0.id) }
        case .text:
            advertisements.first { $0.name == record.name }.map { .text(id: $0.id) }
        case .pointer(let target) where record.name == .serviceTypes:
            advertisements.first { $0.type == target }.map { .serviceType($0.type) }
        case .pointer(let target):
            advertisements.first { $0.name == target && $0.type == record.name }.map { .pointer(id: $0.id) }
        case .onlyTypes:
            nil
        }
    }
}

extension Array where Element: Hashable {
    func withoutRepeats() -> [Element] {
        // Nearly always one name, a few times over.
        if let first, allSatisfy({ $0 == first }) { return [first] }
        var seen: Set<Element> = []
        return filter { seen.insert($0).inserted }
    }
}
