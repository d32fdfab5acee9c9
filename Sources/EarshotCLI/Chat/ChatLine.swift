import Earshot

/// What a line typed at the terminal means.
enum ChatLine: Equatable {
    case nothing
    case message(String)
    case answer(isYes: Bool, name: String?)
    case send(paths: String)
    case cancel
    case members
    case help
    case quit
    case unknown(hint: String)

    static let commandList = """
        /accept [NAME]   Let in a device that is waiting
        /decline [NAME]  Turn it away
        /send PATH…      Offer files and folders to everyone here
        /cancel          Stop the files that are on their way, in both directions
        /members         List who is here
        /quit            Leave, as Ctrl-D does
        //text           Send a line that starts with a slash
        """

    init(typed line: String) {
        guard line.hasPrefix("/"), !line.hasPrefix("//") else {
            self =
                line.allSatisfy(\.isWhitespace)
                ? .nothing : .message(String(line.dropFirst(line.hasPrefix("/") ? 1 : 0)))
            return
        }
        let word = line.dropFirst().prefix { !$0.isWhitespace }
        var rest = line.dropFirst(1 + word.count).drop(while: \.isWhitespace)
        while rest.last?.isWhitespace == true { rest.removeLast() }
        switch word.lowercased() {
        case "accept", "decline":
            self = .answer(isYes: word.lowercased() == "accept", name: rest.isEmpty ? nil : String(rest))
        case "send": self = rest.isEmpty ? .unknown(hint: "Name what to send: /send PATH…") : .send(paths: String(rest))
        case "cancel": self = .cancel
        case "members": self = .members
        case "help": self = .help
        case "quit": self = .quit
        default:
            let near = closest(
                to: String(word), among: ["accept", "decline", "send", "cancel", "members", "help", "quit"])
            let hint = near.map { "Did you mean /\($0)?" } ?? "/help lists them; start with // to send a slash."
            self = .unknown(hint: "There is no command /\(String(word).escapedForDisplay). \(hint)")
        }
    }
}
