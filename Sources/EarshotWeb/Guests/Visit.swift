import EarshotApp
import EarshotLocking
import FoundationEssentials

/// One guest, from its knock until it is removed. Its routes reach its own conversation and nothing else.
final class Visit: Sendable {
    enum Stage: String, Encodable {
        case waiting, accepted, declined, removed
    }

    private struct State {
        var stage = Stage.waiting
        var conversation: ConversationID?
        var pages: [EventStream] = []
        /// The owner's files, kept for as long as the guest may fetch them.
        var offered: [Upload] = []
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

    let token = Secret()
    private let name: String
    private let messenger: Messenger
    private let uploads = Uploads()
    private let state = Lock(State())

    init(name: String, messenger: Messenger) {
        self.name = name
        self.messenger = messenger
    }

    /// Nil until the owner has accepted.
    var conversation: ConversationID? { state.withLock(\.conversation) }

    /// False if the visit has ended meanwhile.
    func accept(into conversation: ConversationID) -> Bool {
        state.withLock { state in
            guard state.stage == .waiting else { return false }
            (state.stage, state.conversation) = (.accepted, conversation)
            for page in state.pages { page.send("overview", status(.accepted)) }
            count(pages: state.pages.count, in: conversation)
            return true
        }
    }

    func end(as stage: Stage) {
        uploads.cancelAll()
        let before = state.withLock { exchange(&$0, with: State(stage: stage)) }
        for page in before.pages {
            page.send("overview", status(stage))
            page.end()
        }
    }

    func show(_ update: Update) {
        state.withLock { state in
            if case .entry(let entry) = update, entry.conversation == state.conversation, entry.direction != .note {
                for page in state.pages { page.send("entry", entry.asGuestSeesIt) }
            } else if case .cleared(let cleared) = update, let own = state.conversation, (cleared ?? own) == own {
                for page in state.pages { page.send("cleared", [String: String]()) }
            }
        }
    }

    func handle(_ request: HTTPRequest) async throws -> Handling {
        if request.route == "GET api/events" { return .respond(openEvents()) }
        guard let conversation else { throw HTTPError(403, "notAccepted", "The owner has not accepted you yet.") }
        if let handling = try uploads.handle(request, sending: store) { return handling }
        let messenger = messenger
        switch request.route {
        case "GET api/entries":
            let found = try await messenger.entries(in: conversation, before: request.entryBefore, withNotes: false)
            return .respond(try .json(EntryPage((found.entries.map(\.asGuestSeesIt), found.hasMore))))
        case "POST api/message":
            return .action(Line.self) { try await messenger.receive($0.text, fromGuest: conversation) }
        case "POST api/seen":
            return .action(AboutEntry.self) { await messenger.guest(conversation, hasSeen: $0.entry) }
        case "POST api/leave":
            return .action(NoFields.self) { _ in await messenger.removeGuest(conversation, story: "left") }
        case "POST api/uploads":
            return .question(NoFields.self) { _ in try self.beginUpload(in: conversation) }
        default:
            guard let (id, index) = request.namedFile, let entry = try await messenger.entry(id),
                entry.conversation == conversation, entry.direction == .outgoing
            else { throw HTTPError.notFound }
            var response = try HTTPResponse.download(item: index, of: entry)
            // A picture that the page shows has not been saved.
            if request.query["preview"] == nil, request.headers["sec-fetch-dest"] != "image" {
                response.wasRead = { Task { await messenger.guestFetched(item: index, of: id) } }
            }
            return .respond(response)
        }
    }

    private func status(_ stage: Stage) -> Status {
        Status(hostName: messenger.node.peer.name, name: name, state: stage)
    }

    private func count(pages change: Int, in conversation: ConversationID?) {
        guard let conversation else { return }
        Task { await messenger.countPages(ofGuest: conversation, change: change) }
    }

    private func openEvents() -> HTTPResponse {
        let page = EventStream()
        state.withLock { state in
            page.send("overview", status(state.stage))
            guard state.stage == .waiting || state.stage == .accepted else { return page.end() }
            state.pages.append(page)
            count(pages: 1, in: state.conversation)
        }
        var response = HTTPResponse(.events(page), type: "text/event-stream")
        response.ended = { [self] in
            state.withLock { state in
                state.pages.removeAll { $0 === page }
                count(pages: -1, in: state.conversation)
            }
        }
        return response
    }

    // MARK: Files

    /// A browser cannot download a folder, so each file is listed.
    func offer(_ upload: Upload) async throws {
        var (_, files, transfer) = try upload.seal()
        guard !files.isEmpty, files.count == transfer.fileCount else {
            throw AppError(
                "tooLarge",
                "A guest can be sent 1 to \(Transfer.itemsListed) files at a time. Pack more into an archive.")
        }
        transfer.items = files.map { Transfer.Item(path: "\(upload.landing.path)/\($0)", name: $0) }
        (transfer.itemCount, transfer.bytes) = (files.count, 0)
        state.withLock { $0.offered.append(upload) }
        try await messenger.offer(transfer, toGuest: upload.conversation) { [weak self] in
            upload.withdraw()
            self?.state.withLock { $0.offered.removeAll { $0 === upload } }
        }
    }

    private func beginUpload(in conversation: ConversationID) throws -> [String: String] {
        let settings = messenger.settings
        let upload = try Upload(for: conversation, in: settings.folder, largest: settings.largestTransfer)
        let cancel: @Sendable () -> Void = { [weak upload] in upload?.fail(CancellationError()) }
        state.withLock { state in
            state.entries[upload.id] = Task { [id = upload.id, progress = upload.progress] in
                await follow(progress, of: id, in: conversation, cancel: cancel)
            }
        }
        return uploads.add(upload)
    }

    private func follow(
        _ progress: AsyncThrowingStream<Transfer, any Error>, of upload: String, in conversation: ConversationID,
        cancel: @escaping @Sendable () -> Void
    ) async -> Entry.ID? {
        var entry: Entry.ID?
        do {
            for try await transfer in progress {
                if let entry {
                    await messenger.show(transfer, of: entry)
                } else {
                    entry = try await messenger.beginUpload(transfer, fromGuest: conversation, cancel: cancel)
                }
            }
        } catch {
            cancel()
            if let entry { await messenger.endUpload(entry, with: .failure(error)) }
            state.withLock { $0.entries[upload] = nil }
        }
        return entry
    }

    private func store(_ upload: Upload) async throws {
        let progress = try upload.seal().transfer
        guard let entry = await state.withLock({ $0.entries.removeValue(forKey: upload.id) })?.value else {
            throw AppError("notMember", "You are a guest no longer.")
        }
        guard await messenger.commitUpload(entry) else { throw AppError("interrupted", "The upload was cancelled.") }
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
        await messenger.endUpload(entry, with: result)
        _ = try result.get()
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
