import Earshot
import EarshotApp
import EarshotFoundation
@_spi(Pages) import EarshotGuests
import EarshotHTTP
import EarshotLocking

/// One guest's routes, for one visit. They reach its own conversation and nothing else.
final class GuestChat: Attendant {
    private enum Stage: String, Encodable {
        case waiting, accepted, declined, removed
    }

    private struct State {
        var stage = Stage.waiting
        var pages: [EventStream] = []
        /// The owner's files, kept for as long as the guest may fetch them.
        var offers: [Entry.ID: GuestOffer] = [:]
        /// The entry of each of the guest's uploads, once its first bytes have come.
        var entries: [String: Task<Entry.ID?, Never>] = [:]
    }

    private struct Status: Encodable {
        let now = Date()
        let hostName: String
        let name: String
        let state: Stage
    }

    private struct Line: Decodable {
        let text: String
    }

    let conversation: ConversationID
    private let visit: Visit
    private let messenger: Messenger
    private let hasEnded: @Sendable (GuestChat) -> Void
    private let uploads = Uploads()
    private let state = Lock(State())

    init(_ visit: Visit, messenger: Messenger, hasEnded: @escaping @Sendable (GuestChat) -> Void) {
        (self.visit, self.messenger, self.hasEnded) = (visit, messenger, hasEnded)
        conversation = ConversationID(guest: visit.peer.id)
    }

    func admitted() async {
        await messenger.guests.joined(visit.peer)
        state.withLock { state in
            state.stage = .accepted
            for page in state.pages { page.send("overview", status(.accepted)) }
            visit.setPresent(!state.pages.isEmpty)
        }
    }

    func hostIsLeaving() {}

    func ended(_ ending: Visit.Ending) async {
        hasEnded(self)
        let stage: Stage = visit.isAdmitted ? .removed : .declined
        let before = state.withLock { exchange(&$0, with: State(stage: stage)) }
        if before.stage == .accepted {
            let isForgotten = [.left, .removed].contains(ending)
            await messenger.guests.left(
                conversation, story: ending == .left ? "left" : isForgotten ? "was removed" : "was disconnected")
            if isForgotten { await messenger.guests.forget(conversation) }
        }
        uploads.close()
        for page in before.pages {
            // When Earshot stops, the page waits for it to run again.
            if ending != .hostLeft { page.send("overview", status(stage)) }
            page.end()
        }
    }

    @MainActor func show(_ update: Update) {
        if case .cleared = update {
            for id in state.withLock({ Array($0.offers.keys) }) where (try? messenger.timeline.entry(id)) == nil {
                drop(offer: id)
            }
        } else if case .entry(let entry) = update, entry.status == .delivered,
            state.withLock({ $0.offers[entry.id] != nil })
        {
            // A visit may last for weeks, and the copy takes room.
            Task { [weak self] in
                try await Task.sleep(for: .seconds(86_400))
                self?.drop(offer: entry.id)
            }
        }
        state.withLock { state in
            guard state.stage == .accepted else { return }
            if case .entry(let entry) = update, entry.conversation == conversation, entry.direction != .note {
                for page in state.pages { page.send("entry", entry.asGuestSeesIt) }
            } else if case .cleared(let cleared) = update, (cleared ?? conversation) == conversation {
                for page in state.pages { page.send("cleared", [String: String]()) }
            }
        }
    }

    func handle(_ request: HTTPRequest) async throws -> Handling {
        if request.route == "GET api/events" { return .respond(openEvents(for: request)) }
        guard state.withLock(\.stage) == .accepted else {
            throw HTTPError(403, "notAccepted", "The owner has not accepted you yet.")
        }
        if let handling = try uploads.handle(request) { return handling }
        let (messenger, conversation) = (messenger, conversation)
        switch request.route {
        case "GET api/entries":
            let found = try await messenger.timeline.entries(
                in: conversation, before: request.entryBefore, withNotes: false)
            return .respond(try .json(EntryPage((found.entries.map(\.asGuestSeesIt), found.hasMore))))
        case "POST api/message":
            return .action(Line.self) { try await messenger.guests.receive($0.text, from: conversation) }
        case "POST api/seen":
            return .action(AboutEntry.self) { await messenger.guests.guest(conversation, hasSeen: $0.entry) }
        case "POST api/leave":
            return .action(NoFields.self) { [visit] _ in await visit.end(.left, forgetting: true) }
        case "POST api/uploads":
            return .question(Upload.Wish.self) { try self.beginUpload(isResumable: $0.resumable == true) }
        default:
            let parts = Array(request.path)
            guard request.method == "GET", parts.count == 4, parts.starts(with: ["api", "files"]),
                let id = Entry.ID(parts[2]),
                try await messenger.timeline.entry(id) != nil, let offer = state.withLock({ $0.offers[id] }),
                parts[3] == "all" || Int(parts[3]) != nil
            else { throw HTTPError.notFound }
            let index = Int(parts[3])
            return .respond(
                try await offer.download(item: index, for: request) {
                    Task { await messenger.guests.fetched(item: index, of: id) }
                })
        }
    }

