import EarshotProtocol

/// Whom a session lets in. It holds for invitations, for introductions, and for whom `joinNearby` invites.
///
/// Inviting a peer or accepting its invitation by hand is consent to it, whatever the policy; only a group key is
/// required even then. A member's introduction is no consent, unless you add ``trustingIntroductions``.
public struct Admission: Sendable {
    var policy: Policy
    var admitsPaired = false
    var decide: (@Sendable (Invitation) async -> Bool)?
    var guests: GuestPolicy?
    var decideOnGuests: (@Sendable (Invitation) async -> Bool)?

    /// Everyone who can reach this device. Traffic is encrypted, but you do not know to whom.
    public static let anyone = Admission(policy: .anyone)

    /// Devices in the trust store, and other nodes with this one's own identity. A member that is forgotten leaves.
    public static let paired = Admission(policy: .paired, admitsPaired: true)

    /// Only those whom the app invites or accepts into this session.
    public static let invited = Admission(policy: .invited)

    /// Holders of the key. Nothing of the session, not even an invitation's context, goes to anyone else.
    public static func groupKey(_ key: GroupKey) -> Admission { Admission(policy: .groupKey(key.bytes)) }

    /// Each invitation waits in ``Node/pendingInvitations`` for the app's answer. So does each introduction.
    public static let asking = Admission(policy: .asking(includingIntroduced: true))

    /// As ``asking``, with a closure that gives the answer.
    /// - Parameters:
    ///   - includingIntroduced: Whether to ask about peers that a member introduces, too. If not, they get in.
    ///   - decide: May take minutes, and may run for several invitations at once. Its task is cancelled when the
    ///     invitation expires, is withdrawn or is answered elsewhere.
    public static func asking(
        includingIntroduced: Bool = true, _ decide: @escaping @Sendable (Invitation) async -> Bool
    ) -> Admission {
        Admission(policy: .asking(includingIntroduced: includingIntroduced), decide: decide)
    }

    /// Paired devices get in as under ``paired``, and the closure decides on the others as under
    /// ``asking(includingIntroduced:_:)``.
    public static func pairedOrAsking(
        includingIntroduced: Bool = true, _ decide: @escaping @Sendable (Invitation) async -> Bool
    ) -> Admission {
        Admission(policy: .asking(includingIntroduced: includingIntroduced), admitsPaired: true, decide: decide)
    }

    /// The same, but whoever a member introduces gets in with no question, as in `.invited.trustingIntroductions`.
    ///
    /// Any member can then bring in anyone. It changes nothing for ``paired`` or a group key.
    public var trustingIntroductions: Admission {
        var trusting = self
        switch policy {
        case .invited: trusting.policy = .invitedOrIntroduced
        case .asking: trusting.policy = .asking(includingIntroduced: false)
        default: break
        }
        return trusting
    }

    /// The same, but every guest gets in: this node's own, and those of its members.
    ///
    /// With neither this nor ``askingAboutGuests(_:)``, guests are treated as strangers are. So ``paired``, a group key
    /// and ``invited`` let in none.
    public var admittingGuests: Admission {
        var changed = self
        (changed.guests, changed.decideOnGuests) = (.admit, nil)
        return changed
    }

    /// The same, but the closure decides on each of this node's own guests, and once on all guests of a member.
    ///
    /// ``Invitation/origin`` tells the two apart.
    public func askingAboutGuests(_ decide: @escaping @Sendable (Invitation) async -> Bool) -> Admission {
        var changed = self
        (changed.guests, changed.decideOnGuests) = (.ask, decide)
        return changed
    }
}
