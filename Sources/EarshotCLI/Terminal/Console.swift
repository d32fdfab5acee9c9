import Earshot
import EarshotFoundation
import EarshotLibC

/// A line that is being typed, with status lines above it.
protocol Editor: Sendable {
    /// Ends at Ctrl-D, or when the terminal is gone.
    var lines: AsyncStream<String> { get }
    func setStatus(_ lines: [LineEditor.StatusLine])
    /// The devices that Tab completes.
    func setNames(_ names: [String])
    func close()
}

/// Where a command's person or program is: at this process, or at a client of the service.
struct Console: Sendable {
    struct Facts: Codable, Sendable {
        var inputIsTerminal = isatty(STDIN_FILENO) == 1
        var outputIsTerminal = isatty(STDOUT_FILENO) == 1
        var canEdit = Style.isCapableTerminal(STDIN_FILENO) && Style.isCapableTerminal(STDOUT_FILENO)
        var hasDesktop = Desktop.isThere
        var style = Style.of(STDOUT_FILENO)
        var noticeStyle = Style.of(STDERR_FILENO)
        var width = terminalWidth(of: STDOUT_FILENO)
        /// Where paths start.
        var folder = FileManager.default.currentDirectoryPath
    }

    let facts: Facts
    let input: Input
    /// Whether this is a client. What it leaves behind then goes on in the service.
    let isAttached: Bool
    /// Nil on a terminal that cannot be drawn on, or with the output redirected.
    let openEditor: @Sendable () -> (any Editor)?
    let openBrowser: @Sendable (String) -> Void

    /// Where a person can answer a prompt, if anywhere.
    var terminal: Input? { isAttached ? (facts.inputIsTerminal ? input : nil) : Input.terminal }
}

extension Console {
    init(output: Output) {
        self.init(
            facts: Facts(), input: .standard, isAttached: false,
            openEditor: {
                output.editor = LineEditor(style: .of(STDOUT_FILENO))
                return output.editor
            }, openBrowser: Desktop.open)
    }
}
