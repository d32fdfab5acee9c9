import EarshotProtocol
import Observation

/// What a user interface shows of one session and its surroundings.
///
/// It belongs to the actor that calls ``run()``, usually the main one, and changes only there.
@Observable
public final class NearbyModel {
    /// A peer, and how the session stands with it.
    public struct Entry: Hashable, Sendable, Identifiable {
        public let peer: Peer
        public let state: PeerState
        /// For a peer that is not connected, this goes by the ID that it claims.
        public let isPaired: Bool
        /// What to invite. Nil for a member that discovery does not see.
        public let nearby: NearbyPeer?

        public var id: Peer { peer }
    }

    private struct Overview: Equatable {
        var nearby: [Entry] = []
        var members: [Entry] = []
        var invitations: [Invitation] = []
        var isDiscoverable = false
    }

    /// The one that it shows.
    public let session: Session
    private let info: [String: String]
    private var overview = Overview()

    /// - Parameters:
    ///   - session: Give it the policy `.asking`, so that invitations wait in ``invitations``.
    ///   - info: The discovery info to advertise while ``isDiscoverable`` is on.
    public init(session: Session, info: [String: String] = [:]) throws {
        try Validate.discoveryInfo(info)
        self.session = session
        self.info = info
        overview.isDiscoverable = session.node.isAdvertising(service: session.service)
    }

    /// Those that discovery sees, members or not.
    public var nearby: [Entry] { overview.nearby }
    /// The session's members, interrupted ones too.
    public var members: [Entry] { overview.members }
    /// Those that wait for an answer to this session.
    public var invitations: [Invitation] { overview.invitations }

    /// Whether the node advertises the session's service. Setting it starts or stops that.
    public var isDiscoverable: Bool {
        get { overview.isDiscoverable }
        set {
            let (node, service) = (session.node, session.service)
            if newValue {
                try? node.advertise(service: service, info: info)
            } else {
                node.stopAdvertising(service: service)
            }
            overview.isDiscoverable = node.isAdvertising(service: service)
        }
    }

    /// Browses and keeps the model current, until the task is cancelled or the session ends.
    public func run() async {
        let (engine, id, service) = (session.node.engine, session.id, session.service)
        let browser = Browser(engine: engine, service: service)
        defer { browser.stop() }
        let overviews = Latest(engine: engine, signal: .overview) { state in
            let states = state.peerStates(in: id)
            let nearby = state.discovery.nearby.filter { $0.service == service }
            let sightings = Dictionary(nearby.map { ($0.peer, $0) }) { first, _ in first }
            func entry(_ peer: Peer) -> Entry {
                Entry(
                    peer: peer, state: states[peer] ?? .notConnected, isPaired: state.trust.isPaired(peer.id),
                    nearby: sightings[peer])
            }
            return Overview(
                nearby: nearby.map { entry($0.peer) }, members: state.core.members(of: id).map { entry(Peer($0)) },
                invitations: state.invitations(of: engine).filter { $0.decision.session == id },
                isDiscoverable: state.discovery.isAdvertised(service))
        }
        for await latest in overviews.ending(when: { !$0.core.isOpen(id) }) { overview = latest }
    }
}
