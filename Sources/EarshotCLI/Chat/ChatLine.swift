import Earshot

/// What a line typed at the terminal means.
enum ChatLine: Equatable {
    enum Command: String, CaseIterable {
        case peers, invite, accept, decline, to, send, cancel, pair, yes, no, members, disconnect, visible, history
        case help, quit

        var usage: (operands: String, meaning: String) {
            switch self {
            case .peers: ("", "List the devices nearby")
            case .invite: ("PEER", "Ask a device to join; all who are here then meet it")
            case .accept: ("[NAME]", "Say yes to a device that is waiting")
            case .decline: ("[NAME]", "Turn it away")
            case .to: ("NAME TEXT", "Send a line to one device only")
            case .send: ("[@NAME] PATH…", "Offer files and folders to everyone here, or to one device")
            case .cancel: ("", "Stop the files that are on their way, in both directions")
            case .pair: ("[NAME]", "Pair with a device, or wait for one")
            case .yes: ("", "The six digits are the same on both screens")
            case .no: ("", "They are not; or stop pairing")
            case .members: ("", "List who is here")
            case .disconnect: ("NAME", "End the chat with one device, until you invite it again")
            case .visible: ("[on|off]", "Show or hide this device")
            case .history: ("[NAME|on|off|clear]", "Show earlier lines; keep them or not; delete them")
            case .help: ("", "Show this list")
            case .quit: ("", "Leave, as Ctrl-D does")
            }
        }

        var form: String { "/\(rawValue) \(usage.operands)" }
    }

    case nothing
    case message(String)
    /// With all that follows it.
    case command(Command, String)
    case unknown(hint: String)

    init(typed: String) {
        // A stray space before `/to` must not send a private line to everyone.
        let line = typed.drop(while: \.isWhitespace)
        // Several lines were pasted. They are a command only after `/to NAME `, which must keep them private.
        if typed.contains("\n"), !line.lowercased().hasPrefix("/to ") {
            self = .message(typed)
            return
        }
        guard line.hasPrefix("/"), !line.hasPrefix("//") else {
            self = line.isEmpty ? .nothing : .message(String(typed.dropFirst(typed.hasPrefix("/") ? 1 : 0)))
            return
        }
        let word = line.dropFirst().prefix { !$0.isWhitespace }
        var rest = line.dropFirst(1 + word.count).drop(while: \.isWhitespace)
        while rest.last?.isWhitespace == true { rest.removeLast() }
        guard let command = Command(rawValue: word.lowercased()) else {
            let near = closest(to: String(word), among: Command.allCases.map(\.rawValue))
            let hint = near.map { "Did you mean /\($0)?" } ?? "/help lists them; start with // to send a slash."
            self = .unknown(hint: "There is no command /\(String(word).escapedForDisplay). \(hint)")
            return
        }
        let needsMore = rest.isEmpty && [.invite, .to, .send, .disconnect].contains(command)
        self = needsMore ? .unknown(hint: "That needs more: \(command.form)") : .command(command, String(rest))
    }

    /// For `/accept` and `/decline`.
    var answer: (isYes: Bool, name: String?)? {
        guard case .command(let command, let name) = self, command == .accept || command == .decline else { return nil }
        return (command == .accept, name.isEmpty ? nil : name)
    }
}
