/// One thing that happened. Its values may be a peer's words, and are not escaped yet.
package struct LogEntry: Sendable {
    package enum Level: Comparable, Sendable {
        case trace, debug, info, error
    }

    package let level: Level
    /// Fixed words, so that entries of one kind can be searched for.
    package let message: String
    package let fields: [(name: String, value: String)]

    package init(level: Level, message: String, fields: [(name: String, value: String)]) {
        self.level = level
        self.message = message
        self.fields = fields
    }
}

/// Collects what the core has to say, for its driver to hand on. A level that is off costs one comparison.
///
/// Never give it a key, a proof, a link's ID or the bytes of a message.
package final class Log {
    package typealias Fields = KeyValuePairs<String, (any CustomStringConvertible)?>

    package var level = LogEntry.Level.error
    private var entries: [LogEntry] = []

    package var isEmpty: Bool { entries.isEmpty }

    package func take() -> [LogEntry] { exchange(&entries, with: []) }

    @inline(__always)
    package func callAsFunction(_ level: LogEntry.Level, _ message: String, _ fields: @autoclosure () -> Fields = [:]) {
        if level >= self.level { add(level, message, fields()) }
    }

    private func add(_ level: LogEntry.Level, _ message: String, _ fields: Fields) {
        let texts = fields.compactMap { name, value in value.map { (name: name, value: $0.description) } }
        entries.append(LogEntry(level: level, message: message, fields: texts.filter { !$0.value.isEmpty }))
    }
}

extension KeyID: CustomStringConvertible {
    /// Only its start, since the whole of it gets an answer from a hidden node.
    package var description: String { String(String(front.high >> 32 | 1 << 32, radix: 16).dropFirst()) }
}

extension NamedNode: CustomStringConvertible {
    package var description: String { "\(name) (\(id.key))" }
}

extension Address: CustomStringConvertible {
    package var description: String {
        switch carrier {
        case .process: "this process"
        case .relay: host
        case .ip, .radio: host.utf8.contains(UInt8(ascii: ":")) ? "[\(host)]:\(port)" : "\(host):\(port)"
        }
    }
}

extension Failure: CustomStringConvertible {
    /// For the log. `EarshotError` has the words for people.
    package var description: String {
        let what =
            switch cause {
            case .peer(let reason): "refused there: \(reason)"
            case .local(let reason): "refused here: \(reason)"
            case .transport(.refused): "nothing listens on that port"
            case .transport(.unreachable(let why)), .transport(.broken(let why)): why
            case .transport(.incompatible): "it speaks another version"
            case .transport(.hungUp): "it hung up before the handshake"
            case .wrongIdentity(let found): "another key answered: \(found)"
            default: "\(cause)"
            }
        return text.isEmpty ? what : "\(what): \(text)"
    }
}
