import Earshot
import EarshotFoundation

/// The latest write to one key of a shared map.
struct Entry: Codable, Equatable {
    struct Place: Hashable, Comparable {
        let map: String
        let key: String

        static func < (lhs: Self, rhs: Self) -> Bool { (lhs.map, lhs.key) < (rhs.map, rhs.key) }
    }

    let map: String
    let key: String
    /// A hybrid logical clock for this key: the writer's calendar in microseconds, or one more than the write that it replaced.
    let stamp: Int64
    /// JSON. Nil is a *tombstone*, which keeps an older write from coming back.
    let value: Data?

    var place: Place { Place(map: map, key: key) }
    /// With an allowance for keeping it.
    var size: Int { map.utf8.count + key.utf8.count + (value?.count ?? 0) + 128 }

    var isValid: Bool {
        max(map.utf8.count, key.utf8.count) <= Replica.longestKey && value?.count ?? 0 <= Replica.largestValue
    }

    /// Writes with one stamp are ordered by their bytes, so that all members pick the same.
    func replaces(_ other: Entry) -> Bool {
        stamp != other.stamp ? stamp > other.stamp : (other.value ?? Data()).lexicographicallyPrecedes(value ?? Data())
    }

    /// FNV-1a. It only has to tell honest copies apart.
    fileprivate var hash: UInt64 {
        let name = Array(map.utf8) + [0xFF] + key.utf8 + [0xFF] + Framing.bytes(of: stamp)
        return (name + (value ?? Data())).reduce(0xCBF2_9CE4_8422_2325) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 }
    }
}

/// This member's copy of all shared maps. For each key the last write wins, so copies agree in whatever order writes come.
struct Replica {
    enum Merging {
        case stored, known, outdated, noRoom
    }

    static let longestKey = 255
    static let largestValue = 256 << 10
    /// What this member writes must fit in this.
    static let capacity = 4 << 20
    /// Parts that were full may merge, so what others have written gets more room.
    static let capacityForMerging = 8 * capacity
    /// Beyond this many, the older half is forgotten.
    static let mostTombstones = 20_000

    private(set) var maps: [String: [String: Entry]] = [:]
    /// Equal copies have equal ones.
    private(set) var digest: UInt64 = 0
    private var size = 0
    private var tombstones = 0

    var places: Set<Entry.Place> { Set(maps.values.flatMap(\.values).map(\.place)) }

    subscript(place: Entry.Place) -> Entry? { maps[place.map]?[place.key] }

    mutating func write(_ value: Data?, at place: Entry.Place, wallTime: Duration) throws {
        let last = self[place]?.stamp ?? 0
        let entry = Entry(
            map: place.map, key: place.key, stamp: max(wallTime.nanoseconds / 1000, min(last, .max - 1) + 1),
            value: value)
        guard entry.isValid else {
            throw EarshotError(
                .tooLarge,
                "A shared map's name and keys may have \(Self.longestKey) bytes, and a value 256 KiB of JSON.")
        }
        guard hasRoom(for: entry, within: Self.capacity) else {
            throw EarshotError(.tooLarge, "The group's shared maps are full, at 4 MiB together. Remove keys first.")
        }
        store(entry)
    }

    mutating func merge(_ entry: Entry) -> Merging {
        if let old = self[entry.place], !entry.replaces(old) { return old.replaces(entry) ? .outdated : .known }
        guard entry.isValid, hasRoom(for: entry, within: Self.capacityForMerging) else { return .noRoom }
        store(entry)
        return .stored
    }

    private func hasRoom(for entry: Entry, within limit: Int) -> Bool {
        let growth = Self.liveSize(of: entry) - Self.liveSize(of: self[entry.place])
        return growth <= 0 || size + growth <= limit
    }

    private static func liveSize(of entry: Entry?) -> Int { entry?.value == nil ? 0 : entry?.size ?? 0 }

    private mutating func store(_ entry: Entry) {
        if let old = maps[entry.map, default: [:]].updateValue(entry, forKey: entry.key) { count(old, -1) }
        count(entry, 1)
        guard tombstones > Self.mostTombstones else { return }
        let all = maps.values.flatMap(\.values).filter { $0.value == nil }
        for old in all.sorted(by: { ($0.stamp, $0.place) < ($1.stamp, $1.place) }).prefix(tombstones / 2) {
            maps[old.map]?[old.key] = nil
            if maps[old.map]?.isEmpty == true { maps[old.map] = nil }
            count(old, -1)
        }
    }

    private mutating func count(_ entry: Entry, _ sign: Int) {
        digest ^= entry.hash
        size += sign * Self.liveSize(of: entry)
        if entry.value == nil { tombstones += sign }
    }
}