    private func status(_ stage: Stage) -> Status {
        Status(hostName: messenger.node.peer.name, name: visit.peer.name, state: stage)
    }

    private func openEvents(for request: HTTPRequest) -> HTTPResponse {
        let page = EventStream()
        state.withLock { state in
            page.send("overview", status(state.stage))
            guard state.stage == .waiting || state.stage == .accepted else { return page.end() }
            state.pages.append(page)
            visit.setPresent(true)
        }
        request.whenEnded { [self] in
            state.withLock { state in
                state.pages.removeAll { $0 === page }
                visit.setPresent(!state.pages.isEmpty)
            }
        }
        return HTTPResponse(.events(page), type: "text/event-stream")
    }

    // MARK: Files

    private func drop(offer id: Entry.ID) { state.withLock { $0.offers.removeValue(forKey: id) }?.withdraw() }

    func offer(_ upload: Upload) async throws {
        let offer = try GuestOffer(upload)
        // In one turn of the model, so that the files are there when the page hears of them.
        try await MainActor.run {
            let id = try messenger.guests.offer(offer.transfer, to: conversation) { [weak self] in
                offer.withdraw()
                self?.state.withLock { $0.offers = $0.offers.filter { $0.value !== offer } }
            }
            state.withLock { $0.offers[id] = offer }
        }
    }

    private func beginUpload(isResumable: Bool) throws -> [String: String] {
        let limit = messenger.settings.largestTransfer.map {
            Upload.Limit(bytes: $0, inWords: $0.inBytes, entries: FileGate.mostEntries(within: $0))
        }
        let upload = try Upload(in: messenger.settings.folder, limit: limit ?? .none, isResumable: isResumable)
        let cancel: @Sendable () -> Void = { [weak upload] in upload?.fail(CancellationError()) }
        state.withLock { state in
            state.entries[upload.id] = Task { [id = upload.id, progress = upload.progress] in
                await follow(progress, of: id, cancel: cancel)
            }
        }
        return try uploads.add(upload, sending: store)
    }

    private func follow(
        _ progress: AsyncThrowingStream<Upload.Contents, any Error>, of upload: String,
        cancel: @escaping @Sendable () -> Void
    ) async -> Entry.ID? {
        var entry: Entry.ID?
        do {
            for try await transfer in progress.map(Transfer.init) {
                if let entry {
                    await messenger.guests.show(transfer, of: entry)
                } else {
                    entry = try await messenger.guests.beginUpload(transfer, from: conversation, cancel: cancel)
                }
            }
        } catch {
            cancel()
            if let entry { await messenger.guests.endUpload(entry, with: .failure(error)) }
            state.withLock { $0.entries[upload] = nil }
        }
        return entry
    }

    @Sendable private func store(_ upload: Upload) async throws {
        let progress = Transfer(try upload.seal())
        guard let entry = await state.withLock({ $0.entries.removeValue(forKey: upload.id) })?.value else {
            throw AppError("notMember", "You are a guest no longer.")
        }
        guard await messenger.guests.commitUpload(entry) else {
            throw AppError("interrupted", "The upload was cancelled.")
        }
        let result = try await abandonable {
            Result {
                var transfer = progress
                transfer.items = try upload.landing.publish().prefix(Transfer.itemsListed).map { name, path in
                    var item = Transfer.Item(path: path)
                    item.sentAs = item.name == name ? nil : name
                    return item
                }
                return transfer
            }
        }
        await messenger.guests.endUpload(entry, with: result)
        _ = try result.get()
    }
}

extension Transfer {
    init(_ upload: Upload.Contents) {
        self.init(
            fileCount: upload.fileCount, itemCount: upload.nameCount, total: upload.total,
            items: upload.names.map(Item.init(name:)))
        bytes = upload.bytes
    }
}

extension Entry {
    /// From the other side, and with nothing of the owner's disk.
    fileprivate var asGuestSeesIt: Entry {
        var entry = self
        entry.direction = direction == .incoming ? .outgoing : .incoming
        entry.transfer?.items = (transfer?.items ?? []).map { stored in
            var item = stored
            // A number added to a name would tell what the owner's folder holds.
            (item.name, item.sentAs, item.path) = (stored.sentAs ?? stored.name, nil, nil)
            if direction == .incoming || status == .cancelled { (item.canDownload, item.isPicture) = (false, false) }
            return item
        }
        return entry
    }
}
