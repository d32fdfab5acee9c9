import EarshotFoundation

// A client has the service run its command, and is only that command's terminal. So each command has one implementation,
// whether it runs alone or attached. Both ends are the same program, and refuse another version of it.

/// What a client says first.
struct ClientRequest: Codable, Sendable {
    var version = EarshotCommand.version
    let command: String
    let arguments: Arguments
    let console: Console.Facts
    /// What the service must have, or the command runs alone.
    let wishes: [String: String]
}

/// What a client says after that.
enum ClientMessage: Codable, Sendable {
    /// Answers `read`. It is empty at the end of the input.
    case input(Data)
    /// From the line editor. Nil is its end.
    case typed(String?)
    /// With whether input is left that the command has not asked for.
    case interrupt(hasUnread: Bool)
}

enum ServiceMessage: Codable, Sendable {
    /// The options that the service does not have. Nothing was run.
    case lacks([String])
    case result(String)
    case notice(String)
    /// Asks for one block of standard input, so that input comes no faster than it is used.
    case read
    case openEditor
    case status([LineEditor.StatusLine])
    case names([String])
    case closeEditor
    case openBrowser(String)
    case ended(CommandError?)
}
