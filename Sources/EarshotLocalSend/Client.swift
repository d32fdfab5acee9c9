internal import CEarshotCurl
import Dispatch
import Earshot
import EarshotFoundation
import EarshotHTTP
import EarshotLocking
import Synchronization

/// Where a device may be.
struct Endpoint: Hashable, Sendable {
    let host: String
    let port: UInt16
    /// The only one to reach it by. Nil is any.
    let interface: String?
}

/// Requests to one device, over a connection that is kept. Its calls block.
///
/// With a fingerprint, no request is sent to a server that holds another certificate.
final class Client {
    struct Answer {
        let status: Int
        let body: Data
    }

    /// Ends the request that is under way, within a second.
    final class Cancellation: Sendable {
        private let flag = Atomic(false)

        var isCancelled: Bool { flag.load(ordering: .relaxed) }

        func cancel() { flag.store(true, ordering: .relaxed) }
    }

    private nonisolated(unsafe) static let library = earshot_curl_library()
    /// A receiver that has its last byte may still have to write and check a large file.
    private static let silenceInSeconds = 120

    /// That of the server's certificate, once there has been a connection.
    private(set) var fingerprint: String?
    /// Whether a request has gone out, or part of one.
    private(set) var hasSent = false
    var cancellation: Cancellation
    private let library: UnsafeMutableRawPointer
    private let handle: UnsafeMutableRawPointer
    private let origin: String
    private let isEncrypted: Bool
    private var readBody: (Int) throws -> [UInt8] = { _ in [] }
    private var answer = Data()
    private var answerLimit = 0
    private var failure: (any Error)?

    /// - Parameters:
    ///   - endpoint: Where the device is.
    ///   - certificate: This device's. Nil is plain HTTP.
    ///   - fingerprint: In lower case. Nil takes the first that answers.
    ///   - cancellation: For all of its requests.
    init(
        _ endpoint: Endpoint, showing certificate: Certificate?, expecting fingerprint: String?,
        cancellation: Cancellation
    ) throws {
        guard let library = Self.library, let handle = earshot_curl_new(library) else {
            throw EarshotError(.unavailable, "LocalSend needs libcurl, which is not installed.")
        }
        (self.library, self.handle, self.fingerprint, self.cancellation) = (library, handle, fingerprint, cancellation)
        isEncrypted = certificate != nil
        origin = "\(isEncrypted ? "https" : "http")://\(endpoint.host):\(endpoint.port)"
        // No authority vouches for a device: `connected` checks its certificate. A proxy must never see the room's traffic.
        let numbers = [
            (CURLOPT_SSL_VERIFYPEER, 0), (CURLOPT_SSL_VERIFYHOST, 0), (CURLOPT_NOSIGNAL, 1), (CURLOPT_NOPROGRESS, 0),
            (CURLOPT_HTTP_VERSION, Int(CURL_HTTP_VERSION_1_1)), (CURLOPT_SSLVERSION, Int(CURL_SSLVERSION_TLSv1_2)),
            (CURLOPT_CONNECTTIMEOUT, 5), (CURLOPT_UPLOAD_BUFFERSIZE, 512 << 10), (CURLOPT_LOW_SPEED_LIMIT, 1),
        ]
        for (option, number) in numbers { try check(earshot_curl_set_number(library, handle, option, number)) }
        try check(earshot_curl_set_pointer(library, handle, CURLOPT_PROXY, ""))
        // Reading the system's authorities would take longer than a small transfer.
        for option in [CURLOPT_CAINFO, CURLOPT_CAPATH] {
            try check(earshot_curl_set_pointer(library, handle, option, nil))
        }
        if let interface = endpoint.interface {
            try check(earshot_curl_set_pointer(library, handle, CURLOPT_INTERFACE, "if!\(interface)"))
        }
        if let certificate {
            try check(earshot_curl_set_blob(library, handle, CURLOPT_SSLCERT_BLOB, certificate.pem))
            try check(earshot_curl_set_blob(library, handle, CURLOPT_SSLKEY_BLOB, certificate.keyPEM))
        }
        try check(
            earshot_curl_set_callbacks(
                library, handle, Unmanaged.passUnretained(self).toOpaque(),
                { owner, _, _, _, _ in client(owner).connected() },
                { client($3).read(into: UnsafeMutableRawBufferPointer(start: $0, count: $1 * $2)) },
                { client($3).write(UnsafeRawBufferPointer(start: $0, count: $1 * $2)) },
                { owner, _, _, _, _ in client(owner).cancellation.isCancelled ? 1 : 0 }))
    }

    deinit { earshot_curl_free(library, handle) }

    /// A GET, or with `json` a POST.
    func ask(
        _ call: String, _ query: KeyValuePairs<String, String?> = [:], json: (any Encodable)? = nil,
        within time: Duration,
        answerLimit: Int = 64 << 10
    ) throws -> Answer {
        let encoder = JSONEncoder()
        // An offer's files are then in the order of their IDs.
        encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
        var rest = try json.map { Array(try encoder.encode($0))[...] } ?? []
        return try request(
            call, query, type: "application/json", size: json == nil ? nil : Int64(rest.count), within: time,
            answerLimit: answerLimit
        ) { count in
            defer { rest = rest.dropFirst(count) }
            return Array(rest.prefix(count))
        }
    }

