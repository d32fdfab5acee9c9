import Earshot

/// The one mesh that all connected devices are in: who is invited into it, and the lines that go out through it.
@MainActor
public final class ChatSession {
    public nonisolated let session: Session
    let neighbours: Neighbours
    private let settings: Messenger.Settings
    private let timeline: Timeline
    private let updates: Updates
    private let tasks = Tasks()
    private var invitations: [PeerID: Task<Void, Never>] = [:]

    static func open(on node: Node, settings: Messenger.Settings, questions: Questions, updates: Updates) throws
        -> Session
    {
        let gate = ChatGate(node: node) { await questions.ask(about: $0, .chat, wish: $1) }
        let admission = settings.consent.admission(
            asking: {
                await settings.asksOnceForGroup
                    ? gate.admits($0) : questions.ask(about: $0, .chat, wish: "wants to chat")
            }, passingOver: { await updates.tell($0) })
        return try node.openSession(
            admitting: admission, options: Ability.chatOptions(memberLimit: settings.memberLimit))
    }

    init(_ session: Session, settings: Messenger.Settings, neighbours: Neighbours, timeline: Timeline, updates: Updates)
    {
        (self.session, self.settings, self.neighbours) = (session, settings, neighbours)
        (self.timeline, self.updates) = (timeline, updates)
    }

    func stop() async {
        for invitation in invitations.values { invitation.cancel() }
        try? await session.leave()
        await tasks.waitUntilEnded()
    }

    // MARK: Members

    /// Interrupted ones too.
    public nonisolated var members: [Peer] { session.members.current }

    /// The conversation of all who are connected. With one device, that is its own.
    public nonisolated var everyone: ConversationID {
        isGroup ? .group : members.first.map { .device($0.id) } ?? .group
    }

    nonisolated var isGroup: Bool { !members.isEmpty && Set((members + unreachableMembers).map(\.id)).count > 1 }

    /// Those of the group that this device has agreed to and cannot connect with.
    private nonisolated var unreachableMembers: [Peer] {
        session.states.current.filter { $0.value == .unreachable }.keys.sorted { $0.id < $1.id }
    }

    nonisolated func members(in conversation: ConversationID) -> [Peer] {
        members.filter { conversation == .group || conversation == .device($0.id) }
    }

    func isInviting(_ device: PeerID) -> Bool { invitations[device] != nil }

    /// Returns when the device has joined. Cancelling withdraws the invitation.
    @discardableResult
    public nonisolated func invite(_ device: any Dialable, timeout: Duration) async throws -> Peer {
        try await session.invite(device, context: ChatGate.context(listing: members), timeout: timeout)
    }

    /// Invites a device of the overview, and returns at once. A failure becomes a note in its conversation.
    public func invite(_ id: PeerID) throws {
        guard !isInviting(id), members(in: .device(id)).isEmpty else { return }
        startInviting(id, at: try neighbours.listeners(of: id, taking: .chat)) {
            self.timeline.note($0, in: .device(id))
        }
    }

    /// The same for a device that discovery cannot see. It may have no conversation, so a failure becomes a notice.
    public func invite(link text: String) throws {
        guard let link = PeerLink(text) else {
            throw AppError("invalidArgument", "That is not a whole earshot:// link. Copy it again from the device.")
        }
        guard !isInviting(link.id), members(in: .device(link.id)).isEmpty else {
            throw AppError("invalidArgument", "That device is connected or invited already.")
        }
        startInviting(link.id, at: [link]) { self.updates.tell($0, isProblem: true) }
    }

    private func startInviting(
        _ id: PeerID, at listeners: [any Dialable], failed: @escaping @MainActor (String) -> Void
    ) {
        invitations[id] = Task {
            do {
                _ = try await reach(listeners) { try await invite($0, timeout: settings.patience) }
            } catch {
                if !(error is CancellationError) { failed(AppError(error).message) }
            }
            invitations[id] = nil
            updates.changed()
        }
        updates.changed()
    }

    /// Withdraws an invitation, or ends the chat with a device, which then stays out until it is invited.
    /// For the group, this device leaves it, and bars nobody.
    public func disconnect(_ conversation: ConversationID) {
        if case .device(let id) = conversation { invitations[id]?.cancel() }
        for member in members(in: conversation) {
            guard conversation != .group else {
                session.disconnect(member)
                continue
            }
            // Its `left` event tells of anything that it did not get.
            tasks.start { try? await self.session.remove(member) }
        }
    }

    // MARK: Lines

    func send(_ text: String, to chosen: ConversationID?) throws {
        let (conversation, isForAll) = (chosen ?? everyone, chosen == nil || chosen == .group)
        let recipients = members(in: conversation)
        guard !recipients.isEmpty else {
            let who =
                conversation == .group ? "Nobody is" : "\(neighbours.name(of: conversation).escapedForDisplay) is not"
            throw AppError("noMembers", "\(who) connected, so that was not sent.")
        }
        let receipt =
            try isForAll
            ? session.sendWithReceipt(text, to: recipients)
            : session.sendWithReceipt(ChatText.Private(text: text), to: recipients)
        let id = timeline.add(
            Entry(
                conversation: conversation, direction: .outgoing, sender: session.node.peer.name, text: text,
                status: .sending))
        let absent = isForAll ? unreachableMembers : nil
        tasks.start { await self.follow(receipt, of: id, to: recipients, notTo: absent) }
    }

    /// A line is delivered only if everyone has it, those of the group whom this device cannot reach too.
    /// `unreachable` is nil for a private line.
    private func follow(_ receipt: Receipt, of id: Entry.ID, to recipients: [Peer], notTo unreachable: [Peer]?) async {
        let absent = unreachable ?? []
        let names = { (peers: [Peer]) in peers.map(\.name.escapedForDisplay).listed }
        var missed: [Peer] = []
        var problems = absent.isEmpty ? [] : ["Not sent to \(names(absent)), whom this device cannot reach."]
        do { try await receipt.waitUntilConfirmed() } catch {
            missed = (error as? EarshotError).flatMap { $0.peers.isEmpty ? nil : $0.peers } ?? recipients
            // One that is still here has refused it, and said why.
            let isRefused = missed.contains(where: members.contains)
            problems.append(isRefused ? AppError(error).message : "Not confirmed by \(names(missed)).")
        }
        timeline.finish(
            id, problems.isEmpty ? .delivered : .failed,
            problem: problems.isEmpty ? nil : problems.joined(separator: " "),
            deliveredTo: unreachable.map { _ in recipients.filter { !missed.contains($0) }.map(\.name) })
    }
}
