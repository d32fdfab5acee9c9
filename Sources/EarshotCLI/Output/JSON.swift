import Earshot
import EarshotApp

/// A JSON value whose fields keep their order, and whose text is as safe on a terminal as the rest of our output.
enum JSON: CustomStringConvertible {
    case string(String)
    case literal(String)
    case array([JSON])
    case object([(String, JSON)])

    static let null = JSON.literal("null")

    static func text(_ value: (some CustomStringConvertible)?) -> JSON {
        value.map { .string($0.description) } ?? .null
    }
    static func texts(_ values: [some CustomStringConvertible]) -> JSON {
        .array(values.map { .string($0.description) })
    }
    static func number(_ value: some BinaryInteger) -> JSON { .literal(String(value)) }
    static func bool(_ value: Bool) -> JSON { .literal(String(value)) }
    static func milliseconds(_ duration: Duration) -> JSON { .literal(decimal(duration / .milliseconds(1), places: 3)) }
    static func peer(_ peer: any NamedDevice) -> JSON {
        let way = (peer as? Device)?.protocol.map { [("protocol", JSON.string($0))] } ?? []
        return .object([("id", .text(peer.id)), ("name", .string(peer.name))] + way)
    }
    static func peer(id: PeerID?, name: String) -> JSON { .object([("id", .text(id)), ("name", .string(name))]) }

    var description: String {
        switch self {
        case .string(let text): Self.quote(text)
        case .literal(let text): text
        case .array(let values): "[\(values.map(\.description).joined(separator: ","))]"
        case .object(let fields): "{\(fields.map { "\(Self.quote($0)):\($1)" }.joined(separator: ","))}"
        }
    }

    private static func quote(_ text: String) -> String {
        var result = "\""
        for scalar in text.unicodeScalars {
            switch scalar {
            case "\"", "\\": result += "\\\(scalar)"
            case "\n": result += "\\n"
            case "\t": result += "\\t"
            case " "..."~": result.unicodeScalars.append(scalar)
            case _ where String(scalar).escapedForDisplay == String(scalar): result.unicodeScalars.append(scalar)
            default: result += scalar.utf16.map { "\\u" + String(0x10000 + Int($0), radix: 16).dropFirst() }.joined()
            }
        }
        return result + "\""
    }
}