    /// - Parameters:
    ///   - call: Such as `upload`.
    ///   - query: A nil value is left out.
    ///   - type: Of the body.
    ///   - size: Nil is a GET.
    ///   - time: For all of it. Nil waits for as long as bytes move.
    ///   - answerLimit: A longer answer fails it.
    ///   - read: Gives the body's next bytes, at most so many.
    /// - Throws: `unreachable` or `wrongIdentity` if nothing was sent, `timedOut`, `disconnected`, or what `read` throws.
    func request(
        _ call: String, _ query: KeyValuePairs<String, String?>, type: String, size: Int64?, within time: Duration?,
        answerLimit: Int = 64 << 10, read: @escaping (Int) throws -> [UInt8]
    ) throws -> Answer {
        (readBody, answer, self.answerLimit, failure, hasSent) = (read, Data(), answerLimit, nil, false)
        let fields = query.compactMap { name, value in value.map { "\(name)=\(percentEncoded($0.utf8))" } }
        let address =
            ([origin] + Wire.api + [call]).joined(separator: "/")
            + (fields.isEmpty ? "" : "?\(fields.joined(separator: "&"))")
        try check(earshot_curl_set_pointer(library, handle, CURLOPT_URL, address))
        let numbers = [
            (size == nil ? CURLOPT_HTTPGET : CURLOPT_POST, 1), (CURLOPT_POSTFIELDSIZE_LARGE, Int(size ?? 0)),
            (CURLOPT_TIMEOUT_MS, time.map { Int(min(max($0 / .milliseconds(1), 1), 2e9)) } ?? 0),
            (CURLOPT_LOW_SPEED_TIME, time == nil ? Self.silenceInSeconds : 0),
        ]
        for (option, number) in numbers { try check(earshot_curl_set_number(library, handle, option, number)) }
        var status = 0
        let result = earshot_curl_perform(library, handle, "Content-Type: \(type)", &status)
        if let failure { throw failure }
        // A server that refuses a body may answer, and hang up on the rest of it.
        if result == CURLE_OK || status >= 400 { return Answer(status: status, body: answer) }
        if cancellation.isCancelled { throw CancellationError() }
        let code: EarshotError.Code =
            !hasSent ? .unreachable : result == CURLE_OPERATION_TIMEDOUT ? .timedOut : .disconnected
        throw EarshotError(code, describe(result))
    }

    fileprivate func connected() -> Int32 {
        if isEncrypted {
            guard let found = earshot_curl_tls(library, handle).flatMap({ SHA256.ofPeer(of: OpaquePointer($0)) }) else {
                failure = EarshotError(.unavailable, "LocalSend needs a libcurl that is built with OpenSSL.")
                return CURL_PREREQFUNC_ABORT
            }
            guard found == fingerprint ?? found else {
                failure = EarshotError(
                    .wrongIdentity, "Another device answers at its address, with the ID \(found.prefix(8)).")
                return CURL_PREREQFUNC_ABORT
            }
            fingerprint = found
        }
        hasSent = true
        return CURL_PREREQFUNC_OK
    }

    fileprivate func read(into buffer: UnsafeMutableRawBufferPointer) -> Int {
        do {
            let bytes = try readBody(buffer.count)
            buffer.copyBytes(from: bytes)
            return bytes.count
        } catch {
            failure = error
            return Int(CURL_READFUNC_ABORT)
        }
    }

    fileprivate func write(_ bytes: UnsafeRawBufferPointer) -> Int {
        guard answer.count + bytes.count <= answerLimit else {
            failure = EarshotError(.invalidData, "Its answer is over \(answerLimit >> 10) KiB.")
            return 0
        }
        answer.append(contentsOf: bytes)
        return bytes.count
    }

    private func describe(_ code: CURLcode) -> String { "\(String(cString: earshot_curl_error(library, code)))." }

    private func check(_ code: CURLcode) throws {
        guard code == CURLE_OK else {
            throw EarshotError(.unavailable, "LocalSend needs libcurl 7.80 or later: \(describe(code))")
        }
    }
}

private func client(_ owner: UnsafeMutableRawPointer?) -> Client {
    guard let owner else { preconditionFailure("libcurl hands back what it was given") }
    return Unmanaged.fromOpaque(owner).takeUnretainedValue()
}

/// Runs requests on a thread that may block, and returns when they have ended.
func blocking<Value: Sendable>(_ work: @escaping @Sendable (Client.Cancellation) throws -> Value) async throws -> Value
{
    let cancellation = Client.Cancellation()
    return try await withTaskCancellationHandler {
        // A queue of its own gets a thread at once, however many others are blocked.
        try await handOver(to: { DispatchQueue(label: "earshot.localsend").async(execute: $0) }) {
            try work(cancellation)
        }
    } onCancel: {
        cancellation.cancel()
    }
}
