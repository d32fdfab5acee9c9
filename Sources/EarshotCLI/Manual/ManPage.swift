/// earshot(1), in the `man` macros.
enum ManPage {
    private static let variables = [
        ("EARSHOT_HOME", "The default of --home."),
        ("EARSHOT_DISCOVERY", "The default of --discovery."),
        ("EARSHOT_INTERFACES", "The default of --interface, with commas. With lo, nothing leaves the machine."),
        ("EARSHOT_BLUETOOTH_ADAPTER", "The adapter to use, such as hci1, in place of the first that is on."),
        ("NO_COLOR", "Turns colours off."),
    ]

    private static let files = [
        ("~/.local/share/earshot", "Identity, paired devices, history and outbox. XDG_DATA_HOME moves it."),
        (
            "~/.config/earshot/service.env",
            "A line OPTIONS=… here gives options to the systemd user unit earshot.service."
        ),
    ]

    static func source(for commands: [Syntax]) -> String {
        #"""
        .TH EARSHOT 1 "" "Earshot \#(EarshotCommand.version)" "User Commands"
        .nh
        .ad l
        .SH NAME
        earshot \- chat and send files between nearby devices
        .SH SYNOPSIS
        .B earshot
        .I COMMAND
        .RI [ OPTIONS ]
        .SH DESCRIPTION
        \#(roff(Help.introduction))
        .PP
        \#(roff(Help.peerForms))
        .SH COMMANDS
        \#(commands.map(section).joined(separator: "\n"))
        .SH OPTIONS
        Every command takes these.
        \#(list(Option.shared.map { ($0.label, "\($0.help).") }))
        .SH EXIT STATUS
        \#(Help.exitStatuses)
        .SH ENVIRONMENT
        \#(list(variables))
        .SH FILES
        \#(list(files))
        .SH SEE ALSO
        The manual in
        .IR share/doc/earshot ,
        under
        .I /usr
        or wherever Earshot was unpacked.
        """#
    }

    private static func section(_ command: Syntax) -> String {
        let heading = [command.name, command.operands].filter { !$0.isEmpty }.joined(separator: " ")
        let options = list(command.options.map { ($0.label, "\($0.help).") })
        return [".SS \(roff(heading))", roff("\(command.summary)."), roff(command.details), options]
            .filter { !$0.isEmpty }.joined(separator: "\n")
    }

    private static func list(_ rows: [(String, String)]) -> String {
        rows.map { ".TP\n.B \(roff($0))\n\(roff($1))" }.joined(separator: "\n")
    }

    /// Left alone, these would be typeset as characters that a shell does not take, or be read as requests.
    private static func roff(_ text: String) -> String {
        let escapes: [Character: String] = [
            "\\": #"\e"#, "-": #"\-"#, "\"": #"\(dq"#, "'": #"\(aq"#, "~": #"\(ti"#, "…": "...",
        ]
        return text.split(separator: "\n").map { line in
            let escaped = line.map { escapes[$0] ?? String($0) }.joined()
            return escaped.hasPrefix(".") ? #"\&"# + escaped : escaped
        }.joined(separator: "\n")
    }
}
