import EarshotApp
import FoundationEssentials

struct HTTPResponse: Sendable {
    enum Body: Sendable {
        case bytes([UInt8])
        /// The server closes the descriptor.
        case file(descriptor: Int32, size: Int64)
        case events(EventStream)
    }

    private static let policy =
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

    var status: UInt32 = 200
    var headers = [
        "Content-Security-Policy": policy, "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff",
        // The address holds the secret. With no-referrer, browsers would send a null Origin to us too.
        "Referrer-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin",
        "Cache-Control": "no-store",
    ]
    let body: Body
    /// Called once, however it ends.
    var ended: (@Sendable () -> Void)?
    /// For a file: called if the client has read all of it. The connection is not used again.
    var wasRead: (@Sendable () -> Void)?

    init(_ body: Body, type: String) {
        self.body = body
        headers["Content-Type"] = type
    }

    static func json(_ value: some Encodable) throws -> HTTPResponse {
        HTTPResponse(.bytes(try encodeForPage(value)), type: "application/json")
    }

    static func redirect(to path: String) -> HTTPResponse {
        var response = HTTPResponse(.bytes([]), type: "text/plain")
        response.status = 303
        response.headers["Location"] = path
        return response
    }

    /// One of the files that are built in.
    static func pageFile(_ name: String) throws -> HTTPResponse {
        let types = ["html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"]
        guard let bytes = PageFiles.bytes(of: name), let type = types[String(name.drop { $0 != "." }.dropFirst())]
        else { throw HTTPError.notFound }
        return HTTPResponse(.bytes(bytes), type: "\(type); charset=utf-8")
    }

    /// - Parameters:
    ///   - failure: Its message is shown.
    ///   - isForPerson: Whether the browser shows the answer itself, and not a script.
    init(_ failure: HTTPError, isForPerson: Bool) {
        let fields = ["code": failure.code, "message": failure.message]
        if isForPerson {
            self.init(.bytes(Array("\(failure.message)\n".utf8)), type: "text/plain; charset=utf-8")
        } else {
            self.init(.bytes((try? encodeForPage(fields)) ?? []), type: "application/json")
        }
        status = failure.status
    }
}

struct HTTPError: Error {
    static let notFound = HTTPError(404, "notFound", "There is no such page or file here.")

    let status: UInt32
    let code: String
    let message: String

    init(_ status: UInt32, _ code: String, _ message: String) {
        self.status = status
        self.code = code
        self.message = message
    }

    init(_ error: any Error) {
        let failure = AppError(error)
        let statuses: [String: UInt32] = [
            "invalidArgument": 400, "notFound": 404, "tooLarge": 413, "storage": 500, "failed": 500, "diskFull": 507,
        ]
        self = error as? HTTPError ?? HTTPError(statuses[failure.code] ?? 409, failure.code, failure.message)
    }
}

/// Times become milliseconds since 1970.
func encodeForPage(_ value: some Encodable) throws -> [UInt8] {
    let encoder = JSONEncoder()
    encoder.outputFormatting = .withoutEscapingSlashes
    encoder.dateEncodingStrategy = .custom { date, encoder in
        try (date.timeIntervalSince1970 * 1000).rounded().encode(to: encoder)
    }
    return Array(try encoder.encode(value))
}
