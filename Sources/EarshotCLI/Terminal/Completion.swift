import Earshot
import EarshotFoundation

/// What Tab does in a command: it completes the command, a device's name or a path.
struct Completion {
    private struct Choice {
        let label: String
        /// What is still to be typed for it.
        let rest: String
        var ending = " "
    }

    private static let mostListed = 40

    /// As far as all choices agree.
    let addition: String
    /// The choices, if there are several and nothing to add.
    let list: String?

    /// Nil where a tab is text.
    init?(of line: String, names: [String]) {
        guard line.hasPrefix("/"), !line.hasPrefix("//"), let found = Self.choices(for: line, names: names) else {
            return nil
        }
        // Others choose these names, and the editor would show their control characters.
        let choices = found.filter { $0.label.escapedForDisplay == $0.label }
        let rests = choices.map { $0.rest + $0.ending }
        let shared = rests.reduce(rests.first ?? "") { String(zip($0, $1).prefix { $0 == $1 }.map(\.0)) }
        // Half of an escape would swallow the next key.
        let isHalf = !shared.reversed().prefix { $0 == "\\" }.count.isMultiple(of: 2)
        addition = String(shared.dropLast(isHalf ? 1 : 0))
        let labels = choices.map(\.label).sorted()
        let shown = labels.prefix(Self.mostListed) + (labels.count > Self.mostListed ? ["…"] : [])
        list = addition.isEmpty && labels.count > 1 ? shown.joined(separator: "  ") : nil
    }

    private static func choices(for line: String, names: [String]) -> [Choice]? {
        guard let space = line.firstIndex(of: " ") else {
            return matches(of: line, among: ChatLine.Command.allCases.map { "/\($0.rawValue)" })
        }
        let typed = String(line[space...].drop { $0 == " " })
        switch ChatLine.Command(rawValue: line[..<space].dropFirst().lowercased()) {
        case .invite, .accept, .decline, .pair, .disconnect: return matches(of: typed, among: names)
        case .history: return matches(of: typed, among: names + ["on", "off", "clear"])
        case .visible: return matches(of: typed, among: ["on", "off"])
        case .to:
            let devices = matches(of: typed, among: names)
            return devices.isEmpty && typed.contains(" ") ? nil : devices
        case .send:
            let devices = typed.hasPrefix("@") ? matches(of: typed, among: names.map { "@\($0)" }) : []
            return devices.isEmpty ? files(endOf: typed) : devices
        default: return []
        }
    }

    private static func matches(of typed: String, among all: [String]) -> [Choice] {
        Set(all).filter { $0.prefix(typed.count).lowercased() == typed.lowercased() }
            .map { Choice(label: $0, rest: String($0.dropFirst(typed.count))) }
    }

    private static func files(endOf typed: String) -> [Choice] {
        // One more letter shows whether the last word has ended, and whether a quote is open.
        let path = String((words(in: typed + "x").last ?? "").dropLast())
        let isQuoted = words(in: typed + " x").last != "x"
        let start = String(path.reversed().prefix { $0 != "/" }.reversed())
        let parent = path.dropLast(start.count)
        let folder = parent.hasPrefix("~/") ? userHome + parent.dropFirst() : parent.isEmpty ? "." : String(parent)
        let names = (try? FileManager.default.contentsOfDirectory(atPath: folder)) ?? []
        return names.filter { $0.hasPrefix(start) && (!start.isEmpty || !$0.hasPrefix(".")) }.map { name in
            let isFolder = FileManager.default.fileExists(atPath: "\(folder)/\(name)/.")
            let rest = name.dropFirst(start.count).map { letter in
                !isQuoted && (letter.isWhitespace || "\\'\"".contains(letter)) ? "\\\(letter)" : "\(letter)"
            }
            return Choice(label: name, rest: rest.joined(), ending: isFolder ? "/" : isQuoted ? "" : " ")
        }
    }
}
