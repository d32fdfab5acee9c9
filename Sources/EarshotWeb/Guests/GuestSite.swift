import Earshot
import EarshotApp
import EarshotLocking
import FoundationEssentials

/// How a phone gets in.
public struct GuestAccess: Sendable, Encodable {
    public let url: String
    /// The same link on this device's other networks.
    public let otherURLs: [String]
    public let expires: Date
    /// The certificate's SHA-256, to compare with what the browser shows beside its warning.
    public let fingerprint: String
}

/// The guests' listener. The link's secret lets a phone ask; each visit then has a token of its own.
final class GuestSite: Site {
    private struct State {
        var secret = Secret()
        var expiry: ContinuousClock.Instant
        var visits: [Visit] = []

        func isLink(_ given: String) -> Bool { secret.matches(given) && .now < expiry }
    }

    private struct Knock: Decodable {
        let name: String
    }

    private static let expired = HTTPError(
        403, "wrongToken", "This link has expired. Scan the code on the other device again.")

    let certificate: Certificate
    /// Yields when there is a new secret.
    let renewals: AsyncStream<Void>
    private let renewed: AsyncStream<Void>.Continuation
    private let messenger: Messenger
    private let linkLifetime: Duration
    private let state: Lock<State>

    init(messenger: Messenger, linkLifetime: Duration = WebLimits.guestLinkLifetime) throws {
        self.messenger = messenger
        self.linkLifetime = linkLifetime
        state = Lock(State(expiry: .now + linkLifetime))
        certificate = try Certificate(hosts: Self.hosts(of: messenger.node))
        (renewals, renewed) = AsyncStream.makeStream(bufferingPolicy: .bufferingNewest(1))
    }

    /// The IPv4 addresses of the interfaces that the node uses, those that reach other devices first.
    static func hosts(of node: Node) -> [String] {
        let used = node.interfaces.current.filter { $0.reasonSkipped == nil }
        return (used.filter { !$0.isLoopback } + used.filter(\.isLoopback)).flatMap(\.hosts).filter {
            !$0.contains(":")
        }
    }

    /// Nil while this device has no address.
    func access(port: UInt16) -> GuestAccess? {
        let (secret, expiry) = state.withLock { ($0.secret, $0.expiry) }
        let hosts = Self.hosts(of: messenger.node)
        let urls = hosts.filter { $0 == hosts.first || !$0.hasPrefix("127.") }.map {
            "https://\($0):\(port)/\(secret.text)/"
        }
        return urls.first.map {
            GuestAccess(
                url: $0, otherURLs: Array(urls.dropFirst()), expires: Date() + (expiry - .now) / .seconds(1),
                fingerprint: certificate.fingerprint)
        }
    }

    /// The old link stops working. Guests that are in stay.
    func renewLink() {
        state.withLock { ($0.secret, $0.expiry) = (Secret(), .now + linkLifetime) }
        renewed.yield()
    }

    func renewLinkAsItExpires() async {
        while (try? await Task.sleep(until: state.withLock(\.expiry))) != nil {
            if state.withLock(\.expiry) <= .now { renewLink() }
        }
    }

    func handle(_ incoming: HTTPRequest) async throws -> Handling {
        var request = incoming
        // The socket listens everywhere, but only the chosen interfaces are served.
        let hosts = Self.hosts(of: messenger.node).filter { $0 == request.local.host }
        try request.requireSameOrigin(scheme: "https", hosts: hosts)
        let given = request.path.popFirst() ?? ""
        let (hasLink, visit) = state.withLock { state in
            (state.isLink(given), state.visits.first { $0.token.matches(given) })
        }
        guard hasLink || visit != nil else { throw Self.expired }
        switch request.route {
        case "GET " where request.path.isEmpty:
            return .respond(.redirect(to: "/\(given)/"))
        case "GET ":
            return .respond(try .pageFile("guest.html"))
        case "GET api/host":
            return .respond(try .json(HostDescription(name: messenger.node.peer.name, joined: visit != nil)))
        case "POST api/join" where hasLink:
            return .question(Knock.self) { ["path": "/\(try self.beginVisit(named: $0.name, by: given).token.text)/"] }
        case _ where request.method == "GET" && request.path.count == 1 && request.path.first != "index.html":
            return .respond(try .pageFile(request.path.first ?? ""))
        default:
            guard let visit else { throw HTTPError.notFound }
            return try await visit.handle(request)
        }
    }

    /// The words of a fault on this side name the owner's files and folders.
    func disclose(_ error: any Error) -> HTTPError {
        let failure = HTTPError(error)
        guard failure.status >= 500 else { return failure }
        let cause = failure.code == "diskFull" ? "has no room for that" : "could not read or store that"
        return HTTPError(failure.status, failure.code, "The other device \(cause).")
    }

    func show(_ update: Update) {
        for visit in state.withLock(\.visits) { visit.show(update) }
        guard case .guestRemoved(let id) = update else { return }
        for visit in state.withLock(\.visits) where visit.conversation == id { end(visit, as: .removed) }
    }

    /// Holds the owner's upload for a guest to fetch.
    func offer(_ upload: Upload) async throws {
        guard let visit = state.withLock({ $0.visits.first { $0.conversation == upload.conversation } }) else {
            throw AppError("notMember", "That guest has gone.")
        }
        try await visit.offer(upload)
    }

    func endAllVisits() {
        for visit in state.withLock(\.visits) { end(visit, as: .removed) }
    }

    private func beginVisit(named typed: String, by link: String) throws -> Visit {
        let name = String(typed.drop(while: \.isWhitespace).reversed().drop(while: \.isWhitespace).reversed())
        guard Node.isValid(name: name) else {
            throw AppError("invalidArgument", name.isEmpty ? "Give a name." : "That name is too long: 63 bytes fit.")
        }
        let visit = Visit(name: name, messenger: messenger)
        try state.withLock { state in
            // Again, since the request's body may have been held back for any time.
            guard state.isLink(link) else { throw Self.expired }
            guard state.visits.count < WebLimits.guests,
                state.visits.count(where: { $0.conversation == nil }) < WebLimits.knocks
            else { throw HTTPError(429, "busy", "Too many guests are here, or waiting. Try again later.") }
            state.visits.append(visit)
        }
        Task {
            guard let conversation = await messenger.admitGuest(named: name) else { return end(visit, as: .declined) }
            guard visit.accept(into: conversation) else { return await messenger.removeGuest(conversation) }
            // A removal just before that found no visit with this conversation.
            if await !messenger.hasGuest(conversation) { end(visit, as: .removed) }
        }
        return visit
    }

    private func end(_ visit: Visit, as stage: Visit.Stage) {
        state.withLock { $0.visits.removeAll { $0 === visit } }
        visit.end(as: stage)
    }
}

private struct HostDescription: Encodable {
    let name: String
    let joined: Bool
}
