internal import CEarshotEdit
import Dispatch
import Earshot
import EarshotLibC

/// Keeps a line that is being edited at the bottom of the terminal, with a few lines of status above it. Everything
/// else is printed above both.
///
/// libedit runs on a thread of its own, which holds the lock except while it waits for a key. So any thread can take
/// the lock, erase the bottom lines, print, and have them drawn again. Unchecked because that lock guards all state.
final class LineEditor: Editor, @unchecked Sendable {
    struct StatusLine: Equatable, Codable {
        let text: String
        var isUrgent = false
    }

    private static let promptText = "> "
    /// Stands for a pasted line break while the line is edited.
    private static let lineBreak = "\u{2424}"
    /// With these on, a terminal marks what is pasted, so that no pasted line counts as entered.
    private static let pasteMarks = (on: "\u{1B}[?2004h", off: "\u{1B}[?2004l")
    private static let linesRemembered: Int32 = 500

    let lines: AsyncStream<String>
    private let entered: AsyncStream<String>.Continuation
    private let style: Style
    private let lock = DispatchSemaphore(value: 1)
    private var editor: OpaquePointer?
    private var keys = KeyDecoder()
    private var (shellMode, editingMode) = (termios(), termios?.none)
    private var status: [StatusLine] = []
    private var names: [String] = []
    /// The widths of the status lines that are on the screen. Nil while the terminal is the shell's.
    private var drawn: [Int]?
    private var isPaused = false
    private var isClosed = false
    private var hasLostOutput = false
    private var resizing: (any DispatchSourceSignal)?

    /// Nil unless both input and output are a terminal that can move its cursor.
    init?(style: Style) {
        guard Style.isCapableTerminal(STDIN_FILENO), Style.isCapableTerminal(STDOUT_FILENO), isLocaleSet else {
            return nil
        }
        self.style = style
        (lines, entered) = AsyncStream.makeStream()
        resizing = DispatchSource.makeSignalSource(signal: SIGWINCH, queue: .global())
        resizing?.setEventHandler { [weak self] in self?.redraw { el_resize(self?.editor) } }
        resizing?.activate()
        DispatchQueue.global().async { self.readLines() }
    }

    /// Says whether it did: not while the terminal is the shell's.
    func print(_ text: String) -> Bool { redraw { write(text + "\n") } }

    /// Whether a write has failed, as when the terminal has gone.
    var hasFailed: Bool { locked { hasLostOutput } }

    func setStatus(_ lines: [StatusLine]) {
        if locked({ exchange(&status, with: lines) }) != lines { redraw {} }
    }

    func setNames(_ names: [String]) { locked { self.names = names } }

    /// Gives the terminal back as it was, until ``resume()``.
    func pause() {
        locked {
            isPaused = true
            leaveTerminal()
        }
    }

    func resume() {
        locked {
            isPaused = false
            takeTerminal()
        }
    }

    func close() {
        locked {
            isClosed = true
            leaveTerminal()
        }
        entered.finish()
    }

    // MARK: Drawing

    private func locked<Result>(_ body: () -> Result) -> Result {
        lock.wait()
        defer { lock.signal() }
        return body()
    }

    private var width: Int { terminalWidth(of: STDOUT_FILENO) ?? 80 }
    private var isInForeground: Bool { [-1, getpgrp()].contains(tcgetpgrp(STDIN_FILENO)) }

    private func write(_ text: String) {
        earshot_flush_output()
        if writeAll(Array(text.utf8), to: STDOUT_FILENO) != nil { hasLostOutput = true }
    }

    @discardableResult
    private func redraw(after change: () -> Void) -> Bool {
        locked {
            guard drawn != nil else { return false }
            erase(rowsOfLine: rowsAboveCursor)
            change()
            drawStatus()
            earshot_edit_redraw(editor)
            return true
        }
    }

    private var rowsAboveCursor: Int {
        guard let line = el_wline(editor)?.pointee else { return 0 }
        return rows(of: Self.scalars(UnsafeBufferPointer(start: line.buffer, count: line.cursor - line.buffer)))
    }

    private func rows(of line: [Unicode.Scalar]) -> Int {
        rowsTaken(by: Self.promptText.unicodeScalars + line, columns: width)
    }

    /// A terminal that has become narrower has wrapped the status lines.
    private func erase(rowsOfLine: Int) {
        let width = width
        let rows = rowsOfLine + (drawn ?? []).map { max(1, ($0 + width - 1) / width) }.reduce(0, +)
        // Erasing a whole screen from its top would make some terminals scroll it into their history.
        write("\r" + String(repeating: "\u{1B}[K\u{1B}[A", count: rows) + "\u{1B}[K\u{1B}[C\u{1B}[J\r")
    }

