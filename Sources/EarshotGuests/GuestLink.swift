import EarshotFoundation
import EarshotLibC

/// How a phone gets to a ``GuestServer``. Whoever has it can load the page and ask to join.
public struct GuestLink: Equatable, Sendable, Encodable, CustomStringConvertible {
    public let url: String
    /// The same link on this device's other networks.
    public let otherURLs: [String]
    /// Nil if it lasts until it is renewed.
    public let expires: Date?
    /// The certificate's SHA-256, to compare with what the browser shows beside its warning.
    public let fingerprint: String

    /// Of ``url``.
    public var qrCode: QRCode {
        guard let code = try? QRCode(url) else { preconditionFailure("a link has under 70 characters") }
        return code
    }

    /// For a terminal: the code, and under it the addresses.
    public var description: String {
        let usesColor = isatty(STDOUT_FILENO) == 1 && ProcessInfo.processInfo.environment["NO_COLOR", default: ""] == ""
        return ([qrCode.lines(usesColor: usesColor), url] + otherURLs).joined(separator: "\n")
    }
}
