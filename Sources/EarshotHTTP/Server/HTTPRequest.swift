import EarshotFoundation
import EarshotLocking

/// A request's line and headers.
public struct HTTPRequest: Sendable {
    public let method: String
    /// Split at each slash, with no empty first part. A path that ends in a slash has an empty last one.
    public var path: ArraySlice<String>
    public let query: [String: [UInt8]]
    /// By their names in lower case.
    public let headers: [String: String]
    public let local: SocketEnd
    public let remote: SocketEnd
    /// The SHA-256 of the certificate whose key the client has proved to hold, in hex.
    public internal(set) var clientFingerprint: String?
    let cleanUp = Lock<[@Sendable () -> Void]>([])

    /// Runs once, when the answer has gone out or the connection has ended.
    public func whenEnded(_ work: @escaping @Sendable () -> Void) { cleanUp.withLock { $0.append(work) } }

    public var route: String { "\(method) \(path.joined(separator: "/"))" }

    public func text(_ name: String) -> String? { query[name].map { String(decoding: $0, as: UTF8.self) } }

    /// Keeps other sites out: one whose name is made to point here has the wrong `Host`, and any other the wrong
    /// `Origin`.
    public func requireSameOrigin(scheme: String, hosts: [String]) throws {
        let usualPort: UInt16 = scheme == "https" ? 443 : 80
        let ours = hosts.map { local.port == usualPort ? $0 : "\($0):\(local.port)" }
        guard let host = headers["host"]?.lowercased(), ours.contains(host) else {
            throw HTTPError(403, "wrongHost", "This page answers only under its own address.")
        }
        guard headers["origin"].map({ $0 == "\(scheme)://\(host)" }) ?? (method == "GET") else {
            throw HTTPError(403, "wrongOrigin", "This request did not come from Earshot's own page.")
        }
    }
}

/// What becomes of a request whose headers have been accepted.
public enum Handling: Sendable {
    case respond(HTTPResponse)
    /// The body is gathered, up to 512 KiB.
    case gather(@Sendable (Data) async throws -> HTTPResponse)
    /// As `gather`, with a limit of its own, for an answer that may take long. The body gets as long as headers do,
    /// and the task is cancelled if the client hangs up.
    case deliberate(limit: Int, @Sendable (Data) async throws -> HTTPResponse)
    case stream(any BodySink)

    /// For a request that changes something, and whose answer says only that it worked.
    public static func action<Body: Decodable & SendableMetatype>(
        _ type: Body.Type, _ act: @escaping @Sendable (Body) async throws -> Void
    )
        -> Handling
    {
        question(type) { body in
            try await act(body)
            return [String: String]()
        }
    }

    public static func question<Body: Decodable & SendableMetatype>(
        _ type: Body.Type, _ answer: @escaping @Sendable (Body) async throws -> some Encodable & SendableMetatype
    ) -> Handling {
        .gather { bytes in
            guard let body = try? JSONDecoder().decode(type, from: bytes) else {
                throw HTTPError(
                    400, "invalidArgument", "The request is not JSON with the fields that this route takes.")
            }
            return try .json(await answer(body))
        }
    }
}

/// Takes a body a piece at a time. Its calls may block.
public protocol BodySink: Sendable {
    /// A `CancellationError` drops the connection. After any other, the rest is read and dropped, so that the browser
    /// gets the answer.
    func take(_ bytes: UnsafeRawBufferPointer) throws
    func finish() throws
    /// The body has not arrived whole.
    func abandon()
}

/// Answers one listener's requests.
public protocol Site: Sendable {
    func handle(_ request: HTTPRequest) async throws -> Handling
    /// What this site's visitors may hear of a failure.
    func disclose(_ error: any Error) -> HTTPError
    var asksForCertificate: Bool { get }
    /// A connection that it does not admit is closed before anything is sent on it.
    func admits(_ remote: SocketEnd, at local: SocketEnd) -> Bool
}

extension Site {
    public var asksForCertificate: Bool { false }
    public func admits(_ remote: SocketEnd, at local: SocketEnd) -> Bool { true }
}

/// The body of a request that has no fields.
public struct NoFields: Decodable, Sendable {}
