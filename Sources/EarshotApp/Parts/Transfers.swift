import Earshot

/// Files to and from devices.
@MainActor
public final class Transfers {
    /// The session that `earshot send` joins.
    public nonisolated let senders: Session
    private let chat: ChatSession
    private let gate: FileGate
    private let folder: String
    private let timeline: Timeline
    private let updates: Updates
    private let offers: [Incoming<FileOffer>]
    private let tasks = Tasks()

    init(
        chat: ChatSession, settings: Messenger.Settings, receipts: Receipts, questions: Questions, timeline: Timeline,
        updates: Updates
    ) throws {
        (self.chat, folder, self.timeline, self.updates) = (chat, settings.folder, timeline, updates)
        gate = FileGate(
            node: chat.session.node, consent: settings.consent, largest: settings.largestTransfer, receipts: receipts,
            ask: {
                await questions.ask(Device($0.peer), .files, wish: $0.wish, timeLeft: $0.timeLeft, refuse: $0.refuse)
            },
            warn: {
                await updates.publish(.notice(Notice(text: $0, isProblem: true, code: "declined", peer: Device($1))))
            })
        senders = try gate.openSession()
        offers = [chat.session.fileOffers(), senders.fileOffers()]
    }

    func start() {
        for incoming in offers {
            tasks.start { [self] in
                for await offer in incoming { tasks.start { if await self.gate.admits(offer) { self.receive(offer) } } }
            }
        }
        tasks.start { [self] in
            var events = senders.events.makeAsyncIterator()
            while let event = try? await events.next(isolation: MainActor.shared) {
                if case .left(let peer, _) = event {
                    await gate.senderLeft(peer)
                } else {
                    updates.publish(.sender(event))
                }
            }
        }
    }

    func stop() async {
        tasks.cancel()
        await tasks.waitUntilEnded()
        try? await senders.leave()
    }

    /// Offers files to each device of the chat, with an entry for each.
    func send(_ selection: FileSelection, to conversation: ConversationID, keeping copy: Outbox.Copy?) throws {
        var seen: Set<PeerID> = []
        let recipients = chat.members(in: conversation).filter { seen.insert($0.id).inserted }
        guard !recipients.isEmpty else { throw AppError("noMembers", "Nobody is here yet, so nothing was offered.") }
        for member in recipients {
            let id = timeline.add(
                Entry(
                    conversation: conversation, direction: .outgoing, sender: senders.node.peer.name,
                    text: "To \(member.name.escapedForDisplay)", status: .waiting, transfer: Transfer(selection.summary)
                ))
            start(id) { [self] in
                try await send(selection, named: "", to: member, in: chat.session, as: id)
                withExtendedLifetime(copy) {}
            }
        }
    }

    /// Finishes the entry if the files arrive, and otherwise leaves that to the caller.
    func send(_ selection: FileSelection, named name: String, to peer: Peer, in session: Session, as id: Entry.ID)
        async throws
    {
        try await follow(
            TransferNews(entry: id, peer: Device(peer), isIncoming: false, stage: .began(selection.summary.label))
        ) {
            try await session.sendFiles(selection, named: name, to: peer, progress: $0)
        }
    }

    private func receive(_ offer: FileOffer) {
        let entry = Entry(
            conversation: .device(offer.peer.id), direction: .incoming, sender: offer.peer.name, status: .sending,
            transfer: Transfer(offer.summary))
        let id = timeline.add(entry, name: offer.peer.name)
        let task = start(id) { [self, gate, folder] in
            try await follow(
                TransferNews(entry: id, peer: Device(offer.peer), isIncoming: true, stage: .began(offer.summary.label))
            ) {
                try await gate.receive(offer, into: folder, progress: $0)
            }
        }
        timeline.whenCancelled(id) { [gate] in
            Task {
                await gate.noteCancelled(offer)
                task.cancel()
            }
        }
    }

    @discardableResult
    private func start(_ id: Entry.ID, _ work: @escaping @MainActor () async throws -> Void) -> Task<Void, Never> {
        let task = tasks.start { do { try await work() } catch { self.timeline.finish(id, throwing: error) } }
        timeline.whenCancelled(id, task.cancel)
        return task
    }

    /// Follows a transfer, in either direction, to its end.
    private func follow(
        _ start: TransferNews,
        _ transfer:
            @escaping @Sendable @concurrent (@escaping @Sendable (TransferProgress) -> Void) async throws ->
            TransferResult
    ) async throws {
        updates.publish(.transfer(start))
        let (steps, step) = AsyncStream<TransferProgress>.makeStream(bufferingPolicy: .bufferingNewest(1))
        let showing = Task {
            for await step in steps {
                timeline.advance(start.entry) { $0.bytes = step.completedByteCount }
                updates.publish(
                    .transfer(start.at(.progress(bytes: step.completedByteCount, total: step.totalByteCount))))
            }
        }
        let outcome: Result<TransferResult, any Error>
        do { outcome = .success(try await toleratingSkips { try await transfer { step.yield($0) } }) } catch {
            outcome = .failure(error)
        }
        step.finish()
        await showing.value
        switch outcome {
        case .success(let result):
            if !start.isIncoming, let problem = Self.skipping(in: result) {
                updates.publish(.transfer(start.at(.ended(result))))
                throw AppError("incomplete", problem)
            }
            timeline.finish(
                start.entry, result.skippedCount == 0 ? .delivered : .failed, problem: Self.skipping(in: result),
                transfer: Transfer(fileCount: result.fileCount, total: result.byteCount, storedAt: result.paths))
            updates.publish(.transfer(start.at(.ended(result))))
        case .failure(let error):
            updates.publish(.transfer(start.at(.failed(error))))
            throw error
        }
    }

    private static func skipping(in result: TransferResult) -> String? {
        guard result.skippedCount > 0 else { return nil }
        let first = result.skipped.first.map { ", such as \($0.path): \($0.reason)".escapedForDisplay } ?? ""
        return
            "\(result.skippedCount) \(result.skippedCount == 1 ? "entry was" : "entries were") skipped\(first). The rest has arrived."
    }
}
