import Earshot
import EarshotFoundation

/// An answer, with headers that keep other sites and injected markup out.
public struct HTTPResponse: Sendable {
    public enum Body: Sendable {
        case bytes([UInt8])
        /// The server closes the descriptor.
        case file(descriptor: Int32, range: Range<Int64>)
        case events(EventStream)
    }

    private static let policy =
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

    public internal(set) var status: UInt32 = 200
    public var headers = [
        "Content-Security-Policy": policy, "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff",
        // The address holds the secret. With no-referrer, browsers would send a null Origin to us too.
        "Referrer-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin",
        "Cache-Control": "no-store",
    ]
    let body: Body
    /// For a file: called if the client has read all of it. The connection is not used again.
    public var wasRead: (@Sendable () -> Void)?
    /// For a file: told the offset up to which it has gone out.
    public var wasSent: (@Sendable (Int64) -> Void)?

    public init(_ body: Body, type: String) {
        self.body = body
        headers["Content-Type"] = type
    }

    public static func json(_ value: some Encodable) throws -> HTTPResponse {
        HTTPResponse(.bytes(try encodeForPage(value)), type: "application/json")
    }

    public static var noContent: HTTPResponse {
        var response = HTTPResponse(.bytes([]), type: "text/plain")
        response.status = 204
        return response
    }

    public static func redirect(to path: String) -> HTTPResponse {
        var response = HTTPResponse(.bytes([]), type: "text/plain")
        response.status = 303
        response.headers["Location"] = path
        return response
    }

    /// A file that is part of a page, with the type that its name's ending gives.
    public init(_ body: Body, named name: String) { self.init(body, type: MediaType.of(name)) }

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

/// A refusal. Its message is fit to show.
public struct HTTPError: Error, CustomStringConvertible {
    public static let notFound = HTTPError(404, "notFound", "There is no such page or file here.")
    private static let statuses: [String: UInt32] = [
        "invalidArgument": 400, "notFound": 404, "tooLarge": 413, "storage": 500, "failed": 500, "diskFull": 507,
    ]

    public let status: UInt32
    public let code: String
    public let message: String

    public init(_ status: UInt32, _ code: String, _ message: String) {
        self.status = status
        self.code = code
        self.message = message
    }

    public init(_ code: String, _ message: String) { self.init(Self.statuses[code] ?? 409, code, message) }

    public init(_ error: any Error) {
        switch error {
        case let error as HTTPError: self = error
        case let error as EarshotError: self.init(error.code.description, error.message)
        case is CancellationError: self.init("interrupted", "Interrupted.")
        default: self.init("failed", "\(error)".escapedForDisplay)
        }
    }

    public var description: String { message }

    /// The words of a fault on this side name its files and folders.
    public var forStranger: HTTPError {
        guard status >= 500 else { return self }
        let cause = code == "diskFull" ? "has no room for that" : "could not read or store that"
        return HTTPError(status, code, "The other device \(cause).")
    }
}

/// Times become milliseconds since 1970.
public func encodeForPage(_ value: some Encodable) throws -> [UInt8] {
    let encoder = JSONEncoder()
    encoder.outputFormatting = .withoutEscapingSlashes
    encoder.dateEncodingStrategy = .custom { date, encoder in
        try (date.timeIntervalSince1970 * 1000).rounded().encode(to: encoder)
    }
    return Array(try encoder.encode(value))
}
