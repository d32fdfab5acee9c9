internal import Earshot
internal import Foundation

/// A message's level.
public struct OSLogType: Equatable, Sendable {
    let name: String

    public static let debug = OSLogType(name: "debug")
    public static let info = OSLogType(name: "info")
    public static let `default` = OSLogType(name: "notice")
    public static let error = OSLogType(name: "error")
    public static let fault = OSLogType(name: "fault")
}

/// Where messages go: standard error, one line each, under a category.
public final class OSLog: Sendable {
    public static let `default` = OSLog(label: "")
    public static let disabled = OSLog(label: nil)

    /// Nil writes nothing.
    private let label: String?

    private init(label: String?) { self.label = label }

    public convenience init(subsystem: String, category: String) { self.init(label: "[\(category)] ") }

    public func isEnabled(type: OSLogType) -> Bool { label != nil }

    func write(_ text: String, as type: OSLogType) {
        guard let label else { return }
        // Apps log the names of peers, which must not drive a terminal or forge a line.
        let line = "\(label)\(type.name): \(text)".escapedForDisplay
        try? FileHandle.standardError.write(contentsOf: Data("\(line)\n".utf8))
    }
}

/// Whether a value may be written where it could be kept. A terminal shows all, as Apple's debugger does.
public struct OSLogPrivacy: Sendable {
    private let isPublic: Bool?

    /// Numbers and truth values are public, and all else is private.
    public static let auto = OSLogPrivacy(isPublic: nil)
    public static let `public` = OSLogPrivacy(isPublic: true)
    public static let `private` = OSLogPrivacy(isPublic: false)
    public static let sensitive = OSLogPrivacy(isPublic: false)

    func show(_ value: Any) -> String {
        let isPlain = value is any BinaryInteger || value is any BinaryFloatingPoint || value is Bool
        return isPublic ?? isPlain || isatty(STDERR_FILENO) == 1 ? "\(value)" : "<private>"
    }
}

// swift-format-ignore: AlwaysUseLowerCamelCase
/// Each conversion, such as `%d` or `%{public}@`, stands for the next argument's description.
public func os_log(_ format: StaticString, log: OSLog = .default, type: OSLogType = .default, _ arguments: Any...) {
    log.write(fill(format, with: arguments), as: type)
}

// swift-format-ignore: AlwaysUseLowerCamelCase
public func os_log(_ type: OSLogType, log: OSLog = .default, _ format: StaticString, _ arguments: Any...) {
    log.write(fill(format, with: arguments), as: type)
}

private func fill(_ format: StaticString, with arguments: [Any]) -> String {
    var rest = arguments[...]
    return format.description.replacing(#/%(\{[^}]*\})?[-+ #0-9.lhqzjt]*[@%a-zA-Z]/#) { match in
        guard match.0 != "%%" else { return "%" }
        let privacy: OSLogPrivacy = match.1?.contains("public") == true ? .public : match.1 == nil ? .auto : .private
        return rest.popFirst().map(privacy.show) ?? String(match.0)
    }
}
