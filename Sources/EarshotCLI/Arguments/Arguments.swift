import Earshot

/// A parsed command line. Where an option is given twice, the last counts.
struct Arguments: Codable {
    var operands: [String] = []
    var values: [Option: [String]] = [:]

    func has(_ option: Option) -> Bool { values[option] != nil }
    func text(_ option: Option) -> String? { values[option]?.last }

    func number(_ option: Option, in range: ClosedRange<Int>) throws -> Int? {
        let expected =
            range.upperBound == .max
            ? "of at least \(range.lowerBound)" : "from \(range.lowerBound) to \(range.upperBound)"
        return try value(option, expecting: "a whole number \(expected)") {
            Int($0).flatMap { range.contains($0) ? $0 : nil }
        }
    }

    func seconds(_ option: Option) throws -> Duration? {
        try value(option, expecting: "a number of seconds above 0, or a time such as 500ms, 2m or 1h30m") { text in
            (Double(text) ?? Self.seconds(inWords: text)).flatMap { $0 > 0 ? .seconds(min($0, 1e8)) : nil }
        }
    }

    private static func seconds(inWords text: String) -> Double? {
        let units: [(names: [Substring], seconds: Double)] = [
            (["ms"], 0.001), (["s", "sec", "secs", "second", "seconds"], 1),
            (["m", "min", "mins", "minute", "minutes"], 60),
            (["h", "hr", "hrs", "hour", "hours"], 3600), (["d", "day", "days"], 86_400),
        ]
        let plain = text.lowercased().split(whereSeparator: \.isWhitespace).joined(separator: " ")
        if let bare = Double(plain) { return bare }
        var (rest, total) = (plain[...], 0.0)
        while !rest.isEmpty {
            let digits = rest.prefix { $0.isNumber || $0 == "." }
            rest = rest.dropFirst(digits.count).drop(while: \.isWhitespace)
            let name = rest.prefix(while: \.isLetter)
            rest = rest.dropFirst(name.count).drop(while: \.isWhitespace)
            guard let number = Double(digits), let unit = units.first(where: { $0.names.contains(name) }) else {
                return nil
            }
            total += number * unit.seconds
        }
        return total
    }

    func value<Value>(_ option: Option, expecting expected: String, _ parse: (String) -> Value?) throws -> Value? {
        guard let text = text(option) else { return nil }
        guard let value = parse(text) else {
            throw CommandError.usage("--\(option.name) takes \(expected), not \"\(text.escapedForDisplay)\".")
        }
        return value
    }
}
