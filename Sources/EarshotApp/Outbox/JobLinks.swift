import Earshot

/// The links that this device makes for jobs of one kind. Jobs for one device share a link, which ends with the last of them.
///
/// Two nodes have at most one link for a purpose. So a job waits while the other device has one for its own jobs. And if both
/// dial at once, their one link joins two sides that only send: it is dropped, and each tries again after a pause of its own.
@MainActor
final class JobLinks {
    private nonisolated static let crossed = "its own invitation has crossed this one"
    private static let mostCrossings = 8

    private let session: Session
    private let patience: Duration
    private var users: [PeerID: Int] = [:]
    /// For each device that is being invited, the jobs that wait for the answer.
    private var waiting: [PeerID: [AsyncStream<Void>.Continuation]] = [:]

    init(for ability: Ability, on node: Node, settings: Messenger.Settings) throws {
        let session = try node.openSession(admitting: settings.consent.outgoing, options: ability.jobOptions)
        (self.session, patience) = (session, settings.patience)
        Task { try? await session.handleEvents { if case .message = $0 { throw Refusal(Self.crossed) } } }
    }

    func leave() async { try? await session.leave() }

    /// - Parameters:
    ///   - device: The ID of the listeners.
    ///   - listeners: Asked again for each try.
    ///   - context: For the invitation.
    ///   - send: May be called again, but only if nothing has arrived.
    func use(
        _ device: PeerID, at listeners: () throws -> [any Dialable], context: [UInt8],
        _ send: @MainActor (Session, Peer) async throws -> Void
    ) async throws {
        users[device, default: 0] += 1
        defer {
            users[device] = users[device].flatMap { $0 > 1 ? $0 - 1 : nil }
            if users[device] == nil { disconnect(device) }
        }
        var (crossings, pause) = (0, Duration.milliseconds(200))
        while true {
            do {
                let peer = try await inTurn(for: device) {
                    try await reach(listeners()) { try await session.invite($0, context: context, timeout: patience) }
                }
                do { return try await send(session, peer) } catch let error as EarshotError
                    where crossings < Self.mostCrossings
                    && (error.code == .notListening
                        || [Self.crossed, TextDoor.onlyOne].contains(where: { error.message.contains($0) }))
                {
                    crossings += 1
                    disconnect(device)
                }
            } catch EarshotError.Code.alreadyMember {
                pause = min(pause * 2, .seconds(5))
            }
            try await session.node.clock.sleep(for: pause * Double.random(in: 0.1...2))
        }
    }

    /// A stranger's person is asked about each invitation, and the first yes would take the other questions down.
    private func inTurn(for device: PeerID, _ invite: @MainActor () async throws -> Peer) async throws -> Peer {
        guard !session.node.isPaired(device) else { return try await invite() }
        while waiting[device] != nil {
            let (turn, end) = AsyncStream<Void>.makeStream()
            waiting[device]?.append(end)
            for await _ in turn {}
            try Task.checkCancellation()
        }
        waiting[device] = []
        defer { for end in waiting.removeValue(forKey: device) ?? [] { end.finish() } }
        return try await invite()
    }

    private func disconnect(_ device: PeerID) {
        for member in session.members.current where member.id == device { session.disconnect(member) }
    }
}
