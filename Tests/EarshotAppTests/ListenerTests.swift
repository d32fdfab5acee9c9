import Foundation
import Testing

@testable import EarshotApp
@testable import EarshotWeb

@Suite(.timeLimit(.minutes(10)))
struct ListenerTests {
    private func knock(at site: GuestSite, link: String) async throws -> Handling {
        let socket = try SocketEnd.listen(isLoopbackOnly: true, port: 0)
        defer { close(socket) }
        let end = SocketEnd(of: socket, isLocal: true)
        let host = "127.0.0.1:\(end.port)"
        return try await site.handle(
            HTTPRequest(
                method: "POST", path: [link, "api", "join"], query: [:],
                headers: ["host": host, "origin": "https://\(host)"], local: end, remote: end))
    }

    private func link(of site: GuestSite) throws -> String {
        String(try #require(site.access(port: 1)?.url.split(separator: "/").last))
    }

    @Test func anExpiredLinkIsRefusedAndThenReplaced() async throws {
        try await withMessenger { messenger in
            let site = try GuestSite(messenger: messenger, linkLifetime: .zero)
            let old = try link(of: site)
            let refusal = await #expect(throws: HTTPError.self) { try await knock(at: site, link: old) }
            #expect(refusal?.code == "wrongToken")
            let renewing = Task { await site.renewLinkAsItExpires() }
            for await _ in site.renewals { break }
            renewing.cancel()
            #expect(try link(of: site) != old)
        }
    }

    @Test func aKnockBegunUnderAnOldLinkIsRefused() async throws {
        try await withMessenger { messenger in
            let site = try GuestSite(messenger: messenger)
            guard case .gather(let finish) = try await knock(at: site, link: link(of: site)) else {
                throw HTTPError.notFound
            }
            site.renewLink()
            let refusal = await #expect(throws: HTTPError.self) { try await finish(Data(#"{"name": "late"}"#.utf8)) }
            #expect(refusal?.code == "wrongToken")
        }
    }

    @Test func aVisitThatHasEndedCannotBeAccepted() async throws {
        try await withMessenger { messenger in
            let visit = Visit(name: "phone", messenger: messenger)
            visit.end(as: .removed)
            #expect(!visit.accept(into: .guest(1)) && visit.conversation == nil)
        }
    }

    @Test func aServerLivesUntilItIsStoppedAndNoLonger() async throws {
        try await withMessenger { messenger in
            weak var server: HTTPServer?
            do {
                let started = try HTTPServer(
                    GuestSite(messenger: messenger), on: SocketEnd.listen(isLoopbackOnly: true, port: 0),
                    certificate: nil)
                server = started
            }
            try await #require(server).stop()
            while server != nil, !Task.isCancelled { await Task.yield() }
        }
    }
}
