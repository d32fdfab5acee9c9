/// The peers that one session should be linked with: those that members have introduced, and those that `joinNearby`
/// has found. It asks ``Admission`` to invite each, and again with a back-off.
final class KnownPeers {
    private static let finalRefusals: [Reason] = [
        .declined, .noAnswer, .notPaired, .keyRequired, .wrongKey, .removed, .protocolViolation,
    ]

    private let context: Context
    private let session: SessionID
    private let members: Members
    private let admission: Admission
    private var peers = OrderedTable<NodeID, KnownPeer>()
    /// Whom each member has introduced.
    private var vouchedFor: [NodeID: Set<NodeID>] = [:]
    /// Those that are due, and wait for a dial to come free.
    private var waiting = Queue<KnownPeer>()
    /// Until when a large group counts as still forming.
    private var formsUntil: Instant?

    init(of session: SessionID, context: Context, members: Members, admission: Admission) {
        self.session = session
        self.context = context
        self.members = members
        self.admission = admission
    }

    var unreachable: [NamedNode] { peers.values.filter(\.isUnreachable).map(\.node) }

    /// Those that are introduced and no members, and whether any of them is still to have its first try.
    var absent: (peers: [NamedNode], isAnyExpected: Bool) {
        let absent = peers.values.filter { $0.introducer != nil && !members.isMember($0.node.id, of: session) }
        return (
            absent.map(\.node), absent.contains { !$0.hasFailed && admission.wouldInvite($0.node, into: session) }
        )
    }

    func close() {
        for peer in exchange(&peers, with: OrderedTable()).values { peer.alarm.retire() }
    }

    // MARK: Grounds

    /// Replaces those that discovery has found, or that are remembered.
    func setNearby(_ found: [Sighting]) {
        let current = Set(found.map(\.node.id))
        for peer in peers.values where peer.nearbyAddresses != nil && !current.contains(peer.node.id) {
            peer.nearbyAddresses = nil
            groundsChanged(for: peer)
        }
        for sighting in found where sighting.node.id != context.me.id {
            guard let peer = peer(sighting.node),
                exchange(&peer.nearbyAddresses, with: sighting.addresses) != sighting.addresses
            else { continue }
            trySoon(peer, invitesByItself: sighting.invitesByItself)
        }
    }

    func receive(_ introduction: Frame.Introduction, from member: NamedNode) {
        let node = introduction.node.id
        guard node != context.me.id, node != member.id, node.instance != .zero,
            vouchedFor[member.id].map({ $0.count < Limits.introductions || $0.contains(node) }) ?? true,
            let peer = peer(introduction.node), peer.node.role == introduction.node.role
        else { return }
        vouchedFor[member.id, default: []].insert(node)
        guard peer.introduced(introduction, by: member) else { return }
        context.log(.debug, "peer introduced", ["peer": peer.node, "by": member])
        trySoon(peer, invitesByItself: peer.node.isGuest == context.me.isGuest)
        groundsChanged(for: peer)
    }

    func withdrawIntroduction(of node: NodeID, by member: NamedNode) {
        vouchedFor[member.id]?.remove(node)
        guard let peer = peers[node] else { return }
        peer.lose(introducer: member, keepingFor: nil)
        groundsChanged(for: peer)
    }

    func joined(_ node: NodeID) {
        // A link that we made in the peer's place is no sign that the others will make theirs.
        let wasSecondInviter = peers[node].map { $0.isBusy && $0.defersUntil != nil } ?? false
        if peers.count > Limits.smallGroup, !wasSecondInviter { formsUntil = context.now + Timing.secondInviter }
        peers[node]?.startAfresh(at: context.now)
    }

    func left(_ member: NamedNode, _ departure: Departure) {
        // The word of a member that we threw out ends with it.
        for peer in (vouchedFor.removeValue(forKey: member.id) ?? []).sorted().compactMap({ peers[$0] }) {
            let isVoid = departure.isOurDoing || peer.node.isGuest || context.me.isGuest
            peer.lose(introducer: member, keepingFor: isVoid ? nil : Timing.orphanedIntroduction)
            groundsChanged(for: peer)
        }
        guard let peer = peers[member.id] else {
            // One that was lost may be introduced again, and needs no new consent then.
            if departure.reason != .lost { admission.forget(member.id, in: session) }
            return
        }
        if departure.reason == .left || departure.reason == .restarted { peer.dropIntroductions() }
        peer.startAfresh(at: peer.alarm.after(Timing.redial))
        groundsChanged(for: peer)
    }

    /// The one that is known, or a new one if there is room.
    private func peer(_ node: NamedNode) -> KnownPeer? {
        if let known = peers[node.id] { return known }
        guard peers.count < Limits.knownPeers else { return nil }
        let peer = KnownPeer(node, nextTry: context.now + Timing.forever, alarm: Alarm(context.deadlines))
        peer.alarm.ring = { [unowned self] in tick(peer) }
        peers[node.id] = peer
        return peer
    }

