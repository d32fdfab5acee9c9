import Earshot

/// A browser that is here, or that is let in when it comes again.
struct Guest {
    let id: PeerID
    let name: String
    /// Nil while it is not a member.
    var peer: Peer?
}

// Guests are people with a browser. Their transport is the caller's; their conversations are here.
extension Messenger {
    /// A star, so that no guest learns of another or of a device. The owner is asked about each that is new.
    public func openGuestSession() throws -> Session {
        let admission = Admission.invited.askingAboutGuests { invitation in
            guard case .guest(let isReturning) = invitation.origin else { return false }
            return isReturning ? true : await self.ask(aboutGuest: invitation)
        }
        // A phone may lie in a pocket for days. Its lines wait in the history, and not in the session.
        let session = try node.openSession(
            admitting: admission, options: .init(purpose: "guests", topology: .star, gracePeriod: .seconds(Int32.max)))
        guestSession = session
        startJob { messenger in
            var events = session.events.makeAsyncIterator()
            while (try? await events.next(isolation: messenger)) != nil { messenger.changed() }
        }
        return session
    }

    private func ask(aboutGuest invitation: Invitation) async -> Bool {
        let wish = "wants to join as a guest, until you remove it"
        return await ask(
            prompt(.guest, from: invitation.peer.name, wish: wish, timeLeft: invitation.timeLeft), expiringAfter: nil)
    }

    public func guestID(of conversation: ConversationID) -> PeerID? { guests[conversation]?.id }

    public func rememberGuest(_ id: PeerID, named name: String) {
        guests[ConversationID(guest: id)] = guests[ConversationID(guest: id)] ?? Guest(id: id, name: name)
        changed()
    }

    public func forgetGuest(_ conversation: ConversationID) {
        guests[conversation] = nil
        changed()
    }

    /// For one that is away, and so has no visit whose end would tell of it.
    public func noteRemoval(ofGuest conversation: ConversationID) {
        if let guest = guests[conversation] { note("\(guest.name.escapedForDisplay) was removed.", in: conversation) }
        forgetGuest(conversation)
    }

    public func guestJoined(_ peer: Peer) {
        let id = ConversationID(guest: peer.id)
        let isBack = exchange(&guests[id], with: Guest(id: peer.id, name: peer.name, peer: peer)) != nil
        note("\(peer.name.escapedForDisplay) \(isBack ? "is back" : "joined as a guest").", in: id)
    }

    /// `story` follows its name, as in "was removed".
    public func guestLeft(_ id: ConversationID, story: String) {
        guard let guest = try? requireGuest(id) else { return }
        for running in live.values where running.entry.conversation == id && !running.isBeingStored {
            running.cancel?()
            finish(running.entry.id, .failed, problem: "\(guest.name.escapedForDisplay) \(story) before this arrived.")
        }
        note("\(guest.name.escapedForDisplay) \(story).", in: id)
        guests[id]?.peer = nil
    }

    public func receive(_ text: String, fromGuest id: ConversationID) throws {
        try Self.check(text)
        let guest = try requireGuest(id)
        let entry = Entry(conversation: id, direction: .incoming, sender: guest.name, text: text, status: .delivered)
        guard add([(entry, nil)]).areKept else { throw AppError("storage", "The message could not be stored.") }
    }

    /// The guest's page has the texts up to this one.
    public func guest(_ id: ConversationID, hasSeen last: Entry.ID) {
        for entry in live.values.map(\.entry)
        where entry.conversation == id && entry.id <= last && entry.transfer == nil {
            finish(entry.id, .delivered)
        }
    }

    /// The files are delivered once the guest has fetched each of them.
    /// - Parameters:
    ///   - transfer: With every file as an item.
    ///   - id: The guest.
    ///   - withdraw: Called if the owner cancels.
    public func offer(_ transfer: Transfer, toGuest id: ConversationID, withdraw: @escaping @Sendable () -> Void) throws
    {
        try requireGuest(id)
        let entry = add(
            Entry(conversation: id, direction: .outgoing, sender: node.peer.name, status: .waiting, transfer: transfer))
        live[entry]?.cancel = { [weak self] in
            withdraw()
            Task { await self?.finish(entry, .cancelled) }
        }
    }

    public func guestFetched(item index: Int, of id: Entry.ID) {
        guard live[id]?.isCancelled == false, let items = live[id]?.entry.transfer?.items,
            items.indices.contains(index),
            live[id]?.fetched.insert(index).inserted == true
        else { return }
        advance(id) { $0.bytes += items[index].size ?? 0 }
        if live[id]?.fetched.count == items.count { finish(id, .delivered) }
    }

    /// Makes the entry of an upload. Follow it with ``show(_:of:)``, ``commitUpload(_:)`` and ``endUpload(_:with:)``.
    public func beginUpload(_ transfer: Transfer, fromGuest id: ConversationID, cancel: @escaping @Sendable () -> Void)
        throws -> Entry.ID
    {
        let guest = try requireGuest(id)
        let entry = add(
            Entry(conversation: id, direction: .incoming, sender: guest.name, status: .sending, transfer: transfer))
        live[entry]?.cancel = cancel
        return entry
    }

    public func show(_ transfer: Transfer, of id: Entry.ID) { advance(id) { $0 = transfer } }

    /// Call it before the files are moved into place. From then on only ``endUpload(_:with:)`` ends the entry.
    /// - Returns: False if the upload was cancelled, or its guest has gone: then nothing may be stored.
    public func commitUpload(_ id: Entry.ID) -> Bool {
        guard live[id]?.isCancelled == false else {
            finish(id, .cancelled)
            return false
        }
        live[id]?.isBeingStored = true
        live[id]?.cancel = nil
        return true
    }

    public func endUpload(_ id: Entry.ID, with result: Result<Transfer, any Error>) {
        switch result {
        case .success(let stored): finish(id, .delivered, transfer: stored)
        case .failure(is CancellationError): finish(id, .cancelled)
        case .failure(let error): finish(id, .failed, problem: AppError(error).message)
        }
    }

    @discardableResult
    func requireGuest(_ id: ConversationID) throws -> Guest {
        guard let guest = guests[id], guest.peer != nil else { throw AppError("notMember", "That guest has gone.") }
        return guest
    }
}
