import Earshot
import EarshotApp
import EarshotLibC
import EarshotLocking
import Synchronization

/// Standard output has results, as text or as JSON events. Standard error has everything that is only for a person.
final class Output: Sendable {
    private struct State {
        var failure: Int32?
        var onFailure: (@Sendable () -> Void)?
    }

    let isJSON: Bool
    private let results = Lock(State())
    private let resultDescriptor: Int32
    /// The line that a progress bar keeps at the bottom of the terminal.
    private let statusLine = Lock("")
    /// A question that stays the last line until it is answered.
    private let prompt = Lock<String?>(nil)
    private let paused = Atomic(false)
    private let lineEditor = Lock<LineEditor?>(nil)

    /// In the service, takes all that a client's command prints.
    private let relay: (@Sendable (ServiceMessage) -> Void)?

    init(
        isJSON: Bool, resultsTo resultDescriptor: Int32 = STDOUT_FILENO,
        relay: (@Sendable (ServiceMessage) -> Void)? = nil
    ) {
        self.relay = relay
        self.isJSON = isJSON
        self.resultDescriptor = resultDescriptor
    }

    /// Whether the person has pressed Ctrl-Z.
    var isPaused: Bool {
        get { paused.load(ordering: .relaxed) }
        set {
            paused.store(newValue, ordering: .relaxed)
            if newValue { editor?.pause() } else { editor?.resume() }
        }
    }

    /// While it has the terminal, lines go above what is being typed.
    var editor: LineEditor? {
        get { lineEditor.withLock(\.self) }
        set { lineEditor.withLock { $0 = newValue } }
    }

    /// Whether results were lost. A reader that has had enough, as `head` does, is no failure.
    var hasFailed: Bool { results.withLock { $0.failure != nil && $0.failure != EPIPE } }

    /// Whether every result so far has been written.
    var isWorking: Bool { results.withLock { $0.failure == nil } && editor?.hasFailed != true }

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
        if isJSON { emit(event, list: fields.map { ($0, $1) }) }
    }

    func emit(_ event: String, list fields: [(String, JSON)]) {
        print(JSON.object([("event", .string(event))] + fields).description)
    }

    /// Nil when it has been answered, or withdrawn.
    func setPrompt(_ text: String?) {
        prompt.withLock { $0 = nil }
        if let text { notice(text, terminator: "") }
        prompt.withLock { $0 = text }
    }

    /// Shows only on a terminal, cut to its width. Any other output clears it.
    func setStatusLine(_ text: String) {
        guard !isJSON, relay == nil, prompt.withLock({ $0 == nil }), let width = terminalWidth(of: STDERR_FILENO) else {
            return
        }
        statusLine.withLock { shown in
            guard text != shown else { return }
            shown = text
            _ = writeAll(Array("\r\(text.prefix(width - 1))\u{1B}[K".utf8), to: STDERR_FILENO)
        }
    }

    func warning(_ code: String, _ message: String, about peer: (any NamedDevice)? = nil) {
        problem("warning", code, message, peer)
    }

    func error(_ error: CommandError) { problem("error", error.code, error.message, nil) }

    func print(_ line: String) {
        if let relay { return relay(.result(line)) }
        if editor?.print(line) == true { return }
        let question = isatty(resultDescriptor) == 1 ? prompt.withLock(\.self) : nil
        if question != nil { _ = writeAll([UInt8(ascii: "\n")], to: STDERR_FILENO) }
        defer { if let question { _ = writeAll(Array(question.utf8), to: STDERR_FILENO) } }
        if !statusLine.withLock(\.isEmpty) { setStatusLine("") }
        let onFailure: (@Sendable () -> Void)? = results.withLock { state in
            guard state.failure == nil, let code = writeAll(Array((line + "\n").utf8), to: resultDescriptor) else {
                return nil
            }
            state.failure = code
            if code != EPIPE { notice("earshot: Cannot write to standard output: \(describe(errno: code)).") }
            return state.onFailure
        }
        onFailure?()
    }

    func notice(_ line: String, terminator: String = "\n") {
        if let relay { return relay(.notice(line)) }
        // Where events go to standard error, nothing else may.
        guard !isJSON || resultDescriptor != STDERR_FILENO || terminator.isEmpty else { return }
        if let editor, isatty(STDERR_FILENO) == 1, editor.print(line) { return }
        statusLine.withLock { shown in
            let clearing = exchange(&shown, with: "").isEmpty ? "" : "\r\u{1B}[K"
            let text = prompt.withLock(\.self).map { "\n\(line)\n\($0)" } ?? line + terminator
            _ = writeAll(Array((clearing + text).utf8), to: STDERR_FILENO)
        }
    }

    /// Where standard error has the events, a record is one too.
    @Sendable func log(_ record: LogRecord) {
        guard isJSON, resultDescriptor == STDERR_FILENO else { return notice(record.description) }
        emit("log", ["level": .string(record.level.rawValue), "text": .string(record.description)])
    }

    private func problem(_ event: String, _ code: String, _ message: String, _ peer: (any NamedDevice)?) {
        if let peer {
            emit(event, ["code": .string(code), "message": .string(message), "peer": .peer(peer)])
        } else {
            emit(event, ["code": .string(code), "message": .string(message)])
        }
        notice("earshot: \(message)")
    }
}

extension Output {
    func ready(_ node: Node, adding more: [(String, JSON)] = [], text: @autoclosure () -> String) {
        guard isJSON else { return notice(text()) }
        let link = node.link
        let fields: [(String, JSON)] = [
            ("id", .text(node.peer.id)), ("name", .string(node.peer.name)), ("port", .number(link.port)),
            ("link", .text(link)),
        ]
        emit("ready", list: fields + more)
    }
}
