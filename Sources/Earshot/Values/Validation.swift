import EarshotProtocol

/// The rules for what an app passes in. Each check throws `invalidArgument` and says which rule was broken.
enum Validate {
    static func name(_ name: String) throws(EarshotError) {
        let count = name.utf8.count
        guard (1...Limits.name).contains(count) else {
            throw .invalid("A name must be 1 to \(Limits.name) bytes of UTF-8, but \(name.quoted) is \(count).")
        }
    }

    /// RFC 6335, section 5.1. Gives the type in lower case.
    static func service(_ service: String) throws(EarshotError) -> String {
        let isLetter = { (byte: UInt8) in (UInt8(ascii: "a")...UInt8(ascii: "z")).contains(byte | 0x20) }
        let isDigit = { (byte: UInt8) in (UInt8(ascii: "0")...UInt8(ascii: "9")).contains(byte) }
        let words = service.utf8.split(separator: UInt8(ascii: "-"), omittingEmptySubsequences: false)
        let rule: String? =
            if !(1...15).contains(service.utf8.count) {
                "be 1 to 15 characters long"
            } else if !words.joined().allSatisfy({ isLetter($0) || isDigit($0) }) {
                "have only ASCII letters, digits and hyphens"
            } else if !service.utf8.contains(where: isLetter) {
                "have at least one letter"
            } else if words.contains(where: \.isEmpty) {
                "have no hyphen first, last or doubled"
            } else {
                nil
            }
        if let rule { throw .invalid("The service type \(service.quoted) is not valid: it must \(rule).") }
        return service.lowercased()
    }

    /// RFC 6763, section 6.
    static func discoveryInfo(_ info: [String: String]) throws(EarshotError) {
        var seen: Set<String> = []
        for (key, value) in info.sorted(by: { $0.key < $1.key }) {
            guard TextRecord.isValid(key: Array(key.utf8)[...]) else {
                throw .invalid("The discovery key \(key.quoted) must be printable ASCII, not empty, with no \"=\".")
            }
            guard !key.lowercased().hasPrefix(TextRecord.reservedPrefix) else {
                throw .invalid(
                    "The discovery key \(key.quoted) starts with \"\(TextRecord.reservedPrefix)\", which is reserved.")
            }
            guard seen.insert(key.lowercased()).inserted else {
                throw .invalid("The discovery key \(key.quoted) differs from another only in case.")
            }
            try shortText("\(key)=\(value)", as: "A discovery key with its value")
        }
        let size = info.map { $0.key.utf8.count + $0.value.utf8.count + 2 }.reduce(0, +)
        guard size <= TextRecord.largestInfo else {
            throw .invalid(
                "Discovery info may take \(TextRecord.largestInfo) bytes, but this takes \(size). Send the rest as a message."
            )
        }
    }

    static func shortText(_ text: String, as what: String) throws(EarshotError) {
        guard text.utf8.count <= Limits.shortText else {
            throw .invalid(
                "\(what) must be at most \(Limits.shortText) bytes, but \(text.quoted) is \(text.utf8.count).")
        }
    }

    static func size(_ count: Int, of what: String, limit: Int) throws(EarshotError) {
        guard count <= limit else {
            throw EarshotError(
                .tooLarge, "\(what) may have at most \(limit) bytes, but this one has \(count). Split it up.")
        }
    }
}
