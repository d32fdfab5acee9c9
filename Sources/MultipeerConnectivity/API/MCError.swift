internal import Earshot
@_exported import Foundation
@_exported import Observation

// swift-format-ignore: AlwaysUseLowerCamelCase
public let MCErrorDomain = "MCErrorDomain"
public let kMCSessionMinimumNumberOfPeers = 2
/// Apple's limit, for code that reads it. A session here may be larger.
public let kMCSessionMaximumNumberOfPeers = 8

public struct MCError: CustomNSError, LocalizedError, Hashable, @unchecked Sendable {
    public enum Code: Int, Sendable {
        case unknown
        case notConnected
        case invalidParameter
        case unsupported
        case timedOut
        case cancelled
        case unavailable

        public static func ~= (code: Code, error: any Error) -> Bool { (error as? MCError)?.code == code }
    }

    public static var errorDomain: String { MCErrorDomain }
    public static var unknown: Code { .unknown }
    public static var notConnected: Code { .notConnected }
    public static var invalidParameter: Code { .invalidParameter }
    public static var unsupported: Code { .unsupported }
    public static var timedOut: Code { .timedOut }
    public static var cancelled: Code { .cancelled }
    public static var unavailable: Code { .unavailable }

    public let code: Code
    public let userInfo: [String: Any]

    public init(_ code: Code, userInfo: [String: Any] = [:]) {
        self.code = code
        self.userInfo = userInfo
    }

    public var errorCode: Int { code.rawValue }
    public var errorUserInfo: [String: Any] { userInfo }
    public var errorDescription: String? { userInfo[NSLocalizedDescriptionKey] as? String }

    public static func == (lhs: Self, rhs: Self) -> Bool {
        lhs.code == rhs.code && NSDictionary(dictionary: lhs.userInfo).isEqual(NSDictionary(dictionary: rhs.userInfo))
    }

    public func hash(into hasher: inout Hasher) { hasher.combine(code) }
}

extension MCError {
    init(_ code: Code, _ message: String) { self.init(code, userInfo: [NSLocalizedDescriptionKey: message]) }

    /// Earshot's errors become ours. Those of other layers keep their own domain.
    static func translating(_ error: any Error) -> any Error {
        if error is CancellationError || (error as? URLError)?.code == .cancelled {
            return MCError(.cancelled, "It was cancelled.")
        }
        guard let error = error as? EarshotError else { return error }
        let code: Code =
            switch error.code {
            case .invalidArgument, .tooLarge: .invalidParameter
            case .timedOut: .timedOut
            case .disconnected where error.isCancellationByPeer: .cancelled
            case .notMember, .closed, .disconnected, .unreachable: .notConnected
            case .system, .storage, .diskFull, .busy, .suspended: .unavailable
            default: .unknown
            }
        return MCError(code, userInfo: [NSLocalizedDescriptionKey: error.message, NSUnderlyingErrorKey: error])
    }
}

extension EarshotError {
    /// A transfer's other end says so only in the reason with which it closes.
    fileprivate var isCancellationByPeer: Bool {
        ["sender", "receiver"].contains { message.hasSuffix(": the \($0) cancelled.") }
    }
}
