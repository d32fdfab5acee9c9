import EarshotLibC
import Foundation
import Testing

@testable import EarshotHTTP

/// Refuses all but GET, and answers that with a file that is shorter than it was said to be.
private struct ShrunkenFileSite: Site {
    func handle(_ request: HTTPRequest) throws -> Handling {
        guard request.method == "GET" else { throw HTTPError.notFound }
        let file = open(#filePath, O_RDONLY | O_CLOEXEC)
        return .respond(HTTPResponse(.file(descriptor: file, range: 0..<1 << 30), type: "text/plain"))
    }

    func disclose(_ error: any Error) -> HTTPError { HTTPError(error) }
}

@Suite(.timeLimit(.minutes(10))) struct HTTPServerTests {
    /// Sends `request`, and then `drip` ten times a second. Nil if the server has not hung up after 3,000 turns.
    private static func converse(port: UInt16, request: String, drip: String) -> String? {
        let client = makeSocket(AF_INET, streamSocket)
        _ = fcntl(client, F_SETFL, 0)
        defer { close(client) }
        var address = sockaddr_in()
        (address.sin_family, address.sin_port) = (sa_family_t(AF_INET), port.bigEndian)
        address.sin_addr.s_addr = INADDR_LOOPBACK.bigEndian
        let status = withUnsafeBytes(of: address) {
            connect(client, $0.assumingMemoryBound(to: sockaddr.self).baseAddress, socklen_t($0.count))
        }
        guard status == 0 else { return nil }
        send(client, request, request.utf8.count, Int32(MSG_NOSIGNAL))
        var (answer, buffer) = ([UInt8](), [UInt8](repeating: 0, count: 65536))
        for _ in 0..<3000 {
            var watched = pollfd(fd: client, events: Int16(POLLIN), revents: 0)
            guard poll(&watched, 1, 100) > 0 else {
                send(client, drip, drip.utf8.count, Int32(MSG_NOSIGNAL))
                continue
            }
            let count = recv(client, &buffer, buffer.count, 0)
            guard count > 0 else { return String(decoding: answer, as: UTF8.self) }
            answer += buffer.prefix(count)
        }
        return nil
    }

    private func answer(to request: String, drip: String = "", patience: DispatchTimeInterval) async throws -> String? {
        let listener = try SocketEnd.listen(isLoopbackOnly: true, port: 0)
        let server = try HTTPServer(ShrunkenFileSite(), on: listener, certificate: nil, headerTime: patience)
        let answer = await withCheckedContinuation { continuation in
            Thread.detachNewThread {
                continuation.resume(returning: Self.converse(port: server.port, request: request, drip: drip))
            }
        }
        await server.stop()
        return answer
    }

    @Test func headersThatNeverEndAreCutOff() async throws {
        let answer = try await answer(to: "GET / HTTP/1.1\r\nHost: ", drip: "a", patience: .milliseconds(300))
        #expect(answer == "")
    }

    @Test(arguments: ["", "Content-Length: 9999999\r\nContent-Length: 9999999\r\n"])
    func aRefusalEndsTheConnection(headers: String) async throws {
        let request = "PUT / HTTP/1.1\r\nHost: a\r\n\(headers)\r\n"
        let answer = try await answer(to: request, drip: request, patience: .seconds(600))
        #expect(answer?.hasPrefix("HTTP/1.1 4") == true)
    }

    @Test func aFileThatHasShrunkEndsItsDownload() async throws {
        let answer = try await answer(to: "GET / HTTP/1.1\r\nHost: a\r\n\r\n", patience: .seconds(600))
        #expect(answer?.hasSuffix(try String(contentsOfFile: #filePath, encoding: .utf8)) == true)
    }
}
