import Earshot
import EarshotApp
import EarshotGuests
import EarshotHTTP
import EarshotLocking
import FoundationEssentials
import Glibc

/// The owner's page and its routes. Every one of them lies under the token.
final class OwnerSite: Site {
    private struct State {
        var pages: [EventStream] = []
        var overview: Overview?
        var guestAccess: GuestLink?
        var opener: Secret?
    }

    private struct PageOverview: Encodable {
        private enum CodingKeys: CodingKey {
            case now, guestAccess
        }

        let overview: Overview
        let guestAccess: GuestLink?

        func encode(to encoder: any Encoder) throws {
            try overview.encode(to: encoder)
            var fields = encoder.container(keyedBy: CodingKeys.self)
            try fields.encode(Date(), forKey: .now)
            try fields.encodeIfPresent(guestAccess, forKey: .guestAccess)
        }
    }

    private struct Notice: Encodable {
        let text: String
        let isProblem: Bool
    }

    let token = Secret()
    let messenger: Messenger
    let guests: Guests?
    let uploads = Uploads()
    /// Where uploads wait until they are sent.
    let uploadFolder: String
    private let state = Lock(State())

    init(messenger: Messenger, guests: Guests?, uploadFolder: String) {
        self.messenger = messenger
        self.guests = guests
        self.uploadFolder = uploadFolder
    }

    /// A secret that leads to the page once, and only for this user: others can read a browser's command line.
    func makeOpener() -> Secret {
        let opener = Secret()
        state.withLock { $0.opener = opener }
        return opener
    }

    func handle(_ incoming: HTTPRequest) async throws -> Handling {
        var request = incoming
        try request.requireSameOrigin(scheme: "http", hosts: ["127.0.0.1", "localhost"])
        let given = request.path.popFirst() ?? ""
        guard token.matches(given) || takeOpener(given, for: request) else {
            throw HTTPError(403, "wrongToken", "Open the address that \"earshot ui\" printed. It is new at each start.")
        }
        guard token.matches(given), !request.path.isEmpty else { return .respond(.redirect(to: "/\(token.text)/")) }
        if let handling = try uploads.handle(request) { return handling }
        if request.method == "POST", request.path.count == 2, request.path.first == "api" {
            return try action(named: request.path.last ?? "")
        }
        return .respond(try await answer(request))
    }

    func disclose(_ error: any Error) -> HTTPError { HTTPError(inApp: error) }

    private func takeOpener(_ given: String, for request: HTTPRequest) -> Bool {
        guard state.withLock(\.opener)?.matches(given) == true,
            request.remote.user(connectedTo: request.local) == getuid()
        else { return false }
        return state.withLock { $0.opener.take() } != nil
    }

    private func answer(_ request: HTTPRequest) async throws -> HTTPResponse {
        switch request.route {
        case "GET ":
            return try PageFiles.response(for: "index.html")
        case "GET api/events":
            return openEvents(for: request)
        case "GET api/entries":
            guard let conversation = request.text("conversation").flatMap(ConversationID.init) else {
                throw HTTPError(400, "invalidArgument", "Name a conversation.")
            }
            return try .json(EntryPage(await messenger.entries(in: conversation, before: request.entryBefore)))
        case "GET api/diagnosis":
            return try .json(Findings(await messenger.node.diagnose()))
        case "GET api/guests.svg":
            guard let access = state.withLock(\.guestAccess) else { throw HTTPError.notFound }
            return HTTPResponse(.bytes(Array(access.qrCode.svg.utf8)), type: "image/svg+xml")
        default:
            if let (id, index) = request.namedFile, let entry = try await messenger.entry(id) {
                return try .download(item: index, of: entry)
            }
            guard request.method == "GET" else { throw HTTPError.notFound }
            return try PageFiles.response(for: request.path.joined(separator: "/"))
        }
    }

    func send(_ upload: Upload, to conversation: ConversationID) async throws {
        if case .guest = conversation, let guests { return try await guests.offer(upload, to: conversation) }
        _ = try upload.seal()
        try await messenger.send(upload.paths, to: conversation, keeping: upload)
    }

    // MARK: Events

    func show(_ update: Update) {
        state.withLock { state in
            switch update {
            case .overview(let overview):
                state.overview = overview
                Self.sendOverview(of: state, to: state.pages)
            case .entry(let entry):
                for page in state.pages { page.send("entry", entry) }
            case .cleared:
                for page in state.pages { page.send("cleared", [String: String]()) }
            case .notice(let text, let isProblem):
                for page in state.pages { page.send("notice", Notice(text: text, isProblem: isProblem)) }
            case .chat, .transferred:
                break
            }
        }
    }

    func show(_ access: GuestLink?) {
        state.withLock { state in
            state.guestAccess = access
            Self.sendOverview(of: state, to: state.pages)
        }
    }

    /// Tells the pages how each device's link is doing, as often as that is measured. Runs until it is cancelled.
    func keepShowingLinks() async {
        while (try? await Task.sleep(for: .milliseconds(1500))) != nil {
            guard !state.withLock(\.pages.isEmpty), let chat = try? await messenger.chat else { continue }
            let links = chat.members.current.compactMap { member in
                chat.statistics(of: member).map { (ConversationID.device(member.id).description, $0.inWords) }
            }
            guard !links.isEmpty else { continue }
            for page in state.withLock(\.pages) { page.send("links", Dictionary(links) { first, _ in first }) }
        }
    }

    private func openEvents(for request: HTTPRequest) -> HTTPResponse {
        let page = EventStream()
        state.withLock { state in
            state.pages.append(page)
            Self.sendOverview(of: state, to: [page])
        }
        request.whenEnded { self.state.withLock { $0.pages.removeAll { $0 === page } } }
        return HTTPResponse(.events(page), type: "text/event-stream")
    }

    private static func sendOverview(of state: State, to pages: [EventStream]) {
        guard let overview = state.overview else { return }
        for page in pages { page.send("overview", PageOverview(overview: overview, guestAccess: state.guestAccess)) }
    }
}
