import EarshotProtocol

/// A node that discovery sees. All of it is that node's own claim, until a connection proves the ID.
public struct NearbyPeer: Hashable, Sendable, Identifiable {
    /// Who it claims to be, until a handshake proves it.
    public let peer: Peer
    /// The service type that it advertises.
    public let service: String
    /// The discovery info that it advertises.
    public let info: [String: String]
    /// Where it says that it listens.
    public internal(set) var addresses: [Address]
    let invitesByItself: Bool
    /// Whether it says that its identity is a throw-away one, which is not worth remembering.
    public internal(set) var isEphemeral = false

    public var id: Peer { peer }

    var sighting: Sighting {
        Sighting(node: peer.node, addresses: addresses.map(\.raw), invitesByItself: invitesByItself)
    }
}

/// Looks for the nodes that advertise one service type, until it is stopped or released.
///
/// Iterating gives `found` for each peer that is there already, and then each change. Any number of tasks may iterate.
public final class Browser: AsyncSequence, Sendable {
    @nonexhaustive
    public enum Event: Hashable, Sendable {
        case found(NearbyPeer)
        /// Its info or its addresses have changed.
        case changed(NearbyPeer)
        case lost(NearbyPeer)
    }

    /// The service type that it looks for.
    public let service: String
    private let hold: Hold

    init(engine: Engine, service: String) {
        self.service = service
        hold = Hold(engine) { $0.discovery.countBrowsers(of: service, change: $1) }
    }

    /// The peers in sight, oldest first.
    public var peers: Latest<[NearbyPeer]> {
        Latest(engine: hold.engine, signal: .overview) { [service] state in
            state.discovery.nearby.filter { $0.service == service }
        }
        .ending { [hold] _ in hold.isReleased }
    }

    /// Ends the search, and every iteration.
    public func stop() { hold.release() }

    public func makeAsyncIterator() -> Iterator { Iterator(snapshots: peers.makeAsyncIterator()) }

    public struct Iterator: AsyncIteratorProtocol {
        var snapshots: Latest<[NearbyPeer]>.Iterator
        var known: [NearbyPeer] = []
        var pending: ArraySlice<Event> = []

        public mutating func next(isolation actor: isolated (any Actor)?) async -> Event? {
            while pending.isEmpty {
                guard let peers = await snapshots.next(isolation: actor) else { return nil }
                let before = Dictionary(uniqueKeysWithValues: known.map { ($0.peer, $0) })
                let present = Set(peers.map(\.peer))
                pending += known.filter { !present.contains($0.peer) }.map(Event.lost)
                pending += peers.compactMap { peer in
                    guard let old = before[peer.peer] else { return .found(peer) }
                    return old.info == peer.info && old.addresses == peer.addresses ? nil : .changed(peer)
                }
                known = peers
            }
            return pending.popFirst()
        }
    }
}
