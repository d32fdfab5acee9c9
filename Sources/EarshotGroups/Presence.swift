import Earshot
import EarshotFoundation
import Observation

/// One value for each member, such as a status or a cursor. Reading it is observable, and iterating gives it after each
/// change.
///
/// Each member sets its own, which goes when it leaves. A member that is slow or away gets only the newest.
public final class Presence<Value: Message>: Observable, AsyncSequence, Sendable {
    private let kind: String
    private let hub: Hub
    private let signal: Signal
    private let cached = Cached<[Peer: Value]>()

    init(kind: String, hub: Hub) {
        (self.kind, self.hub, signal) = (kind, hub, hub.driver.signal(for: .presence(kind: kind)))
    }

    /// Of this node and each member that has set one. It leaves out values that do not decode.
    public var values: [Peer: Value] {
        signal.noteAccess()
        return cached.value(for: signal) {
            let encoded = hub.driver.read { state in
                var all = state.neighbours.compactMapValues { $0.presence[kind] }
                all[hub.session.node.peer] = state.presence[kind]
                return all
            }
            let values = encoded.compactMapValues { try? Value.decoded(from: Array($0)) }
            if values.count < encoded.count { hub.complainOfUndecodable("presence of the kind \"\(kind)\"") }
            return values
        }
    }

    public subscript(member: Peer) -> Value? { values[member] }

    /// The members that have gone quiet, whose values may be out of date. They stay until the session's grace period ends.
    public var interrupted: Live<Set<Peer>> { hub.live(.interruptions, \.interrupted) }

    /// Sets this node's value, or with nil takes it away. It never waits.
    /// - Throws: `tooLarge` for more than 16 KiB, or for a 33rd kind of presence; or `closed`.
    public func set(_ value: Value?) throws {
        let encoded = try value.map { Data(try $0.encodedMessage().bytes) }
        try hub.driver.write { try $0.setPresence(encoded, of: kind) }
    }

    public func makeAsyncIterator() -> Live<[Peer: Value]>.Iterator {
        Live(signal: signal) { self.values }.makeAsyncIterator()
    }
}
