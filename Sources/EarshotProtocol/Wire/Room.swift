/// Whom a session looks for with `joinNearby`, and what its node advertises. An introduction links no two rooms.
struct Room: Equatable {
    /// With the longest keys and values, both lists then fit an invitation.
    private static let mostEntries = 60

    var required: [String: String] = [:]
    var info: [String: String] = [:]

    /// They belong together if they look for the same, or if either would invite the other by itself. A session that
    /// looks for nothing belongs with any, unless it advertises that it is something else.
    func belongs(with other: Room) -> Bool { required == other.required || wants(other) || other.wants(self) }

    private func wants(_ other: Room) -> Bool {
        !required.isEmpty && required.allSatisfy { other.info[$0] ?? (other.required.isEmpty ? $1 : nil) == $1 }
    }

    func encode(into body: inout [UInt8]) {
        for entries in [required, info] {
            let told = entries.sorted { $0.key < $1.key }.prefix(Self.mostEntries)
            body.append(UInt8(told.count))
            for (key, value) in told {
                body.put(key)
                body.put(value)
            }
        }
    }
}

extension ByteReader {
    mutating func room() throws(Violation) -> Room { Room(required: try entries(), info: try entries()) }

    private mutating func entries() throws(Violation) -> [String: String] {
        var entries: [String: String] = [:]
        for _ in 0..<(try u8()) {
            let key = try text()
            entries[key] = try text()
        }
        return entries
    }
}
