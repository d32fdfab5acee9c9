import Earshot

// Connecting to devices, and the lines that go between them.
extension Messenger {
    /// Returns when the device has joined. Cancelling withdraws the invitation.
    public func invite(_ device: any Dialable, timeout: Duration) async throws {
        try await chat.invite(device, context: ChatGate.context(listing: members), timeout: timeout)
    }

    /// Invites a device of the overview, and returns at once. A failure becomes a note in its conversation.
    public func invite(_ id: PeerID) throws {
        guard invitations[id] == nil, !members.contains(where: { $0.id == id }) else { return }
        startInviting(id, at: try listeners(of: id, taking: .chat)) { $0.note($1, in: .device(id)) }
    }

    /// The same for a device that discovery cannot see. It may have no conversation, so a failure becomes a notice.
    public func invite(link text: String) throws {
        guard let link = PeerLink(text) else {
            throw AppError("invalidArgument", "That is not a whole earshot:// link. Copy it again from the device.")
        }
        guard invitations[link.id] == nil, !members.contains(where: { $0.id == link.id }) else {
            throw AppError("invalidArgument", "That device is connected or invited already.")
        }
        startInviting(link.id, at: [link]) { $0.tell($1, isProblem: true) }
    }

    private func startInviting(
        _ id: PeerID, at listeners: [any Dialable], failed: @escaping @Sendable (isolated Messenger, String) -> Void
    ) {
        invitations[id] = Task {
            do {
                try await reach(listeners) { try await invite($0, timeout: settings.patience) }
            } catch {
                if !(error is CancellationError) { failed(self, AppError(error).message) }
            }
            invitations[id] = nil
            changed()
        }
        changed()
    }

    /// Withdraws an invitation, or ends the chat with a device, which then stays out until it is invited.
    /// For the group, this device leaves it, and bars nobody.
    public func disconnect(_ conversation: ConversationID) throws {
        if case .device(let id) = conversation { invitations[id]?.cancel() }
        let chat = try chat
        for member in members(in: conversation) {
            guard conversation != .group else {
                chat.disconnect(member)
                continue
            }
            // Its `left` event tells of anything that it did not get.
            startJob { _ in try? await chat.remove(member) }
        }
    }

    /// The entry that it adds tells when the text is delivered, or has failed.
    /// - Parameters:
    ///   - text: What to say.
    ///   - chosen: A device gets it as a private line. Nil is ``everyone``, where no line is private.
    public func send(_ text: String, to chosen: ConversationID?) throws {
        let (conversation, isForAll) = (chosen ?? everyone, chosen == nil || chosen == .group)
        try Self.check(text)
        let entry = Entry(
            conversation: conversation, direction: .outgoing, sender: node.peer.name, text: text, status: .sending)
        if case .guest = conversation {
            try requireGuest(conversation)
            add(entry)
            return
        }
        let recipients = members(in: conversation)
        guard !recipients.isEmpty else {
            let who = conversation == .group ? "Nobody is" : "\(name(of: conversation).escapedForDisplay) is not"
            throw AppError("noMembers", "\(who) connected, so that was not sent.")
        }
        let receipt =
            try isForAll
            ? chat.sendWithReceipt(text, to: recipients)
            : chat.sendWithReceipt(ChatText.Private(text: text), to: recipients)
        let (id, absent) = (add(entry), isForAll ? unreachableMembers : nil)
        startJob { await $0.follow(receipt, of: id, to: recipients, notTo: absent) }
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
        if unreachable != nil {
            live[id]?.entry.deliveredTo = recipients.filter { !missed.contains($0) }.map(\.name)
        }
        finish(
            id, problems.isEmpty ? .delivered : .failed,
            problem: problems.isEmpty ? nil : problems.joined(separator: " "))
    }

    /// The conversation of all who are connected. With one device, that is its own.
    public var everyone: ConversationID { isGroup ? .group : members.first.map { .device($0.id) } ?? .group }

    static func check(_ text: String) throws {
        guard !text.isEmpty else { throw AppError("invalidArgument", "The message is empty.") }
        guard text.utf8.count <= Entry.largestText else {
            throw AppError("tooLarge", "A message may have 64 KiB of text, so that was not sent. Send it as a file.")
        }
    }

    func members(in conversation: ConversationID) -> [Peer] {
        members.filter { conversation == .group || conversation == .device($0.id) }
    }

    /// Where a device may take something: its oldest capable listener first.
    func listeners(of id: PeerID, taking ability: Ability) throws -> [any Dialable] {
        let seen = nearby.filter { $0.peer.id == id }
        let capable = seen.filter { $0.abilities.contains(ability) }
            .sorted { Ability.startTime(of: $0) < Ability.startTime(of: $1) }
        let all: [any Dialable] = capable + node.pairedDevices.current.filter { $0.id == id }
        guard !all.isEmpty else {
            let why = seen.isEmpty ? "is not nearby" : "does not take this. Run \"earshot \(ability.command)\" there"
            throw AppError("notFound", "\(name(of: .device(id)).escapedForDisplay) \(why).")
        }
        return all
    }

    /// A line is confirmed once it is in the history, or written out by a face that does so.
    func readEvents(of chat: Session) async {
        var transcript = Transcript(node: node)
        try? await chat.handleEvents(inBatchesOf: Self.linesInOneCommit) { batch in
            let readings = batch.map { transcript.read($0) }
            let areKept = add(readings.flatMap(\.entries)).areKept
            for (index, reading) in readings.enumerated() {
                publish(.chat(batch[index], in: chat))
                guard case .message(let message) = batch[index] else { continue }
                if ChatText(message) != nil, settings.areLinesWrittenOut?() == true { continue }
                // With no history, a face that writes lines out is all that would have kept this one.
                let isKept = areKept && (settings.areLinesWrittenOut == nil || history.isKeeping)
                if let reason = reading.refusal ?? (isKept ? nil : "it could not store the line") {
                    batch.refuse(at: index, reason: reason)
                }
            }
        }
    }
}