    private func drawStatus() {
        let shown = status.map { (text: $0.text.cut(toWidth: width - 1), isUrgent: $0.isUrgent) }
        write(shown.map { ($0.isUrgent ? style.urgent($0.text) : style.faint($0.text)) + "\n" }.joined())
        drawn = shown.map(\.text.width)
    }

    private func leaveTerminal() {
        guard drawn != nil else { return }
        erase(rowsOfLine: rowsAboveCursor)
        drawn = nil
        write(Self.pasteMarks.off)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &shellMode)
    }

    private func takeTerminal() {
        guard drawn == nil, !isPaused, !isClosed, isInForeground, var mode = editingMode else { return }
        tcsetattr(STDIN_FILENO, TCSADRAIN, &mode)
        write(Self.pasteMarks.on)
        el_resize(editor)
        drawStatus()
        earshot_edit_redraw(editor)
    }

    // MARK: The editor's thread

    private func readLines() {
        // Touching the terminal from the background would stop the process.
        while !isInForeground { usleep(100_000) }
        lock.wait()
        let history = earshot_history_open(Self.linesRemembered)
        tcgetattr(STDIN_FILENO, &shellMode)
        let read: earshot_edit_reader = { editor, key in
            guard let owner = earshot_edit_owner(editor),
                let next = Unmanaged<LineEditor>.fromOpaque(owner).takeUnretainedValue().nextKey()
            else { return 0 }
            key?.pointee = wchar_t(next.value)
            return 1
        }
        if !isClosed { editor = earshot_edit_open(read, Unmanaged.passUnretained(self).toOpaque(), history) }
        if editor != nil { write(Self.pasteMarks.on) }
        while editor != nil, !isClosed {
            drawStatus()
            var count: Int32 = 0
            guard let typed = el_wgets(editor, &count), count > 0 else { break }
            var line = Self.scalars(UnsafeBufferPointer(start: typed, count: Int(count)))
            if line.last == "\n" { line.removeLast() }
            erase(rowsOfLine: rows(of: line) + 1)
            let text = String(String.UnicodeScalarView(line))
            guard !text.isEmpty else { continue }
            earshot_history_add(history, line.map { wchar_t($0.value) } + [0])
            write("\(style.faint(Self.promptText))\(text.escapedForDisplay)\n")
            entered.yield(text.replacing(Self.lineBreak, with: "\n"))
        }
        lock.signal()
        close()
    }

    /// Nil when the terminal is gone.
    private func nextKey() -> Unicode.Scalar? {
        if editingMode == nil {
            var mode = termios()
            tcgetattr(STDIN_FILENO, &mode)
            editingMode = mode
        }
        while true {
            takeTerminal()
            if drawn != nil, let key = keys.next() {
                if key == "\t", complete() { continue }
                guard key == "\u{C}" else { return key }
                // Ctrl-L: libedit would draw only its own line again.
                write("\u{1B}[H\u{1B}[2J")
                drawStatus()
                earshot_edit_redraw(editor)
            } else if drawn != nil, let paste = keys.takePaste() {
                insert(paste.replacing("\n", with: Self.lineBreak))
            } else if !waitForKeys() {
                return nil
            }
        }
    }

    /// Says whether Tab was meant for that.
    private func complete() -> Bool {
        guard let line = el_wline(editor)?.pointee else { return false }
        let typed = Self.scalars(UnsafeBufferPointer(start: line.buffer, count: line.cursor - line.buffer))
        guard let completion = Completion(of: String(String.UnicodeScalarView(typed)), names: names) else {
            return false
        }
        insert(completion.addition, printing: completion.list)
        return true
    }

    private func insert(_ text: String, printing list: String? = nil) {
        erase(rowsOfLine: rowsAboveCursor)
        el_winsertstr(editor, text.unicodeScalars.filter { $0 != "\0" }.map { wchar_t($0.value) } + [0])
        if let list { write(list + "\n") }
        drawStatus()
        earshot_edit_redraw(editor)
    }

    /// Says whether the terminal is still there.
    private func waitForKeys() -> Bool {
        earshot_flush_output()
        var request = pollfd(fd: drawn == nil ? -1 : STDIN_FILENO, events: Int16(POLLIN), revents: 0)
        lock.signal()
        // Nothing tells a job in the background that it has been brought forward.
        poll(&request, 1, request.fd < 0 ? 100 : 1000)
        lock.wait()
        guard request.revents != 0, drawn != nil, poll(&request, 1, 0) > 0 else { return true }
        guard let bytes = try? readSome(from: STDIN_FILENO, limit: 4096), !bytes.isEmpty else { return false }
        keys.add(bytes)
        return true
    }

    private static func scalars(_ characters: UnsafeBufferPointer<wchar_t>) -> [Unicode.Scalar] {
        characters.map { Unicode.Scalar(UInt32(truncatingIfNeeded: $0)) ?? "\u{FFFD}" }
    }
}
