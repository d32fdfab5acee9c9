/// The Mesh part: works out whom each session should be linked with, and tells its members of each other.
///
/// It sees no connection, and lets nobody in: it only proposes peers to ``Admission``.
final class Mesh {
    private struct Group {
        let known: KnownPeers
        let introducer: Introducer
        let guests: GuestIntroducer
        /// Set while the session invites whom it finds.
        var nearby: [Sighting]?
    }

    private let context: Context
    private let members: Members
    private let admission: Admission
    private var groups = OrderedTable<SessionID, Group>()
    private var paired: [Contact] = []

    init(_ context: Context, members: Members, admission: Admission) {
        self.context = context
        self.members = members
        self.admission = admission
    }

    func open(_ session: SessionID) {
        let tell: Introducer.Tell = { [members] in members.tell($0, to: $1, in: session) }
        groups[session] = Group(
            known: KnownPeers(of: session, context: context, members: members, admission: admission),
            introducer: Introducer(
                of: session, context: context, isKeepingUp: { [members] in members.isKeepingUp($0, in: session) },
                tell: tell), guests: GuestIntroducer(me: context.me.id, tell: tell))
    }

    func close(_ session: SessionID) {
        groups[session]?.introducer.close()
        groups[session]?.known.close()
        groups[session] = nil
    }

    func unreachable(in session: SessionID) -> [NamedNode] { groups[session]?.known.unreachable ?? [] }

    /// Those that are introduced and no members. Nil while more may be introduced, or one is still to be tried.
    func absent(from session: SessionID) -> [NamedNode]? {
        guard let group = groups[session] else { return [] }
        guard group.introducer.hasHeardFromAll, case (let peers, false) = group.known.absent else { return nil }
        return peers
    }

    // MARK: What the node learns

    /// Whom the session is to invite by itself. Nil stops that.
    func setNearby(_ sightings: [Sighting]?, in session: SessionID) {
        groups[session]?.nearby = sightings
        refreshNearby(in: session)
    }

    func setPaired(_ devices: [Contact]) {
        paired = devices
        groups.keys.forEach(refreshNearby)
        reconsiderAll()
    }

    func reconsiderAll() { for group in groups.values { group.known.reconsiderAll() } }

    private func refreshNearby(in session: SessionID) {
        guard let group = groups[session] else { return }
        var found = group.nearby ?? []
        if group.nearby != nil, !paired.isEmpty {
            // Where multicast is blocked, a paired device may still be where it was last.
            let present = Set(members.peers(in: session).map(\.id.key))
            for device in paired
            where !present.contains(device.key) && context.sightings[device.key] == nil && !device.addresses.isEmpty {
                let node = NamedNode(id: NodeID(key: device.key, instance: .zero), name: device.name)
                found.append(Sighting(node: node, addresses: device.addresses, invitesByItself: true))
            }
        }
        group.known.setNearby(found)
    }

    // MARK: From the parts below

    func handle(_ event: Admission.Event, in session: SessionID) { groups[session]?.known.handle(event) }

    /// Whether introductions count that come from this member. A guest listens to its host alone, and nobody to a guest.
    private func isNeighbour(_ member: NamedNode) -> Bool { context.me.host.map { $0 == member.id } ?? !member.isGuest }

    func handle(_ event: Members.Event, of member: Membership) {
        guard let group = groups[member.session], case let peer = member.peer else { return }
        switch event {
        case .joined(let addresses):
            group.known.joined(peer.id)
            guard member.isMesh else { break }
            group.guests.joined(member)
            if isNeighbour(peer) { group.introducer.joined(member, at: addresses) }
        case .left(let departure):
            group.known.left(peer, departure)
            group.introducer.left(peer.id, departure.reason)
            group.guests.left(peer.id)
        case .moved(let addresses): return group.introducer.moved(peer.id, to: addresses)
        case .told where !isNeighbour(peer): return
        case .told(.introduce(let introduction)):
            guard context.me.isGuest || introduction.node.host ?? peer.id == peer.id else { return }
            return group.known.receive(introduction, from: peer)
        case .told(.withdraw(let node)):
            // A host that has parted from one end of a guest's link carries it no more.
            members.endLinks(in: member.session) { $0.id == node && (context.me.isGuest || $0.host == peer.id) }
            return group.known.withdrawIntroduction(of: node, by: peer)
        case .told(.roster(let digest, let isComplete)):
            return group.introducer.receive(digest: digest, isComplete: isComplete, from: peer.id)
        case .told(.known(let tags)): return group.introducer.receive(known: tags, from: peer.id)
        case .told: return
        }
        if group.nearby != nil, paired.contains(where: { $0.key == peer.id.key }) { refreshNearby(in: member.session) }
    }
}
