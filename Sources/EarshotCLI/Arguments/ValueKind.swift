/// What a shell can offer for an operand or for an option's value, as its placeholder tells.
enum ValueKind: Equatable {
    case text
    case file
    case folder
    case interface
    case peer
    case choice([String])

    init(placeholder: String) {
        switch placeholder {
        case "FILE", "PATH": self = .file
        case "DIR": self = .folder
        case "PEER": self = .peer
        case _ where placeholder.contains(where: \.isLowercase):
            self = .choice(placeholder.split(separator: "|").map(String.init))
        default: self = .text
        }
    }
}

/// One word of a usage line, such as `[PEER…]`.
struct Operand {
    let placeholder: String
    let repeats: Bool

    init(_ word: Substring) {
        placeholder = String(word.filter { !"[]…".contains($0) })
        repeats = word.contains("…")
    }

    var kind: ValueKind { ValueKind(placeholder: placeholder) }
}

extension Syntax {
    var operandList: [Operand] { operands.split(separator: " ").map(Operand.init) }
}

extension Option {
    /// Nil for a switch.
    var kind: ValueKind? { self == .interface ? .interface : value.map(ValueKind.init) }
}
