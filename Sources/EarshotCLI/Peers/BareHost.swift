import Earshot

/// An IP address that was typed with no port.
struct BareHost {
    /// As it stands before a port.
    private let text: String

    init?(_ typed: String) {
        let bare = typed.lowercased().filter { $0 != "[" && $0 != "]" }
        if Address("[\(bare)]:1") != nil {
            text = "[\(bare)]"
        } else if typed.split(separator: ".").count == 4, typed.allSatisfy({ $0.isNumber || $0 == "." }) {
            text = typed
        } else {
            return nil
        }
    }

    /// Nil for IPv6.
    var ipv4: String? { text.hasPrefix("[") ? nil : text }

    /// An example of what to type in its place.
    var withPort: String { "\(text.escapedForDisplay):61000" }

    /// A link-local address matches with or without its zone.
    func matches(_ address: Address) -> Bool {
        ["\(text):", "\(text.dropLast())%"].contains(where: address.description.hasPrefix)
    }
}
