internal import Earshot

/// What a browser sees, with one advertisement for each peer ID. Of two that claim an ID, the first keeps it for as
/// long as it answers, so a newcomer cannot make a peer seem lost, and a restarted one is still found.
struct Sightings {
    private static let probeTimeout = Duration.seconds(2)

    private let node: Node
    private var holders: [PeerLabel: Peer] = [:]
    private var seen: Set<Peer> = []

    init(node: Node) { self.node = node }

    /// - Parameter nearby: Oldest first, as is the result.
    mutating func settle(_ nearby: [NearbyPeer]) async -> [NearbyPeer] {
        holders = await withTaskGroup(of: Peer.self) { [holders, seen, node] group in
            for (label, claims) in Dictionary(grouping: nearby, by: { PeerLabel($0.peer) }) {
                let former = claims.first { $0.peer == holders[label] }
                let holder = former ?? claims[0]
                // Those that were seen before have lost to the former holder already.
                let rival = claims.last { $0.peer != holder.peer && (former == nil || !seen.contains($0.peer)) }
                group.addTask {
                    guard let rival else { return holder.peer }
                    let probe = try? await node.probe(holder.exactDestination, timeout: Self.probeTimeout)
                    return probe == nil ? rival.peer : holder.peer
                }
            }
            return await group.reduce(into: [:]) { $0[PeerLabel($1)] = $1 }
        }
        seen = Set(nearby.map(\.peer))
        return nearby.filter { holders[PeerLabel($0.peer)] == $0.peer }
    }
}
