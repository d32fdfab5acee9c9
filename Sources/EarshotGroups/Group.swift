import Earshot
import EarshotFoundation

/// What the members of a session have in common: topics, shared state, presence, a leader and a clock.
///
/// It takes part from now until the session is left, and keeps the session until then. Groups that are made for one
/// session are one and the same. Members that make none are left out, and notice nothing.
public struct Group: Sendable {
    let hub: Hub

    public init(_ session: Session) { hub = Hub.of(session) }

    /// For a guest that uses its host's maps, so that fifty guests do not keep fifty copies. Its own maps stay empty.
    @_spi(Guests) public init(withoutMaps session: Session) { hub = Hub.of(session, keepsMaps: false) }

    public var session: Session { hub.session }

    /// The topic of one type of message. Publish to it, or iterate it to subscribe.
    ///
    /// It goes by the type's kind, unless it is given another name. One type can then serve several topics.
    public func topic<Value: Message>(_ type: Value.Type, named name: String = Value.kind, keeping: Keeping = .all)
        -> Topic<Value>
    {
        Topic(name: name, keeping: keeping, hub: hub)
    }

    /// A map that all members see alike, a moment after each write.
    /// - Parameters:
    ///   - type: Of its values, which travel as JSON.
    ///   - name: Tells it from the group's other maps.
    ///   - writers: Who may write to it.
    public func shared<Value: Codable & Sendable>(
        _ type: Value.Type, named name: String, writtenBy writers: Writers = .anyone
    )
        -> SharedMap<Value>
    {
        SharedMap(name: name, writers: writers, hub: hub, encode: Record.json, decode: Record.value)
    }

    /// The same map with each value's JSON as it is, for a bridge to another language.
    public func sharedJSON(named name: String) -> SharedMap<Data> {
        SharedMap(name: name, writers: .anyone, hub: hub, encode: { $0 }, decode: { $0 })
    }

    /// Who may write to a map, as this node has opened it.
    public func writers(ofMapNamed name: String) -> Writers {
        hub.leadersMaps.withLock { $0.contains(name) } ? .leader : .anyone
    }

    /// One value for each member, which it sets itself and which goes when it leaves.
    ///
    /// It goes by the type's kind, unless it is given another name.
    public func presence<Value: Message>(_ type: Value.Type, named name: String = Value.kind) -> Presence<Value> {
        Presence(kind: name, hub: hub)
    }

    /// The one member that leads those that are connected, directly or through others. It may be this node, and is
    /// never a guest.
    ///
    /// It is nil for the first two seconds unless a leader is found, and for a moment after one has gone. This is not
    /// consensus: each side of a partition has its own.
    public var leader: Live<Peer?> { hub.live(.leader) { $0.election.leader } }

    /// Whether this node is the ``leader``. It is observable.
    public var isLeader: Bool { leader.current == session.node.peer }

    /// The time that all members share.
    public var clock: GroupClock { GroupClock(hub: hub) }

    /// Waits until there is a leader, the clock is set, and all members have told their state and presence.
    ///
    /// Cancelling ends only the wait.
    /// - Throws: `closed` if the session ends first.
    public func waitUntilReady() async throws { try await hub.waitUntilReady() }
}
