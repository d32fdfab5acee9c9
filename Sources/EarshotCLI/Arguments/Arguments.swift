import Earshot

/// A parsed command line. Where an option is given twice, the last counts.
struct Arguments {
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
        try value(option, expecting: "a number of seconds above 0, such as 5 or 0.5") { text in
            Double(text).flatMap { $0 > 0 ? .seconds(min($0, 1e8)) : nil }
        }
    }

    func value<Value>(_ option: Option, expecting expected: String, _ parse: (String) -> Value?) throws -> Value? {
        guard let text = text(option) else { return nil }
        guard let value = parse(text) else {
            throw CommandError.usage("--\(option.name) takes \(expected), not \"\(text.escapedForDisplay)\".")
        }
        return value
    }
}
