internal import CEarshotMicroHTTPD
import Dispatch
import EarshotFoundation
import EarshotLibC
import EarshotLocking

/// One request and its answer, on the connection's thread. Each step says whether the connection may go on.
final class Exchange {
    private let connection: OpaquePointer
    private let server: HTTPServer
    /// Nil once the answer is known.
    private var handling: Handling?
    private var response: HTTPResponse?
    private var request: HTTPRequest?
    private var isQueued = false
    private var isForPerson = false
    private var body = Data()

    init(on connection: OpaquePointer, of server: HTTPServer) {
        self.connection = connection
        self.server = server
    }

    func begin(method: String, url: String) -> Bool {
        let socket = earshot_http_socket(connection)
        let headers = values(of: .HEADER_KIND).map { ($0.lowercased(), String(decoding: $1, as: UTF8.self)) }
        let parts = url.utf8.split(separator: UInt8(ascii: "/"), omittingEmptySubsequences: false)
        var request = HTTPRequest(
            method: method, path: parts.map { String(decoding: $0, as: UTF8.self) }.dropFirst(),
            query: Dictionary(values(of: .GET_ARGUMENT_KIND)) { first, _ in first },
            // A header that comes twice matches nothing that is expected.
            headers: Dictionary(headers) { "\($0), \($1)" },
            local: SocketEnd(of: socket, isLocal: true), remote: SocketEnd(of: socket, isLocal: false))
        request.clientFingerprint = earshot_http_client_certificate(connection).map {
            sha256(Array(UnsafeBufferPointer(start: $0.pointee.data, count: Int($0.pointee.size)))).map(\.hex).joined()
        }
        self.request = request
        isForPerson = request.headers["accept"]?.hasPrefix("text/html") ?? false
        let length = request.headers["content-length"].map { Int64($0) ?? .max } ?? 0
        do {
            handling = try waiting { [site = server.site, request] in try await site.handle(request) }
            if let bodyLimit, length > bodyLimit {
                throw HTTPError(413, "tooLarge", "The request is over \(bodyLimit >> 10) KiB.")
            }
            // It holds a scarce place, which a trickle of bytes must not keep.
            if case .deliberate = handling { server.headerWatch.expectHeaders(on: socket) }
            if case .respond(let answer) = handling { (handling, response) = (nil, answer) }
        } catch {
            fail(error)
            // Else a stranger could keep its connection by asking again.
            response?.headers["Connection"] = "close"
        }
        // A body that nobody wants is not read. The early answer closes the connection.
        return response != nil && (length > 0 || request.headers["transfer-encoding"] != nil) ? queue() : true
    }

    func take(_ bytes: UnsafeRawBufferPointer) -> Bool {
        switch handling {
        case .gather, .deliberate:
            body.append(contentsOf: bytes)
            return body.count <= bodyLimit ?? 0
        case .stream(let sink):
            do { try sink.take(bytes) } catch {
                guard !(error is CancellationError) else { return false }
                sink.abandon()
                fail(error)
            }
        case .respond, nil:
            break
        }
        return true
    }

    func finish() -> Bool {
        do {
            switch handling {
            case .gather(let answer):
                response = try waiting { [body] in try await answer(body) }
            case .deliberate(_, let answer):
                server.headerWatch.headersArrived(on: earshot_http_socket(connection))
                response = try waiting(untilHungUp: true) { [body = exchange(&body, with: Data())] in
                    try await answer(body)
                }
            case .stream(let sink):
                handling = nil
                try sink.finish()
                response = try .json([String: String]())
            case .respond, nil:
                break
            }
        } catch {
            fail(error)
        }
        return queue()
    }

    func end() {
        if case .stream(let sink) = handling { sink.abandon() }
        if case .events(let stream) = response?.body {
            stream.end()
            server.forget(stream)
        }
        if case .file(let descriptor, _) = response?.body, !isQueued { close(descriptor) }
        for work in request?.cleanUp.withLock({ exchange(&$0, with: []) }) ?? [] { work() }
    }

    private var bodyLimit: Int? {
        switch handling {
        case .gather: HTTPLimits.jsonBody
        case .deliberate(let limit, _): limit
        default: nil
        }
    }

    private func fail(_ error: any Error) {
        (handling, response) = (nil, HTTPResponse(server.site.disclose(error), isForPerson: isForPerson))
    }

    private func queue() -> Bool {
        guard !isQueued else { return true }
        guard let response, let native = makeNative(response.body) else { return false }
        defer { MHD_destroy_response(native) }
        isQueued = true
        return response.headers.allSatisfy { MHD_add_response_header(native, $0.key, $0.value) == MHD_Result.YES }
            && MHD_queue_response(connection, response.status, native) == MHD_Result.YES
    }

    private func makeNative(_ body: HTTPResponse.Body) -> OpaquePointer? {
        switch body {
        case .bytes(var bytes):
            return MHD_create_response_from_buffer(bytes.count, &bytes, .RESPMEM_MUST_COPY)
        case .file(let descriptor, let range):
            return FileBody(
                descriptor, range: range, socket: earshot_http_socket(connection), wasRead: response?.wasRead,
                wasSent: response?.wasSent
            )
            .makeResponse()
        case .events(let stream):
            server.follow(stream)
            let read: MHD_ContentReaderCallback = { stream, _, buffer, capacity in
                guard let stream,
                    let bytes = Unmanaged<EventStream>.fromOpaque(stream).takeUnretainedValue().next(upTo: capacity)
                else { return earshot_http_end_of_stream }
                UnsafeMutableRawBufferPointer(start: buffer, count: bytes.count).copyBytes(from: bytes)
                return bytes.count
            }
            return MHD_create_response_from_callback(.max, 8 << 10, read, Unmanaged.passRetained(stream).toOpaque()) {
                if let stream = $0 { Unmanaged<EventStream>.fromOpaque(stream).release() }
            }
        }
    }

    private func values(of kind: MHD_ValueKind) -> [(String, [UInt8])] {
        var found: [(String, [UInt8])] = []
        let collect: MHD_KeyValueIteratorN = { list, _, name, nameSize, value, valueSize in
            list?.assumingMemoryBound(to: [(String, [UInt8])].self).pointee.append(
                (
                    String(decoding: UnsafeRawBufferPointer(start: name, count: nameSize), as: UTF8.self),
                    Array(UnsafeRawBufferPointer(start: value, count: value == nil ? 0 : valueSize))
                ))
            return MHD_Result.YES
        }
        withUnsafeMutablePointer(to: &found) { _ = MHD_get_connection_values_n(connection, kind, collect, $0) }
        return found
    }

    /// Blocks this thread, which is the connection's own, until the work is done.
    private func waiting<Value: Sendable>(
        untilHungUp: Bool = false, for work: @escaping @Sendable () async throws -> Value
    ) throws -> Value {
        let answer = Answer<Value>()
        let task = Task {
            let result: Result<Value, any Error>
            do { result = .success(try await work()) } catch { result = .failure(error) }
            answer.result.withLock { $0 = result }
            answer.isReady.signal()
        }
        while answer.isReady.wait(timeout: untilHungUp ? .now() + 0.25 : .distantFuture) == .timedOut {
            if earshot_tcp_state(earshot_http_socket(connection)) != earshot_tcp_established { task.cancel() }
        }
        return try answer.result.withLock(\.self).get()
    }
}

private final class Answer<Value: Sendable>: Sendable {
    let result = Lock<Result<Value, any Error>>(.failure(CancellationError()))
    let isReady = DispatchSemaphore(value: 0)
}
