/// A message for a ``Logger``, whose values may each have a privacy.
public struct OSLogMessage: ExpressibleByStringInterpolation {
    public struct StringInterpolation: StringInterpolationProtocol {
        fileprivate var text = ""

        public init(literalCapacity: Int, interpolationCount: Int) {}

        public mutating func appendLiteral(_ literal: String) { text += literal }
        public mutating func appendInterpolation(_ value: Any, privacy: OSLogPrivacy = .auto) {
            text += privacy.show(value)
        }
    }

    fileprivate let text: String

    public init(stringLiteral value: String) { text = value }
    public init(stringInterpolation: StringInterpolation) { text = stringInterpolation.text }
}

/// Apple's `Logger`, writing to standard error.
public struct Logger: Sendable {
    private let destination: OSLog

    public init(_ log: OSLog = .default) { destination = log }
    public init(subsystem: String, category: String) { self.init(OSLog(subsystem: subsystem, category: category)) }

    public func log(level: OSLogType = .default, _ message: OSLogMessage) { destination.write(message.text, as: level) }

    public func trace(_ message: OSLogMessage) { log(level: .debug, message) }
    public func debug(_ message: OSLogMessage) { log(level: .debug, message) }
    public func info(_ message: OSLogMessage) { log(level: .info, message) }
    public func notice(_ message: OSLogMessage) { log(level: .default, message) }
    public func warning(_ message: OSLogMessage) { log(level: .error, message) }
    public func error(_ message: OSLogMessage) { log(level: .error, message) }
    public func critical(_ message: OSLogMessage) { log(level: .fault, message) }
    public func fault(_ message: OSLogMessage) { log(level: .fault, message) }
}
