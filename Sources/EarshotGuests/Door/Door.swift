@_spi(Listeners) import Earshot
import EarshotHTTP

/// The guests' site. The first part of every path is the link's secret, which lets a browser load the page and ask to
/// join, or else a guest's own token.
final class Door: Site {
    private struct Knock: Decodable {
        let name: String?
    }

    private struct HostDescription: Encodable {
        let name: String
        let joined: Bool
        /// Whether it can join with no name.
        let remembered: Bool
    }

    private static let expired = HTTPError(
        403, "wrongToken", "This link has expired. Scan the code on the other device again.")

    private let node: Node
    private let pages: any GuestPages
    private let links: Links
    private let visits: Visits
    private let book: GuestBook

    init(of node: Node, pages: any GuestPages, links: Links, visits: Visits, book: GuestBook) {
        (self.node, self.pages, self.links, self.visits, self.book) = (node, pages, links, visits, book)
    }

    func disclose(_ error: any Error) -> HTTPError { pages.describe(error).forStranger }

    func handle(_ incoming: HTTPRequest) async throws -> Handling {
        var request = incoming
        // The socket listens everywhere, but only the chosen interfaces are served.
        let hosts = Links.hosts(of: node).filter {
            $0 == request.local.host && node.mayServe(request.remote.host, at: $0)
        }
        try request.requireSameOrigin(scheme: "https", hosts: hosts)
        let given = request.path.popFirst() ?? ""
        let token = Secret.digest(of: given)
        let (attended, guest) = (visits[token], guest(withToken: token))
        guard guest != nil || links.isValid(given) else {
            if visits.hasGuest(by: token, from: request.remote.host), let file = try pages.answer(request) {
                return .respond(file)
            }
            if let ending = visits.ending(of: token) { throw HTTPError(403, ending.code, ending.message) }
            return .respond(try redirectWithinPage(incoming))
        }
        if request.method == "GET", request.path.isEmpty { return .respond(.redirect(to: "/\(given)/")) }
        if request.route == "GET api/host" {
            let host = HostDescription(name: node.peer.name, joined: attended != nil, remembered: guest != nil)
            return .respond(try .json(host))
        }
        if let response = try pages.answer(request) { return .respond(response) }
        guard let guest else {
            guard request.route == "POST api/join" else { throw HTTPError.notFound }
            return .question(Knock.self) { try await self.join(as: $0.name, by: given, from: incoming.remote.host) }
        }
        guard
            pages.isAddressEnough && request.route != "POST api/join"
                || request.text("key").map(Secret.digest) == guest.key
        else {
            throw HTTPError(403, "wrongKey", "This address belongs to another browser. Scan the code to join.")
        }
        if request.route == "POST api/join" {
            return .question(Knock.self) { knock in
                try await self.join(again: guest, as: knock.name, from: incoming.remote.host)
                return ["path": "/\(given)/"]
            }
        }
        guard let (visit, attendant) = attended else {
            let ending = visits.ending(of: token) ?? Visit.Ending(code: "lost", message: "That visit has ended.")
            throw HTTPError(403, ending.code, ending.message)
        }
        try await visit.admit(request)
        return try await attendant.handle(request)
    }

    private func guest(withToken token: String) -> GuestBook.Entry? {
        visits[token]?.visit.entry ?? book.entry(forToken: token)
    }

    /// A page that asks for `/style.css` means its own, which lies under its secret.
    private func redirectWithinPage(_ request: HTTPRequest) throws -> HTTPResponse {
        guard request.method == "GET", let page = request.headers["referer"]?.split(separator: "/").dropFirst(2).first,
            case let secret = String(page), links.isValid(secret) || guest(withToken: Secret.digest(of: secret)) != nil
        else { throw Self.expired }
        return .redirect(to: "/\(secret)/\(request.path.map { percentEncoded($0.utf8) }.joined(separator: "/"))")
    }

    private func join(as name: String?, by link: String, from address: String) async throws -> [String: String] {
        // Again, since the request's body may have been held back for any time.
        guard links.isValid(link) else { throw Self.expired }
        let (token, key) = (Secret().text, Secret().text)
        let entry = GuestBook.Entry(
            token: Secret.digest(of: token), key: Secret.digest(of: key), name: try Self.checked(name ?? ""))
        try await visits.begin(entry, from: address, by: Secret.digest(of: link))
        return ["path": "/\(token)/", "key": key]
    }

    private func join(again guest: GuestBook.Entry, as name: String?, from address: String) async throws {
        guard visits[guest.token] == nil else { return }
        // Another process with the same home may have forgotten it.
        try await book.change { _ in }
        guard var entry = book.entry(forToken: guest.token) else { throw Self.expired }
        entry.name = try name.map(Self.checked) ?? entry.name
        try await visits.begin(entry, from: address, by: nil)
    }

    private static func checked(_ typed: String) throws -> String {
        let name = typed.split(whereSeparator: \.isWhitespace).joined(separator: " ")
        guard Node.isValid(name: name) else {
            throw HTTPError("invalidArgument", name.isEmpty ? "Give a name." : "That name is too long: 63 bytes fit.")
        }
        return name
    }
}
