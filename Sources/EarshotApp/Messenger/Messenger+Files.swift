import Earshot

// Files to and from devices.
extension Messenger {
    /// Offers files, and returns once their entries are there. A device need not be in the chat.
    /// - Parameters:
    ///   - paths: Files and folders.
    ///   - conversation: In the group, each device gets an entry of its own.
    ///   - owner: Kept alive until the files are needed no more.
    public func send(_ paths: [String], to conversation: ConversationID, keeping owner: (any Sendable)? = nil)
        async throws
    {
        let selection = try await node.selectFiles(paths)
        let chat = try chat
        let recipients = members(in: conversation).reduce(into: [Peer]()) { firsts, member in
            if !firsts.contains(where: { $0.id == member.id }) { firsts.append(member) }
        }
        for member in recipients {
            let title = conversation == .group ? "To \(member.name.escapedForDisplay)" : ""
            start(selection, in: conversation, title: title, owner: owner) { send in try await send(chat, member) }
        }
        guard recipients.isEmpty else { return }
        guard case .device(let id) = conversation else {
            throw AppError("noMembers", "Nobody is here yet, so nothing was offered.")
        }
        let listeners = try listeners(of: id, taking: .files)
        let context = try FileGate.context(for: selection.summary)
        start(selection, in: conversation, title: "", owner: owner) { [node, settings] send in
            try await node.withSession(admitting: settings.consent.outgoing, options: Ability.files.jobOptions) { job in
                let peer = try await reach(listeners) {
                    try await job.invite($0, context: context, timeout: settings.patience)
                }
                try await send(job, peer)
            }
        }
    }

    public func isSending(includingLines: Bool) -> Bool {
        live.values.contains { $0.entry.direction == .outgoing && (includingLines || $0.entry.transfer != nil) }
    }

    /// Returns when ``isSending(includingLines:)`` is false. Cancelling ends only the wait.
    public func waitUntilSent(includingLines: Bool) async {
        let (changes, change) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
        let observer = observe { _ in change.yield() }
        defer { stopObserving(observer) }
        for await _ in changes where !isSending(includingLines: includingLines) { break }
    }

    /// Says whether there were any.
    public func cancelTransfers() -> Bool { live.keys.count(where: cancel) > 0 }

    private typealias Sending = @Sendable (Session, Peer) async throws -> Void

    private func start(
        _ selection: FileSelection, in conversation: ConversationID, title: String, owner: (any Sendable)?,
        connect: @escaping @Sendable (Sending) async throws -> Void
    ) {
        let id = add(
            Entry(
                conversation: conversation, direction: .outgoing, sender: node.peer.name, text: title, status: .waiting,
                transfer: Transfer(selection.summary)))
        let job = startJob { messenger in
            do {
                try await connect { session, peer in
                    await messenger.run(id, with: peer) {
                        try await session.sendFiles(selection, to: peer, progress: $0)
                    }
                }
            } catch {
                messenger.finish(id, error is CancellationError ? .cancelled : .failed, problem: Self.problem(error))
            }
            withExtendedLifetime(owner) {}
        }
        live[id]?.cancel = job.cancel
    }

    func takeFiles(_ offers: Incoming<FileOffer>, through gate: FileGate) async {
        await withDiscardingTaskGroup { decisions in
            for await offer in offers {
                decisions.addTask { if await gate.admits(offer) { await self.receive(offer, through: gate) } }
            }
        }
    }

    private func receive(_ offer: FileOffer, through gate: FileGate) {
        let entry = Entry(
            conversation: .device(offer.peer.id), direction: .incoming, sender: offer.peer.name, status: .sending,
            transfer: Transfer(offer.summary))
        let id = add(entry, name: offer.peer.name)
        let job = startJob { [folder = settings.folder] messenger in
            await messenger.run(id, with: offer.peer) { try await gate.receive(offer, into: folder, progress: $0) }
        }
        live[id]?.cancel = job.cancel
    }

    /// Follows a transfer, in either direction, to its end.
    private nonisolated func run(
        _ id: Entry.ID, with peer: Peer,
        _ transfer: @Sendable (@escaping @Sendable (TransferProgress) -> Void) async throws -> TransferResult
    ) async {
        let (steps, step) = AsyncStream<TransferProgress>.makeStream(bufferingPolicy: .bufferingNewest(1))
        async let _ = show(steps, of: id)
        let result: Result<TransferResult, any Error>
        do { result = .success(try await toleratingSkips { try await transfer { step.yield($0) } }) } catch {
            result = .failure(error)
        }
        await end(id, with: peer, result)
    }

    private func show(_ steps: AsyncStream<TransferProgress>, of id: Entry.ID) async {
        for await step in steps { advance(id) { $0.bytes = step.completedByteCount } }
    }

    private func end(_ id: Entry.ID, with peer: Peer, _ outcome: Result<TransferResult, any Error>) {
        switch outcome {
        case .success(let result):
            let stored = Transfer(
                fileCount: result.fileCount, itemCount: result.paths.count, total: result.byteCount,
                items: result.paths.prefix(Transfer.itemsListed).map { Transfer.Item(path: $0) })
            let entry = finish(
                id, result.skippedCount == 0 ? .delivered : .failed, problem: Self.skipping(in: result),
                transfer: result.paths.isEmpty ? nil : stored)
            for words in result.keptBothInWords { tell(words) }
            if let entry { publish(.transferred(entry, with: peer, result)) }
        case .failure(let error):
            finish(id, error is CancellationError ? .cancelled : .failed, problem: Self.problem(error))
        }
    }

    private static func problem(_ error: any Error) -> String? {
        error is CancellationError ? nil : AppError(error).message
    }

    private static func skipping(in result: TransferResult) -> String? {
        guard result.skippedCount > 0 else { return nil }
        let first = result.skipped.first.map { ", such as \($0.path): \($0.reason)".escapedForDisplay } ?? ""
        return
            "\(result.skippedCount) \(result.skippedCount == 1 ? "entry was" : "entries were") skipped\(first). The rest has arrived."
    }
}
