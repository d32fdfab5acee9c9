import EarshotProtocol

/// A peer that waits to be let in. Answer now or later; one that is never answered expires.
public struct Invitation: Hashable, Sendable, Identifiable {
    /// Why the app is asked.
    @nonexhaustive
    public enum Origin: Hashable, Sendable {
        /// The peer has invited this node.
        case peer
        /// A member has introduced the peer.
        case introduction(by: Peer)
        /// `joinNearby` has found the peer, and invites it if you accept.
        case nearby
        /// The peer would be this node's own guest. One that is returning has been let in before, and not forgotten.
        case guest(isReturning: Bool)
        /// The peer is this member's guest. The answer holds for all its guests, for as long as it is a member.
        case guests(of: Peer)
    }

    /// Tells an invitation from all others. Of one node's invitations, a later one has a greater ID.
    public struct ID: Hashable, Comparable, Sendable {
        let serial: Int
        let invited: NodeID

        public static func < (lhs: Self, rhs: Self) -> Bool {
            lhs.serial == rhs.serial ? lhs.invited < rhs.invited : lhs.serial < rhs.serial
        }
    }

    let engine: Engine
    let decision: Decision

    public var id: ID { ID(serial: decision.id.serial, invited: engine.me.node.id) }
    /// The handshake has proved the ID, or will before the peer gets in. The name is only its own word.
    public var peer: Peer { Peer(decision.peer) }
    /// The service type that the peer asks for.
    public var service: String { decision.service }
    /// The ``Session/Options/purpose`` of the inviter's session.
    public var purpose: String { decision.purpose }
    /// Bytes from the inviter, which is not trusted yet.
    public var context: [UInt8] { decision.context }
    /// Whether the peer is in the trust store.
    public var isPaired: Bool { engine.update { $0.trust.isPaired(peer.id) } }
    /// Until it expires.
    public var timeLeft: Duration { max(.zero, decision.deadline - engine.scheduler.now) }

    /// Why the app is asked.
    public var origin: Origin {
        switch decision.kind {
        case .invitation, .lastCheck: .peer
        case .introduction(let member): .introduction(by: Peer(member))
        case .nearby: .nearby
        case .ownGuest(let isReturning): .guest(isReturning: isReturning)
        case .guests(let host): .guests(of: Peer(host))
        }
    }

    /// Lets the peer in. If it is the one that invited, this returns once it has joined, and cancelling turns it away.
    /// - Parameter session: By default the session whose policy asked. An invitation from
    ///   ``Node/invitations(service:)`` has none, and needs one here, with the invitation's ``purpose``.
    public func accept(into session: Session? = nil) async throws {
        guard let id = session?.id ?? decision.session, session?.node.engine ?? engine === engine else {
            throw EarshotError.invalid("Give accept(into:) a session of the node that was invited.")
        }
        try await engine.perform { state in
            if let other = state.core.settings(of: id)?.purpose, other != purpose {
                throw EarshotError.invalid(
                    "The invitation is for \(purpose.quoted), but the session's purpose is \(other.quoted).")
            }
            return state.core.accept(decision.id, into: id)
        }
    }

    /// Turns the peer away. It does nothing if the invitation has been answered or has expired.
    /// - Parameter reason: Shown to the inviter; cut to 255 bytes.
    public func decline(reason: String = "") { engine.update { $0.core.decline(decision.id, text: reason) } }

    public static func == (lhs: Self, rhs: Self) -> Bool { lhs.id == rhs.id }
    public func hash(into hasher: inout Hasher) { hasher.combine(id) }
}

/// The invitations that no session takes by itself, each once. They are taken for as long as this value lives.
public struct Invitations: AsyncSequence, Sendable {
    let service: String
    let hold: Hold

    public func makeAsyncIterator() -> Iterator { Iterator(source: self) }

    public struct Iterator: AsyncIteratorProtocol {
        let source: Invitations
        var lastSerial = 0

        public mutating func next(isolation actor: isolated (any Actor)?) async -> Invitation? {
            let (engine, service, seen) = (source.hold.engine, source.service, lastSerial)
            let next = try? await engine.wait(for: .core(.decisions)) { state in
                state.invitations(of: engine).first {
                    $0.id.serial > seen && $0.decision.session == nil && $0.service == service
                }
            }
            lastSerial = next?.id.serial ?? lastSerial
            return next
        }
    }
}

extension Node {
    /// Every invitation that waits for an answer, oldest first.
    public var pendingInvitations: Latest<[Invitation]> {
        Latest(engine: engine, signal: .core(.decisions)) { [engine] in $0.invitations(of: engine) }
    }

    /// For an app that picks or makes the session after it has seen the invitation.
    ///
    /// With no such sequence, an invitation that no session takes is refused.
    public func invitations(service: String? = nil) throws -> Invitations {
        let service = try checked(service)
        let hold = Hold(engine) { $0.handlers.countInvitationTakers(of: service, change: $1) }
        return Invitations(service: service, hold: hold)
    }
}

extension EngineState {
    func invitations(of engine: Engine) -> [Invitation] {
        core.pendingDecisions.filter { $0.kind != .lastCheck }.map { Invitation(engine: engine, decision: $0) }
    }
}
