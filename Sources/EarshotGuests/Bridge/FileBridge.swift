import Earshot
import EarshotFoundation
import EarshotHTTP
import EarshotLocking

/// Passes files between a page and the members. They wait on the host's disk, and go from there when they have arrived.
final class FileBridge: Sendable {
    private struct Recipient: Decodable {
        let to: Peer
        let name: String
        /// The page's own number for the result.
        let number: Int
        /// So that too much is refused before any of it is sent.
        let bytes: Int64
    }

    private struct State {
        var openOffers = 0
        var bytesForPage: Int64 = 0
        var isSending = false
        /// Paths on the disk, by the last part of their routes.
        var downloads: [String: String] = [:]
    }

    private static let busy = HTTPError("busy", "Your last files are still on their way.")

    private let session: Session
    private let jobs: Jobs
    private let questions: Questions
    private let folder: String
    private let largest: Int64
    private let uploads = Uploads(limit: 1)
    private let state = Lock(State())

    init(session: Session, jobs: Jobs, questions: Questions, options: GuestServer.Options) {
        (self.session, self.jobs, self.questions) = (session, jobs, questions)
        (folder, largest) = (options.transferFolder, options.largestTransfer)
    }

    private var largestInWords: String { largest % (1 << 20) == 0 ? "\(largest >> 20) MiB" : "\(largest) bytes" }

    func start() {
        guard largest > 0 else { return }
        jobs.start { [self, offers = session.fileOffers()] in
            for await offer in offers { jobs.start { await self.pass(offer) } }
        }
    }

    func cancelUploads() { uploads.close() }

    /// Nil for a request that is not about files.
    func handle(_ request: HTTPRequest) throws -> Handling? {
        if request.route == "POST api/uploads" { return .question(Recipient.self) { try self.beginUpload(for: $0) } }
        guard request.method == "GET", request.path.dropLast() == ["api", "files"] else {
            return try uploads.handle(request)
        }
        guard let path = state.withLock({ $0.downloads[request.path.last ?? ""] }) else { throw HTTPError.notFound }
        return .respond(try .download(path, named: path, for: request))
    }

    // MARK: From the page

    private func beginUpload(for recipient: Recipient) throws -> [String: String] {
        guard largest > 0 else { throw HTTPError("notListening", "This host takes no files from guests.") }
        guard recipient.bytes <= largest else {
            throw HTTPError("tooLarge", "This host takes at most \(largestInWords) at a time.")
        }
        guard !state.withLock(\.isSending) else { throw Self.busy }
        let limit = Upload.Limit(bytes: largest, inWords: largestInWords, entries: 1000)
        return try uploads.add(Upload(in: folder, limit: limit, onlyHolding: true)) { [self] upload in
            _ = try upload.seal()
            try jobs.requireRoomForCommand()
            guard !state.withLock({ exchange(&$0.isSending, with: true) }) else { throw Self.busy }
            try jobs.start(command: recipient.number) { [self] in
                defer {
                    upload.landing.discard()
                    state.withLock { $0.isSending = false }
                }
                let selection = try await session.node.selectFiles(upload.paths)
                _ = try await session.sendFiles(selection, named: recipient.name, to: recipient.to)
                return nil
            }
        }
    }

    // MARK: To the page

    private func pass(_ offer: FileOffer) async {
        let size = offer.summary.byteCount
        guard size <= largest, offer.summary.entryCount <= 1000 else {
            return await offer.decline(reason: "a browser takes up to \(largestInWords) and 1,000 files at a time")
        }
        let hasRoom = state.withLock { state in
            guard state.openOffers < GuestLimits.openOffers, state.bytesForPage + size <= largest else { return false }
            (state.openOffers, state.bytesForPage) = (state.openOffers + 1, state.bytesForPage + size)
            return true
        }
        guard hasRoom else { return await offer.decline(reason: "it has too many files on their way") }
        defer { state.withLock { ($0.openOffers, $0.bytesForPage) = ($0.openOffers - 1, $0.bytesForPage - size) } }
        do {
            let number = try await ask(
                PageEvent(type: .offer, peer: offer.peer, name: offer.name, summary: offer.summary), about: offer)
            await receive(offer, number: number)
        } catch {
            await offer.decline(reason: (error as? Refusal)?.description ?? "it has left")
        }
    }

    /// The sender hears of success only once the page has every byte.
    private func receive(_ offer: FileOffer, number: Int) async {
        do {
            let landing = try Landing(in: folder, onlyHolding: true)
            defer { landing.discard() }
            let root = "\(landing.path)/files"
            _ = try await offer.accept(intoTemporary: root) { _ in
                let files = try FileManager.default.subpathsOfDirectory(atPath: root).sorted().filter { path in
                    let type = try? FileManager.default.attributesOfItem(atPath: "\(root)/\(path)")[.type]
                    return type as? FileAttributeType == .typeRegular && !path.hasPrefix(".earshot-partial-")
                }
                .map { (path: $0, id: Secret().text) }
                state.withLock { for file in files { $0.downloads[file.id] = "\(root)/\(file.path)" } }
                defer { state.withLock { for file in files { $0.downloads[file.id] = nil } } }
                let listed = files.map { PageEvent.File(path: $0.path, route: "files/\($0.id)") }
                _ = try await ask(PageEvent(type: .files, number: number, files: listed), about: offer)
            }
        } catch {
            await offer.decline(reason: "its host cannot store the files")
            questions.withdraw(number)
        }
    }

    private func ask(_ event: PageEvent, about offer: FileOffer) async throws -> Int {
        try await race { [questions] in
            do { return try await questions.ask(event).number } catch let problem as Problem {
                throw Refusal(problem.message)
            }
        } against: {
            try await offer.waitUntilWithdrawn()
            throw CancellationError()
        }
    }
}
