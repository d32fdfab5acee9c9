import EarshotFoundation
import EarshotProtocol
import EarshotSystem

/// How much a node says. Each level includes those after it.
@nonexhaustive
public enum LogLevel: String, Comparable, CaseIterable, Sendable {
    /// Every frame and write, with its type and size.
    case trace
    /// Each step of finding, dialling and resuming, and why it failed.
    case debug
    /// Who joins, leaves, is refused, is interrupted and is back.
    case info
    /// A fault that no call is left to throw, such as messages that a released session has lost.
    case error

    public static func < (lhs: Self, rhs: Self) -> Bool { lhs.raw < rhs.raw }

    var raw: LogEntry.Level {
        switch self {
        case .trace: .trace
        case .debug: .debug
        case .info: .info
        case .error: .error
        }
    }
}

/// One thing that a node has done or noticed. It holds no key and nothing of a message, and peers' words are escaped.
public struct LogRecord: Sendable, CustomStringConvertible {
    public let level: LogLevel
    /// Below the level `error`, fixed words such as "dial failed". The details are in ``metadata``.
    public let message: String
    /// The node that it is from.
    public let node: Peer
    /// When it happened.
    public let date: Date
    private let fields: [(name: String, value: String)]

    init(_ entry: LogEntry, node: Peer, date: Date) {
        level = LogLevel.allCases.first { $0.raw == entry.level } ?? .error
        message = entry.message.escapedForDisplay
        self.node = node
        self.date = date
        fields = entry.fields.map { ($0.name, $0.value.escapedForDisplay) }
    }

    /// Such as `peer`, `address` and `why`.
    public var metadata: [String: String] { Dictionary(fields) { first, _ in first } }

    /// One line, as in `2026-01-02T03:04:05.678Z info laptop: member joined peer="attic (5f3a9c1e)" address=192.0.2.7:61000`.
    public var description: String {
        let time = date.formatted(Date.ISO8601FormatStyle(includingFractionalSeconds: true))
        let details = fields.map { name, value in
            // A peer's words must not pass for another field.
            let isPlain = !value.unicodeScalars.contains { $0.properties.isWhitespace || $0 == "\"" || $0 == "=" }
            let inner = value.unicodeScalars.map { $0 == "\"" || $0 == "\\" ? "\\\($0)" : "\($0)" }.joined()
            return " \(name)=\(isPlain ? value : "\"\(inner)\"")"
        }
        return "\(time) \(level.rawValue) \(node.name.escapedForDisplay): \(message)\(details.joined())"
    }
}

/// What a node logs, and where to.
public struct Logging: Sendable {
    /// Nothing below it is logged, or costs anything.
    public var level: LogLevel
    /// Gets each record in order, on a thread that may block. If it falls 10,000 behind, records are dropped and counted.
    public var handler: @Sendable (LogRecord) -> Void
    /// A value of `EARSHOT_LOG` that names no level.
    private(set) var unknownLevel: String?

    public init(level: LogLevel, handler: @escaping @Sendable (LogRecord) -> Void) {
        self.level = level
        self.handler = handler
    }

    /// To standard error, at the level that `EARSHOT_LOG` names, or else only errors.
    public static var standard: Logging {
        let name = ProcessInfo.processInfo.environment["EARSHOT_LOG"]?.filter { !$0.isWhitespace } ?? ""
        let level = LogLevel(rawValue: name.lowercased())
        var logging = Logging(level: level ?? .error) { writeToStandardError("Earshot: \($0)\n") }
        if level == nil, !name.isEmpty { logging.unknownLevel = name }
        return logging
    }
}

extension Node {
    /// Adds a record to this node's log, for a library on top of Earshot that has no call left to throw from.
    public func log(_ level: LogLevel, _ message: String) { engine.update { $0.core.log(level.raw, message) } }
}
