import Earshot

/// The conversations of guests, who are people with a browser. Their transport is the caller's.
@MainActor
public final class GuestDesk {
    /// A browser that is here, or that is let in when it comes again.
    struct Guest {
        let device: Device
        /// Nil while it is not a member.
        var peer: Peer?
    }

    private(set) var guests: [ConversationID: Guest] = [:]
    private(set) var session: Session?
    private let node: Node
    private let questions: Questions
    private let timeline: Timeline
    private let updates: Updates
    private let tasks = Tasks()
    /// The items that a guest has downloaded of each offer.
    private var fetched: [Entry.ID: Set<Int>] = [:]
    /// A guest's uploads: true while one may still be stored, and gone once it is past stopping.
    private var uploads: [Entry.ID: Bool] = [:]
    /// What ends each offer or upload on the caller's side.
    private var stoppers: [Entry.ID: @Sendable () -> Void] = [:]

    init(node: Node, questions: Questions, timeline: Timeline, updates: Updates) {
        (self.node, self.questions, self.timeline, self.updates) = (node, questions, timeline, updates)
    }

    /// A star, so that no guest learns of another or of a device. The owner is asked about each that is new.
    public func openSession() throws -> Session {
        let admission = Admission.invited.askingAboutGuests { [questions] invitation in
            guard case .guest(let isReturning) = invitation.origin else { return false }
            if isReturning { return true }
            return await questions.ask(about: invitation, .guest, wish: "wants to join as a guest, until you remove it")
        }
        // A phone may lie in a pocket for days. Its lines wait in the history, and not in the session.
        let session = try node.openSession(
            admitting: admission, options: .init(purpose: "guests", topology: .star, gracePeriod: .seconds(Int32.max)))
        self.session = session
        tasks.start { [updates] in
            var events = session.events.makeAsyncIterator()
            while (try? await events.next(isolation: MainActor.shared)) != nil { updates.changed() }
        }
        return session
    }

    /// Ends all visits. The session can be opened again.
    public func stop() async {
        for id in guests.keys { left(id, story: "was disconnected") }
        try? await session.take()?.leave()
        await tasks.waitUntilEnded()
    }

    // MARK: Comings and goings

    public func id(of conversation: ConversationID) -> PeerID? { guests[conversation]?.device.id }

    public func remember(_ id: PeerID, named name: String) {
        guests[ConversationID(guest: id)] =
            guests[ConversationID(guest: id)] ?? Guest(device: Device(id: id, name: name))
        updates.changed()
    }

    public func forget(_ id: ConversationID) {
        guests[id] = nil
        updates.changed()
    }

    /// For one that is away, and so has no visit whose end would tell of it.
    public func noteRemoval(of id: ConversationID) {
        if let guest = guests[id] { timeline.note("\(guest.device.name.escapedForDisplay) was removed.", in: id) }
        forget(id)
    }

    public func joined(_ peer: Peer) {
        let id = ConversationID(guest: peer.id)
        let isBack = exchange(&guests[id], with: Guest(device: Device(peer), peer: peer)) != nil
        timeline.note("\(peer.name.escapedForDisplay) \(isBack ? "is back" : "joined as a guest").", in: id)
    }

    /// `story` follows its name, as in "was removed".
    public func left(_ id: ConversationID, story: String) {
        guard let name = try? require(id).name.escapedForDisplay else { return }
        for entry in timeline.underWay
        where entry.conversation == id && (entry.direction == .outgoing || uploads[entry.id] != nil) {
            let stopped = stoppers.removeValue(forKey: entry.id)
            timeline.finish(entry.id, .failed, problem: "\(name) \(story) before this arrived.")
            (uploads[entry.id], fetched[entry.id]) = (uploads[entry.id].map { _ in false }, nil)
            stopped?()
        }
        timeline.note("\(name) \(story).", in: id)
        guests[id]?.peer = nil
    }

    private func require(_ id: ConversationID) throws -> Device {
        guard let guest = guests[id], guest.peer != nil else { throw AppError("notMember", "That guest has gone.") }
        return guest.device
    }

    // MARK: Texts

