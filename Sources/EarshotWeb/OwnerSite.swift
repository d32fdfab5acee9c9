import Earshot
import EarshotApp
import EarshotFoundation
import EarshotGuests
import EarshotHTTP
import EarshotLibC
import EarshotLocking

/// The owner's page and its routes. Every one of them lies under the token.
final class OwnerSite: Site {
    private struct State {
        var pages: [EventStream] = []
        var overview: Overview?
        var guestAccess: GuestLink?
        var takesGuests = false
        var opener: Secret?
        var selection: Selection?
        var showingLinks: Task<Void, Never>?
    }

    /// Files that a file manager has handed over, until the person has chosen whom they are for.
    private struct Selection: Encodable {
        let id = Int.random(in: 0..<1 << 50)
        let paths: [String]
        let label: String
    }

    private struct PageOverview: Encodable {
        private enum CodingKeys: CodingKey {
            case now, guestAccess, takesGuests, selection
        }

        let overview: Overview
        let guestAccess: GuestLink?
        let takesGuests: Bool
        let selection: Selection?

        func encode(to encoder: any Encoder) throws {
            try overview.encode(to: encoder)
            var fields = encoder.container(keyedBy: CodingKeys.self)
            try fields.encode(Date(), forKey: .now)
            try fields.encodeIfPresent(guestAccess, forKey: .guestAccess)
            try fields.encode(takesGuests, forKey: .takesGuests)
            try fields.encodeIfPresent(selection, forKey: .selection)
        }
    }

    private struct Toast: Encodable {
        let text: String
        let isProblem: Bool
    }

    let token = Secret()
    let messenger: Messenger
    let guestSwitch: GuestSwitch
    let drops: Drops
    private let state = Lock(State())

    init(messenger: Messenger, guestSwitch: GuestSwitch, uploadFolder: String) {
        self.messenger = messenger
        self.guestSwitch = guestSwitch
        drops = Drops(messenger: messenger, guestSwitch: guestSwitch, passingFolder: uploadFolder)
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
        if let handling = try drops.uploads.handle(request) { return handling }
        if request.method == "POST", request.path.count == 2, request.path.first == "api" {
            return try action(named: request.path.last ?? "")
        }
        return .respond(try await answer(request))
    }

    func disclose(_ error: any Error) -> HTTPError { HTTPError(inApp: error) }

    private func takeOpener(_ given: String, for request: HTTPRequest) -> Bool {
        guard state.withLock(\.opener)?.matches(given) == true,
            request.remote.isOurs(connectedTo: request.local)
        else { return false }
        return state.withLock { $0.opener.take() } != nil
    }

    private func answer(_ request: HTTPRequest) async throws -> HTTPResponse {
        switch request.route {
        case "GET ":
            return try PageFiles.response(for: "index.html")
        case "GET api/events":
            await messenger.localSend.refresh()
            return openEvents(for: request)
        case "GET api/entries":
            guard let conversation = request.text("conversation").flatMap(ConversationID.init) else {
                throw HTTPError(400, "invalidArgument", "Name a conversation.")
            }
            return try .json(EntryPage(await messenger.timeline.entries(in: conversation, before: request.entryBefore)))
        case "GET api/search":
            let found = try await messenger.timeline.search(
                for: request.text("words") ?? "", before: request.entryBefore)
            return try .json(EntryPage(found))
        case "GET api/diagnosis":
            return try .json(Findings(await messenger.node.diagnose()))
        case "GET api/guests.svg":
            guard let access = state.withLock(\.guestAccess) else { throw HTTPError.notFound }
            return HTTPResponse(.bytes(Array(access.qrCode.svg.utf8)), type: "image/svg+xml")
        default:
            if let (id, index) = request.namedFile, let entry = try await messenger.timeline.entry(id) {
                return try .download(item: index, of: entry, for: request)
            }
            guard request.method == "GET" else { throw HTTPError.notFound }
            return try PageFiles.response(for: request.path.joined(separator: "/"))
        }
    }

    /// Has the page ask whom these are for.
    func select(_ paths: [String]) async throws {
        let selection = Selection(paths: paths, label: try await messenger.node.selectFiles(paths).summary.label)
        state.withLock { state in
            state.selection = selection
            Self.sendOverview(of: state, to: state.pages)
        }
    }

    /// With no conversations, it is only dismissed. A failure for one does not stop the others.
    func send(selection id: Int, to conversations: [ConversationID]) async throws {
        let paths = try state.withLock { state in
            guard let selection = state.selection, selection.id == id else {
                throw AppError("notFound", "Those files are no longer on offer.")
            }
            state.selection = nil
            Self.sendOverview(of: state, to: state.pages)
            return selection.paths
        }
        var failure: (any Error)?
        for conversation in conversations {
            do { try await messenger.send(paths, to: conversation) } catch { failure = failure ?? error }
        }
        if let failure { throw failure }
    }

    // MARK: Events

    func show(_ update: Update) {
        state.withLock { state in
            switch update {
            case .overview(let overview):
                state.overview = overview
                showLinksIfSeen(&state)
                Self.sendOverview(of: state, to: state.pages)
            case .entry(let entry):
                for page in state.pages { page.send("entry", entry) }
            case .cleared:
                for page in state.pages { page.send("cleared", [String: String]()) }
            case .notice(let notice):
                for page in state.pages { page.send("notice", Toast(text: notice.text, isProblem: notice.isProblem)) }
            case .transfer(let news):
                guard case .ended(let result) = news.stage else { break }
                for words in result.keptBothInWords {
                    for page in state.pages { page.send("notice", Toast(text: words, isProblem: false)) }
                }
            default:
                break
            }
        }
    }

    func show(_ access: GuestLink?) {
        state.withLock { state in
            (state.guestAccess, state.takesGuests) = (access, guestSwitch.guests != nil)
            Self.sendOverview(of: state, to: state.pages)
        }
    }

    /// While a page is open and a device is connected, tells how each link is doing, as often as that is measured.
    private func showLinksIfSeen(_ state: inout State) {
        let chat = messenger.chat.session
        guard !state.pages.isEmpty, !chat.members.current.isEmpty else {
            return state.showingLinks.take()?.cancel() ?? ()
        }
        state.showingLinks =
            state.showingLinks
            ?? Task {
                while (try? await Task.sleep(for: .milliseconds(1500))) != nil {
                    let links = chat.members.current.compactMap { member in
                        chat.statistics(of: member).map { (ConversationID.device(member.id).description, $0.inWords) }
                    }
                    self.state.withLock { state in
                        for page in state.pages { page.send("links", Dictionary(links) { first, _ in first }) }
                    }
                }
            }
    }

    private func openEvents(for request: HTTPRequest) -> HTTPResponse {
        let page = EventStream()
        state.withLock { state in
            state.pages.append(page)
            showLinksIfSeen(&state)
            Self.sendOverview(of: state, to: [page])
        }
        request.whenEnded {
            self.state.withLock { state in
                state.pages.removeAll { $0 === page }
                self.showLinksIfSeen(&state)
            }
        }
        return HTTPResponse(.events(page), type: "text/event-stream")
    }

    private static func sendOverview(of state: State, to pages: [EventStream]) {
        guard let overview = state.overview else { return }
        for page in pages {
            page.send(
                "overview",
                PageOverview(
                    overview: overview, guestAccess: state.guestAccess, takesGuests: state.takesGuests,
                    selection: state.selection)
            )
        }
    }
}
