import Earshot
import EarshotLocking

/// Keeps what nodes log.
final class Logbook: Sendable {
    private let kept = Lock<[LogRecord]>([])

    var records: [LogRecord] { kept.withLock(\.self) }
    var messages: [String] { records.map(\.message) }

    /// For a node that logs here.
    func options(level: LogLevel = .error) -> Node.Options {
        var options = Node.Options(home: .ephemeral, interfaces: ["lo"])
        options.logging = Logging(level: level) { [kept] record in kept.withLock { $0.append(record) } }
        return options
    }
}
