/// What a command takes. Parsing, help, the man page and the completions are all made from it.
struct Syntax {
    let name: String
    var operands = ""
    var operandCount = 0...0
    let summary: String
    var details = ""
    var options: [Option] = []

    var usage: String { ["earshot", name, operands, "[OPTIONS]"].filter { !$0.isEmpty }.joined(separator: " ") }
}

struct Option: Hashable, Codable {
    let name: String
    /// The placeholder of its value; nil for a switch.
    var value: String?
    let help: String

    var spelling: String { "--\(name)" }
    var label: String { "\(spelling)\(value.map { " \($0)" } ?? "")" }
}

extension Option {
    static let name = Option(name: "name", value: "NAME", help: "The name that others see (default: the host's)")
    static let service = Option(
        name: "service", value: "TYPE", help: "Only devices of one type meet (default: earshot)")
    static let home = Option(
        name: "home", value: "DIR", help: "Where identity, trust and history are (or EARSHOT_HOME)")
    static let ephemeral = Option(name: "ephemeral", help: "Use a throw-away identity")
    static let interface = Option(
        name: "interface", value: "NAME", help: "Use only this one; repeatable (or EARSHOT_INTERFACES=a,b)")
    static let discovery = Option(
        name: "discovery", value: "built-in|system", help: "With system, Avahi finds others (or EARSHOT_DISCOVERY)")
    static let port = Option(name: "port", value: "N", help: "A fixed port, for firewalls")
    static let accept = Option(
        name: "accept", value: "ask|paired|all", help: "Who gets in (default ask: paired devices do, others prompt)")
    static let keyFile = Option(name: "key-file", value: "FILE", help: "Only holders of this group key get in")
    static let timeout = Option(
        name: "timeout", value: "S", help: "How long to look for a PEER and wait for it (default: 30)")
    static let json = Option(name: "json", help: "Print one JSON event a line")
    static let verbose = Option(name: "verbose", help: "Log each step to standard error (or EARSHOT_LOG=LEVEL)")
    static let noBluetooth = Option(
        name: "no-bluetooth", help: "Leave Bluetooth alone, as choosing an interface also does")
    static let noRelay = Option(name: "no-relay", help: "Neither relay for other members nor use a relay")
    static let help = Option(name: "help", help: "Show help")
    static let version = Option(name: "version", help: "Show the version")

    static let shared: [Option] = [
        .name, .service, .home, .ephemeral, .interface, .discovery, .noBluetooth, .noRelay, .port, .accept, .keyFile,
        .timeout,
        .json,
        .verbose, .help,
        .version,
    ]
}
