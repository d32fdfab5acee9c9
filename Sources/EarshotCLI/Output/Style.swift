import Earshot
import EarshotFoundation
import EarshotLibC

/// Colours, where a terminal has them and the person wants them.
struct Style: Sendable, Codable {
    static let plain = Style(usesColor: false)

    let usesColor: Bool

    /// Whether a descriptor is a terminal that can move its cursor.
    static func isCapableTerminal(_ descriptor: Int32) -> Bool {
        isatty(descriptor) == 1 && !["", "dumb"].contains(ProcessInfo.processInfo.environment["TERM"] ?? "")
    }

    static func of(_ descriptor: Int32) -> Style {
        let isUnwanted = !(ProcessInfo.processInfo.environment["NO_COLOR"] ?? "").isEmpty
        return Style(usesColor: isCapableTerminal(descriptor) && !isUnwanted)
    }

    func faint(_ text: String) -> String { paint(text, "2") }
    func urgent(_ text: String) -> String { paint(text, "1;33") }

    /// A device keeps its colour. Red and yellow stay free for trouble and questions.
    func name(_ text: String, of id: PeerID) -> String {
        paint(text, ["1;32", "1;34", "1;35", "1;36"][(Int(id.short.prefix(2), radix: 16) ?? 0) % 4])
    }

    private func paint(_ text: String, _ code: String) -> String {
        usesColor ? "\u{1B}[\(code)m\(text)\u{1B}[0m" : text
    }
}

extension String {
    /// The columns that it takes on a terminal.
    var width: Int { unicodeScalars.map(\.width).reduce(0, +) }

    func padded(to width: Int) -> String { self + String(repeating: " ", count: Swift.max(0, width - self.width)) }

    func cut(toWidth limit: Int) -> String {
        guard width > limit else { return self }
        var room = limit - 1
        return prefix { character in
            room -= String(character).width
            return room >= 0
        } + "…"
    }
}

extension Unicode.Scalar {
    var width: Int { isASCII ? 1 : columns(of: self) }
}
