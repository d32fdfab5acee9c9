/// Turns what a terminal sends into characters, however it is cut.
struct KeyDecoder {
    /// What follows `ESC [` for the keys that are bound, by libedit or in CEarshotEdit.
    private static let boundKeys: Set = [
        "A", "B", "C", "D", "F", "H", "1~", "3~", "4~", "1;3C", "1;3D", "1;5C", "1;5D",
    ]

    /// What a terminal puts round a paste, once it has been asked to.
    private static let pasteStart = Array("\u{1B}[200~".unicodeScalars)
    private static let pasteEnd = Array("\u{1B}[201~".unicodeScalars)

    private var held: [UInt8] = []
    private var ready: ArraySlice<Unicode.Scalar> = []

    mutating func add(_ bytes: [UInt8]) {
        var whole = exchange(&held, with: []) + bytes
        held = whole.removeUnfinishedCharacter()
        ready += String(decoding: whole, as: UTF8.self).unicodeScalars
    }

    mutating func next() -> Unicode.Scalar? {
        while !ready.starts(with: Self.pasteStart), let end = endOfUnboundKey { ready = ready[(end + 1)...] }
        // A lone Escape is a key. Anything longer may yet become a paste.
        if ready.starts(with: Self.pasteStart) || (ready.count > 1 && Self.pasteStart.starts(with: ready)) {
            return nil
        }
        return ready.popFirst()
    }

    /// The paste that is next, once all of it has come. Its lines end with a line feed, but for the last.
    mutating func takePaste() -> String? {
        guard ready.starts(with: Self.pasteStart), let end = ready.firstRange(of: Self.pasteEnd) else { return nil }
        let text = String(String.UnicodeScalarView(ready[..<end.lowerBound].dropFirst(Self.pasteStart.count)))
        ready = ready[end.upperBound...]
        var lines = text.split(omittingEmptySubsequences: false) { ["\r", "\n", "\r\n"].contains($0) }
        while lines.last?.isEmpty == true { lines.removeLast() }
        return lines.joined(separator: "\n")
    }

    /// libedit would type the tail of such a key, as the `~` of Page Up.
    private var endOfUnboundKey: Int? {
        guard ready.starts(with: ["\u{1B}", "["]) else { return nil }
        let rest = ready.dropFirst(2)
        guard let end = rest.firstIndex(where: { !(" "..."?").contains($0) }), ("@"..."~").contains(rest[end])
        else { return nil }
        return Self.boundKeys.contains(String(String.UnicodeScalarView(rest[...end]))) ? nil : end
    }
}

extension [UInt8] {
    /// Takes off the start of a UTF-8 character whose rest has not come.
    mutating func removeUnfinishedCharacter() -> [UInt8] {
        guard let start = suffix(3).lastIndex(where: { $0 >= 0xC0 }), count - start < (~self[start]).leadingZeroBitCount
        else { return [] }
        defer { removeSubrange(start...) }
        return Array(self[start...])
    }
}