    func send(_ text: String, to id: ConversationID) throws {
        let entry = Entry(conversation: id, direction: .outgoing, sender: node.peer.name, text: text, status: .sending)
        timeline.add(entry, name: try require(id).name)
    }

    public func receive(_ text: String, from id: ConversationID) throws {
        try Entry.check(text)
        let guest = try require(id)
        let entry = Entry(conversation: id, direction: .incoming, sender: guest.name, text: text, status: .delivered)
        guard timeline.add([.init(entry: entry, name: guest.name)]).areKept else {
            throw AppError("storage", "The message could not be stored.")
        }
        updates.publish(.text(text, from: guest))
    }

    /// The guest's page has the texts up to this one.
    public func guest(_ id: ConversationID, hasSeen last: Entry.ID) {
        for entry in timeline.underWay where entry.conversation == id && entry.id <= last && entry.transfer == nil {
            timeline.finish(entry.id, .delivered)
        }
    }

    // MARK: Files

    /// The files are delivered once the guest has fetched each of them.
    /// - Parameters:
    ///   - transfer: With its files as items.
    ///   - id: The guest.
    ///   - withdraw: Called if the owner cancels.
    public func offer(_ transfer: Transfer, to id: ConversationID, withdraw: @escaping @Sendable () -> Void) throws
        -> Entry.ID
    {
        let entry = timeline.add(
            Entry(conversation: id, direction: .outgoing, sender: node.peer.name, status: .waiting, transfer: transfer),
            name: try require(id).name)
        (fetched[entry], stoppers[entry]) = ([], withdraw)
        timeline.whenCancelled(entry) { [self] in
            (fetched[entry], stoppers[entry]) = (nil, nil)
            timeline.finish(entry, .cancelled)
            withdraw()
        }
        return entry
    }

    /// - Parameters:
    ///   - index: Nil is all of them, as one archive.
    ///   - id: The offer.
    public func fetched(item index: Int?, of id: Entry.ID) {
        guard fetched[id] != nil, let transfer = try? timeline.entry(id)?.transfer else { return }
        if let index {
            guard transfer.items.indices.contains(index), fetched[id]?.insert(index).inserted == true else { return }
            timeline.advance(id) { $0.bytes += transfer.items[index].size ?? 0 }
            guard fetched[id]?.count == transfer.fileCount else { return }
        }
        (fetched[id], stoppers[id]) = (nil, nil)
        timeline.finish(id, .delivered)
    }

    /// Makes the entry of an upload. Follow it with ``show(_:of:)``, ``commitUpload(_:)`` and ``endUpload(_:with:)``.
    public func beginUpload(_ transfer: Transfer, from id: ConversationID, cancel: @escaping @Sendable () -> Void)
        throws -> Entry.ID
    {
        let guest = try require(id)
        let entry = timeline.add(
            Entry(conversation: id, direction: .incoming, sender: guest.name, status: .sending, transfer: transfer),
            name: guest.name)
        (uploads[entry], stoppers[entry]) = (true, cancel)
        timeline.whenCancelled(entry) { [self] in
            uploads[entry] = false
            cancel()
        }
        return entry
    }

    public func show(_ transfer: Transfer, of id: Entry.ID) { timeline.advance(id) { $0 = transfer } }

    /// Call it before the files are moved into place. From then on only ``endUpload(_:with:)`` ends the entry.
    /// - Returns: False if the upload was cancelled, or its guest has gone: then nothing may be stored.
    public func commitUpload(_ id: Entry.ID) -> Bool {
        stoppers[id] = nil
        timeline.whenCancelled(id, nil)
        if uploads.removeValue(forKey: id) == true { return true }
        timeline.finish(id, .cancelled)
        return false
    }

    public func endUpload(_ id: Entry.ID, with result: Result<Transfer, any Error>) {
        (uploads[id], stoppers[id]) = (nil, nil)
        do {
            let stored = try result.get()
            guard let entry = timeline.finish(id, .delivered, transfer: stored), let guest = guests[entry.conversation]
            else { return }
            updates.publish(.uploaded(stored, by: guest.device))
        } catch {
            timeline.finish(id, throwing: error)
        }
    }
}
