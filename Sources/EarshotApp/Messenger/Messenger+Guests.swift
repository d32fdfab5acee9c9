import Earshot

struct Guest {
    let name: String
    var openPages = 0
}

// Guests are people with a browser. Their transport is the caller's; their conversations are here.
extension Messenger {
    /// Asks the owner. Cancelling takes the prompt down.
    /// - Returns: The guest's conversation, or nil if the answer was no, or none came.
    public func admitGuest(named name: String) async -> ConversationID? {
        let time = Self.usualTimeToAnswer
        guard
            await ask(prompt(.guest, from: name, wish: "wants to join as a guest", timeLeft: time), expiringAfter: time)
        else { return nil }
        let id = ConversationID.guest(.random(in: 0...UInt64.max))
        guests[id] = Guest(name: name)
        note("\(name.escapedForDisplay) joined as a guest.", in: id)
        return id
    }

    public func removeGuest(_ id: ConversationID, story: String = "was removed") {
        guard let guest = guests[id] else { return }
        for running in live.values where running.entry.conversation == id && !running.isBeingStored {
            running.cancel?()
            finish(running.entry.id, .failed, problem: "\(guest.name.escapedForDisplay) \(story) before this arrived.")
        }
        note("\(guest.name.escapedForDisplay) \(story).", in: id)
        guests[id] = nil
        publish(.guestRemoved(id))
    }

    public func hasGuest(_ id: ConversationID) -> Bool { guests[id] != nil }

    /// A guest with no page open is shown as reconnecting.
    public func countPages(ofGuest id: ConversationID, change: Int) {
        guests[id]?.openPages += change
        changed()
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
        guard let guest = guests[id] else { throw AppError("notMember", "That guest has gone.") }
        return guest
    }
}
