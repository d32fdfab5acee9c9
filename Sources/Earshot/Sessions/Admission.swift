import EarshotProtocol

/// Whom a session lets in. It holds for invitations, for introductions, and for whom `joinNearby` invites.
///
/// Inviting a peer or accepting its invitation by hand is consent to it, whatever the policy; only a group key is
/// required even then.
public struct Admission: Sendable {
    let policy: Policy
    var admitsPaired = false
    var decide: (@Sendable (Invitation) async -> Bool)?

    /// Everyone who can reach this device. Traffic is encrypted, but you do not know to whom.
    public static let anyone = Admission(policy: .anyone)

    /// Devices in the trust store, and other nodes with this one's own identity. A member that is forgotten leaves.
    public static let paired = Admission(policy: .paired, admitsPaired: true)

    /// Only those whom the app invites or accepts into this session, and those whom they introduce.
    public static let invited = Admission(policy: .invited)

    /// Holders of the key. Nothing of the session, not even an invitation's context, goes to anyone else.
    public static func groupKey(_ key: GroupKey) -> Admission { Admission(policy: .groupKey(key.bytes)) }

    /// Each invitation waits in ``Node/pendingInvitations`` for the app's answer. Peers that a member introduces get in.
    public static let asking = Admission(policy: .asking(includingIntroduced: false))

    /// As ``asking``, with a closure that gives the answer.
    /// - Parameters:
    ///   - includingIntroduced: Whether to ask about peers that a member introduces, too.
    ///   - decide: May take minutes, and may run for several invitations at once. Its task is cancelled when the
    ///     invitation expires, is withdrawn or is answered elsewhere.
    public static func asking(
        includingIntroduced: Bool = false, _ decide: @escaping @Sendable (Invitation) async -> Bool
    ) -> Admission {
        Admission(policy: .asking(includingIntroduced: includingIntroduced), decide: decide)
    }

    /// Paired devices get in as under ``paired``, and the closure decides on the others as under
    /// ``asking(includingIntroduced:_:)``.
    public static func pairedOrAsking(
        includingIntroduced: Bool = false, _ decide: @escaping @Sendable (Invitation) async -> Bool
    ) -> Admission {
        Admission(policy: .asking(includingIntroduced: includingIntroduced), admitsPaired: true, decide: decide)
    }
}
