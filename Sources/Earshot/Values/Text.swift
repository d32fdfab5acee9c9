import EarshotProtocol

extension String {
    /// This text with everything that could drive a terminal or reorder a line spelled out, as in `\u{1B}`.
    ///
    /// Pass all text from a peer through it before it reaches a terminal or a log.
    public var escapedForDisplay: String {
        var result = ""
        for scalar in unicodeScalars {
            if scalar.isUnsafeToDisplay {
                result += scalar == "\n" ? "\\n" : "\\u{\(String(scalar.value, radix: 16, uppercase: true))}"
            } else {
                result.unicodeScalars.append(scalar)
            }
        }
        return result
    }

    /// For quoting bad input in an error, however long it is.
    var quoted: String {
        let start = prefix(utf8Count: 80)
        return "\"\(start.escapedForDisplay)\(start.utf8.count < utf8.count ? "…" : "")\""
    }
}

extension Unicode.Scalar {
    fileprivate var isUnsafeToDisplay: Bool {
        switch properties.generalCategory {
        case .control: self != "\t"
        case .lineSeparator, .paragraphSeparator: true
        default: properties.isBidiControl
        }
    }
}

extension [UInt8] {
    package var hex: String { map { ($0 < 16 ? "0" : "") + String($0, radix: 16) }.joined() }

    init?(hex: some StringProtocol) {
        let digits = hex.unicodeScalars.compactMap { $0.isASCII ? Character($0).hexDigitValue : nil }
        guard digits.count == hex.utf8.count, digits.count.isMultiple(of: 2) else { return nil }
        self = stride(from: 0, to: digits.count, by: 2).map { UInt8(digits[$0] << 4 | digits[$0 + 1]) }
    }
}

extension Decoder {
    func text<Value>(as what: String, _ parse: (String) -> Value?) throws -> Value {
        let text = try String(from: self)
        guard let value = parse(text) else {
            throw DecodingError.dataCorrupted(
                .init(codingPath: codingPath, debugDescription: "\(text.quoted) is not \(what)"))
        }
        return value
    }
}
