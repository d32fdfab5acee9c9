/// A host's part in a mesh: tells its guests of every member, and the other devices of its guests.
///
/// Nobody else speaks of a guest or to one, so guests are in no digest, and each change is told at once.
final class GuestIntroducer {
    private let me: NodeID
    private let tell: Introducer.Tell
    private var members = OrderedTable<NodeID, Membership>()

    init(me: NodeID, tell: @escaping Introducer.Tell) { (self.me, self.tell) = (me, tell) }

    func joined(_ new: Membership) {
        for other in members.values where arePartners(new, other) {
            for (subject, listener) in [(new, other), (other, new)] where hears(listener, of: subject) {
                let introduction = Frame.Introduction(node: subject.peer, session: subject.remoteSession, addresses: [])
                tell(.introduce(introduction), listener.peer.id)
            }
        }
        members[new.peer.id] = new
        if isOurs(new) { tell(.roster(digest: 0, isComplete: true), new.peer.id) }
    }

    func left(_ node: NodeID) {
        guard let gone = members[node] else { return }
        members[node] = nil
        for other in members.values where arePartners(gone, other) && hears(other, of: gone) {
            tell(.withdraw(node), other.peer.id)
        }
    }

    private func isOurs(_ member: Membership) -> Bool { member.peer.host == me }

    /// Whether one of the two is our guest, and the other can be linked with it.
    private func arePartners(_ one: Membership, _ other: Membership) -> Bool {
        let canReach = { (member: Membership) in member.additions.isSuperset(of: [.guests, .relays]) }
        return (isOurs(one) && (isOurs(other) || canReach(other))) || (isOurs(other) && canReach(one))
    }

    /// Another host's guest hears of ours from its own host.
    private func hears(_ listener: Membership, of subject: Membership) -> Bool {
        isOurs(listener) || !listener.peer.isGuest
    }
}
