import Earshot
import EarshotFoundation
import EarshotLocking
import Observation

/// Who may write to a ``SharedMap``.
public enum Writers: Hashable, Sendable {
    case anyone
    /// For state that needs a referee, such as a score. It guards against mistakes, not against a member that cheats.
    case leader
}

/// A map that all members of a group see alike. Reading it is observable, and iterating gives it after each change.
///
/// A write holds here at once, and reaches the others a moment later. For each key the last write wins: of two members
/// that write before they have heard of each other, the one whose calendar is later, and the other write is gone. So two
/// that add 1 to one number at once add 1, not 2. Give each member a key of its own, or let the leader write.
public final class SharedMap<Value: Codable & Sendable>: Observable, AsyncSequence, Sendable {
    public let name: String
    private let hub: Hub
    private let signal: Signal
    private let cached = Cached<[String: Value]>()
    private let encode: @Sendable (Value) throws -> Data
    private let decode: @Sendable (Data) -> Value?

    init(
        name: String, writers: Writers, hub: Hub, encode: @escaping @Sendable (Value) throws -> Data,
        decode: @escaping @Sendable (Data) -> Value?
    ) {
        (self.encode, self.decode) = (encode, decode)
        if writers == .leader { hub.leadersMaps.withLock { _ = $0.insert(name) } }
        (self.name, self.hub, signal) = (name, hub, hub.driver.signal(for: .map(name: name)))
    }

    /// It leaves out values that do not decode, which another version of the app may have written.
    public var values: [String: Value] {
        signal.noteAccess()
        return cached.value(for: signal) {
            hub.driver.read { $0.replica.maps[name] ?? [:] }.compactMapValues { $0.value.flatMap(decoded) }
        }
    }

    public subscript(key: String) -> Value? {
        signal.noteAccess()
        return hub.driver.read { $0.replica[Entry.Place(map: name, key: key)] }?.value.flatMap(decoded)
    }

    public subscript(key: String, default fallback: @autoclosure () -> Value) -> Value { self[key] ?? fallback() }

    /// It never waits.
    /// - Throws: `tooLarge` for a value of more than 256 KiB, or once the group's maps hold 4 MiB; `notPermitted` if only
    ///   the leader writes and this node is not that; or `closed`.
    public func set(_ value: Value, for key: String) throws {
        let json: Data
        do { json = try encode(value) } catch {
            throw EarshotError(.invalidArgument, "The value cannot be written as JSON: \(error)", cause: error)
        }
        try write(json, for: key)
    }

    /// A write like any other, and it throws as ``set(_:for:)`` does.
    public func remove(_ key: String) throws { try write(nil, for: key) }

    private func decoded(_ json: Data) -> Value? {
        if let value = decode(json) { return value }
        hub.complainOfUndecodable("value of the shared map \"\(name)\"")
        return nil
    }

    private func write(_ json: Data?, for key: String) throws {
        let (node, isLeaders) = (hub.session.node, hub.leadersMaps.withLock { $0.contains(name) })
        try hub.driver.write { state in
            let place = Entry.Place(map: name, key: key)
            guard isLeaders else { return try state.write(json, at: place, wallTime: node.clock.wallTime) }
            guard state.election.leader == node.peer else {
                let leader = state.election.leader.map { "that is \($0)" } ?? "there is none yet"
                throw EarshotError(.notPermitted, "Only the leader writes to \"\(name)\", and \(leader).")
            }
            try state.writeAsLeader(json, at: place, wallTime: node.clock.wallTime)
        }
    }

    public func makeAsyncIterator() -> Live<[String: Value]>.Iterator {
        Live(signal: signal) { self.values }.makeAsyncIterator()
    }
}
