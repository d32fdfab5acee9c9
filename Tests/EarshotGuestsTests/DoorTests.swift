import Earshot
import Foundation
import Testing

@_spi(Pages) @testable import EarshotGuests
@testable import EarshotHTTP

private final class NoPages: GuestPages, Attendant {
    var isAddressEnough: Bool { false }

    func answer(_ request: HTTPRequest) -> HTTPResponse? { nil }
    func attendant(for visit: Visit) -> any Attendant { self }
    func handle(_ request: HTTPRequest) throws -> Handling { throw HTTPError.notFound }
    func admitted() {}
    func hostIsLeaving() {}
    func ended(_ ending: Visit.Ending) {}
}

func withHost(home: Home = .ephemeral, _ body: (Session) async throws -> Void) async throws {
    try await withNode(service: "earshot-test", name: "host", options: .init(home: home, interfaces: ["lo"])) { node in
        try await node.withSession(admitting: .anyone, body)
    }
}

@Suite(.timeLimit(.minutes(10)))
struct DoorTests {
    private func withDoor(
        lifetime: Duration? = nil, _ body: (Links, Visits, _ knock: () async throws -> Handling) async throws -> Void
    ) async throws {
        try await withHost { session in
            let socket = try SocketEnd.listen(isLoopbackOnly: true, port: 0)
            defer { close(socket) }
            let (end, book) = (SocketEnd(of: socket, isLocal: true), GuestBook(of: session.node))
            let links = Links(of: session.node, port: end.port, fingerprint: "", lifetime: lifetime)
            let visits = Visits(of: session, pages: NoPages(), book: book, guestsPerAddress: 3)
            let door = Door(of: session.node, pages: NoPages(), links: links, visits: visits, book: book)
            let (host, secret) = ("127.0.0.1:\(end.port)", try #require(links.current?.url.split(separator: "/").last))
            let request = HTTPRequest(
                method: "POST", path: [String(secret), "api", "join"], query: [:],
                headers: ["host": host, "origin": "https://\(host)"], local: end, remote: end)
            try await body(links, visits) { try await door.handle(request) }
            await visits.endAll()
        }
    }

    private func finish(_ knock: Handling, name: String) async throws {
        guard case .gather(let finish) = knock else { throw HTTPError.notFound }
        _ = try await finish(JSONEncoder().encode(["name": name]))
    }

    @Test func anExpiredLinkIsRefusedAndThenReplaced() async throws {
        try await withDoor(lifetime: .zero) { links, _, knock in
            let old = links.current
            #expect(await #expect(throws: HTTPError.self) { try await knock() }?.code == "wrongToken")
            let renewing = Task { await links.keepCurrent() }
            for await link in links.changes() where link?.url != old?.url { break }
            renewing.cancel()
        }
    }

    @Test func aKnockBegunUnderAnOldLinkIsRefused() async throws {
        try await withDoor { links, _, knock in
            let begun = try await knock()
            links.renew()
            #expect(
                await #expect(throws: HTTPError.self) { try await finish(begun, name: "late") }?.code == "wrongToken")
        }
    }

    @Test func noGuestGetsANameThatIsInUseAndOneAddressGetsOnlySoMany() async throws {
        try await withDoor { _, visits, knock in
            let long = String(repeating: "é", count: 31)
            for name in [" HOST\r\n", long, long] { try await finish(knock(), name: name) }
            #expect(Set(visits.all.map(\.visit.peer.name)) == ["HOST (2)", long, long.dropLast(2) + " (2)"])
            #expect(await #expect(throws: HTTPError.self) { try await finish(knock(), name: "more") }?.status == 429)
        }
    }

    @Test func aServerLivesUntilItIsStoppedAndNoLonger() async throws {
        try await withHost { session in
            var options = GuestServer.Options()
            let first = try await GuestServer(for: session, serving: NoPages(), options: options)
            options.port = first.port
            await #expect(throws: EarshotError.self) {
                try await GuestServer(for: session, serving: NoPages(), options: options)
            }
            await first.stop()
            for await _ in first.links { Issue.record("A server that has stopped gives a link.") }
            await (try GuestServer(for: session, serving: NoPages(), options: options)).stop()
        }
    }

    @Test func aGuestThatIsTooQuickWaitsForItsShare() {
        let (pace, start) = (Pace(burst: .seconds(1)), ContinuousClock.now + .seconds(10))
        #expect(pace.charge(.seconds(1), now: start) == start)
        #expect(pace.charge(.seconds(2), now: start) == start + .seconds(2))
    }
}
