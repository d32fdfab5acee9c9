import EarshotApp

enum Help {
    static let introduction = "Earshot finds nearby devices and talks to them, encrypted, with no server and no set-up."
    static let exitStatuses = "0 done, 1 failed, 2 wrong usage."
    static let peerForms = """
        A PEER is a device's name, its peer ID or the start of that, HOST:PORT, or an earshot:// link.
        """

    static func overview(of commands: [Syntax]) -> String {
        """
        \(introduction)

        Usage: earshot COMMAND [OPTIONS]

        Commands:
        \(table(commands.map { ("\($0.name) \($0.operands)", $0.summary) }))

        \(peerForms)

        \(sharedOptions)

        Exit status: \(exitStatuses) For more on one command: earshot COMMAND --help
        """
    }

    static func page(for syntax: Syntax) -> String {
        let own = syntax.options.isEmpty ? "" : "Options:\n\(table(syntax.options.map { ($0.label, $0.help) }))"
        let peers = syntax.operands.contains("PEER") ? peerForms : ""
        return ["\(syntax.summary).", "Usage: \(syntax.usage)", syntax.details, peers, own, sharedOptions]
            .filter { !$0.isEmpty }.joined(separator: "\n\n")
    }

    private static var sharedOptions: String {
        "Options of every command:\n\(table(Option.shared.map { ($0.label, $0.help) }))"
    }

    private static func table(_ rows: [(String, String)]) -> String {
        let width = rows.map(\.0.count).max() ?? 0
        return rows.map { "  \($0.0.padded(to: width))  \($0.1)" }.joined(separator: "\n")
    }
}