    private func groundsChanged(for peer: KnownPeer) {
        let node = peer.node.id
        guard !peer.hasGrounds else { return admission.setIntroducer(of: node, to: peer.introducer, in: session) }
        peer.alarm.retire()
        peers[node] = nil
        if peer.isBusy { waiting.removeAll { $0 === peer } }
        admission.forget(node, in: session)
        if !members.isMember(node, of: session) { context.signal(.roster(session)) }
    }

    // MARK: Dialling

    /// Of two that would both dial, the higher waits. A remembered address waits too, to give discovery its chance.
    private func trySoon(_ peer: KnownPeer, invitesByItself: Bool) {
        let waits = peer.isOnlyRemembered || (invitesByItself && !context.isChooser(with: peer.node.id))
        peer.defersUntil = waits ? peer.defersUntil ?? context.now + Timing.secondInviterInCrowd : nil
        peer.nextTry = min(peer.nextTry, context.now + (waits ? Timing.secondInviter : .zero))
        peer.alarm.wake(at: peer.nextTry)
    }

    /// The node has resumed, or trusts other devices.
    func reconsiderAll() { for peer in peers.values { peer.alarm.wake(at: peer.nextTry) } }

    private func tick(_ peer: KnownPeer) {
        if peer.alarm.isDue(peer.orphaned?.until) {
            peer.dropIntroductions()
            groundsChanged(for: peer)
        }
        if !peer.isBusy { _ = approachIfDue(peer) }
    }

    /// Says whether there was no need to wait for a dial.
    private func approachIfDue(_ peer: KnownPeer) -> Bool {
        let node = peer.node
        guard peers[node.id] === peer, !context.isSuspended, members.link(with: node.id, in: session) == nil,
            peer.alarm.isDue(peer.nextTry)
        else { return true }
        if let formsUntil, let latest = peer.defersUntil, context.now < min(formsUntil, latest) {
            peer.nextTry = peer.alarm.after(min(formsUntil, latest) - context.now)
            return true
        }
        switch admission.approach(node, at: peer.target, introducedTo: peer.introduction?.session, for: session) {
        case .dialling: peer.beginDialling(now: context.now)
        case .notNow: break
        case .tryAgain(let delay): peer.nextTry = peer.alarm.after(delay)
        case .noRoom(let reason):
            peer.nextTry = peer.alarm.after(Timing.longestBackOff)
            report(Failure(.local(reason), peer: node), about: peer)
        case .tooManyDials:
            peer.isBusy = true
            waiting.append(peer)
            return false
        }
        return true
    }

    func handle(_ event: Admission.Event) {
        switch event {
        case .mayInvite(let node, let delay):
            guard let peer = peers[node] else { return }
            if delay > .zero { peer.nextTry = context.now + delay }
            peer.alarm.wake(at: peer.nextTry)
        case .tried(let node, let introducedTo, let failure):
            guard let peer = peers[node] else { return }
            peer.isBusy = false
            guard !members.isMember(node, of: session) else { return }
            // With no failure, a device that was only remembered has joined under its instance.
            peer.backOff()
            if let failure { failed(peer, introducedTo: introducedTo, failure) }
        case .dialFreed:
            while let peer = waiting.popFirst() {
                peer.isBusy = false
                guard approachIfDue(peer) else { return }
            }
        }
    }

    private func failed(_ peer: KnownPeer, introducedTo: SessionID?, _ failure: Failure) {
        var failure = failure
        switch failure.cause {
        case .peer(.notListening):
            // The session that we were introduced to has ended.
            peer.dropIntroductions(to: introducedTo)
            return groundsChanged(for: peer)
        // That is as both apps want it, and no failure to tell them of.
        case .peer(.otherRoom): return admission.leaveAlone(peer.node.id, in: session)
        case .peer(let reason) where Self.finalRefusals.contains(reason),
            .local(let reason) where Self.finalRefusals.contains(reason):
            admission.leaveAlone(peer.node.id, in: session)
        // Another version is told before any key is proved, so it may be an impostor's word. And a later version may
        // have reasons that this one does not know.
        case .transport(.incompatible), .peer(.other), .peer(.full), .peer(.busy), .local(.full), .local(.busy),
            .peer(.replaced):
            break
        case .transport, .wrongIdentity, .reachedSelf, .timedOut:
            failure.cause = KnownPeer.unreachable
        default:
            return
        }
        report(failure, about: peer)
    }

    private func report(_ failure: Failure, about peer: KnownPeer) {
        guard members.takesNotices(in: session), peer.shouldReport(failure.cause, now: context.now) else { return }
        context.log(.info, "could not join", ["peer": peer.node, "why": failure])
        members.couldNotJoin(failure.peer ?? peer.node, failure, in: session)
    }
}
