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
