import Earshot

// Connecting to devices, and the lines that go between them.
extension Messenger {
    /// Returns when the device has joined. Cancelling withdraws the invitation.
    public func invite(_ device: any Dialable, timeout: Duration) async throws {
        try await chat.invite(device, timeout: timeout)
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

    /// Withdraws an invitation, or ends the chat with a device or a guest. The group ends it with every device.
    public func disconnect(_ conversation: ConversationID) throws {
        if case .guest = conversation { return removeGuest(conversation) }
        if case .device(let id) = conversation { invitations[id]?.cancel() }
        let chat = try chat
        for member in members(in: conversation) { chat.disconnect(member) }
    }

    /// The entry that it adds tells when the text is delivered, or has failed.
    public func send(_ text: String, to conversation: ConversationID) throws {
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
            try conversation == .group
            ? chat.sendWithReceipt(text, to: recipients)
            : chat.sendWithReceipt(ChatText.Private(text: text), to: recipients)
        let id = add(entry)
        startJob { messenger in
            do {
                try await receipt.waitUntilConfirmed()
                messenger.finish(id, .delivered)
            } catch {
                let missed = (error as? EarshotError)?.peers.map(\.name.escapedForDisplay) ?? []
                let who = missed.isEmpty ? "" : " by \(missed.joined(separator: ", "))"
                messenger.finish(id, .failed, problem: "Not confirmed\(who).")
            }
        }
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

    func readEvents(of chat: Session) async {
        // Who is here as of the event in hand. The session may be further on.
        var present: [Peer] = []
        var events = chat.events.makeAsyncIterator()
        while let event = try? await events.next() {
            switch event {
            case .joined(let peer):
                present.append(peer)
                note("\(peer.name.escapedForDisplay) joined.", about: peer, among: present)
            case .left(let peer, let departure):
                let story = departure.story ?? "was disconnected"
                note("\(peer.name.escapedForDisplay) \(story).", about: peer, among: present)
                present.removeAll { $0 == peer }
            case .message(let message):
                guard let line = ChatText(message) else { continue }
                let isShared = !line.isPrivate && present.contains { $0.id != message.sender.id }
                add(line.text, from: message.sender, in: isShared ? .group : .device(message.sender.id), among: present)
            case .couldNotJoin(let peer, let error):
                note(error.message, about: peer, among: present)
            case .interrupted, .resumed:
                break
            @unknown default:
                break
            }
            publish(.chat(event, in: chat))
        }
    }

    private func note(_ text: String, about peer: Peer, among present: [Peer]) {
        note(text, in: .device(peer.id))
        if Set(present.map(\.id)).count > 1 { note(text, in: .group) }
    }

    private func add(_ text: String, from sender: Peer, in conversation: ConversationID, among present: [Peer]) {
        // In a group the name is all that says who spoke, so it must not be mistaken.
        let label = conversation == .group ? Labels(node: node, company: present).brief(sender) : sender.name
        var entry = Entry(
            conversation: conversation, direction: .incoming, sender: label, text: text, status: .delivered)
        if text.utf8.count > Entry.largestText {
            entry.text = String(decoding: text.utf8.prefix(Entry.largestText), as: UTF8.self)
            entry.problem = "Only the first 64 KiB of \(Int64(text.utf8.count).inBytes) are kept."
        }
        add(entry, name: conversation == .group ? nil : sender.name)
    }
}
