import Earshot
import Glibc
import Synchronization

/// Standard output has results, as text or as JSON events. Standard error has everything that is only for a person.
final class Output: Sendable {
    private struct State {
        var failure: Int32?
        var onFailure: (@Sendable () -> Void)?
    }

    let isJSON: Bool
    private let results = Mutex(State())
    private let notices = Mutex(())

    init(isJSON: Bool) { self.isJSON = isJSON }

    /// Whether results were lost. A reader that has had enough, as `head` does, is no failure.
    var hasFailed: Bool { results.withLock { $0.failure != nil && $0.failure != EPIPE } }

    func whenResultsCannotBeWritten(_ action: @escaping @Sendable () -> Void) {
        results.withLock { $0.onFailure = action }
    }

    /// A result: the event with `--json`, and otherwise the text.
    func result(_ event: String, _ fields: KeyValuePairs<String, JSON>, text: @autoclosure () -> String) {
        if isJSON { emit(event, fields) } else { print(text()) }
    }

    /// Something that happened along the way: the event with `--json`, and otherwise the text on standard error.
    func status(_ event: String, _ fields: KeyValuePairs<String, JSON>, text: @autoclosure () -> String) {
        if isJSON { emit(event, fields) } else { notice(text()) }
    }

    /// Does nothing without `--json`.
    func emit(_ event: String, _ fields: KeyValuePairs<String, JSON>) {
        if isJSON { print(JSON.object([("event", .string(event))] + fields.map { ($0, $1) }).description) }
    }

    func warning(_ code: String, _ message: String, about peer: Peer? = nil) { problem("warning", code, message, peer) }

    func error(_ error: CommandError) { problem("error", error.code, error.message, nil) }

    func print(_ line: String) {
        let onFailure: (@Sendable () -> Void)? = results.withLock { state in
            guard state.failure == nil, let code = writeAll(Array((line + "\n").utf8), to: STDOUT_FILENO) else {
                return nil
            }
            state.failure = code
            if code != EPIPE { notice("earshot: Cannot write to standard output: \(describe(errno: code)).") }
            return state.onFailure
        }
        onFailure?()
    }

    func notice(_ line: String, terminator: String = "\n") {
        notices.withLock { _ in _ = writeAll(Array((line + terminator).utf8), to: STDERR_FILENO) }
    }

    private func problem(_ event: String, _ code: String, _ message: String, _ peer: Peer?) {
        if let peer {
            emit(event, ["code": .string(code), "message": .string(message), "peer": .peer(peer)])
        } else {
            emit(event, ["code": .string(code), "message": .string(message)])
        }
        notice("earshot: \(message)")
    }
}

extension Output {
    func ready(_ node: Node, text: @autoclosure () -> String) {
        let link = node.link
        status(
            "ready",
            [
                "id": .text(node.peer.id), "name": .string(node.peer.name), "port": .number(link.port),
                "link": .text(link),
            ],
            text: text())
    }
}
