/// Turns what a terminal sends into characters, however it is cut.
struct KeyDecoder {
    /// What follows `ESC [` for the keys that are bound, by libedit or in CEarshotEdit.
    private static let boundKeys: Set = [
        "A", "B", "C", "D", "F", "H", "1~", "3~", "4~", "1;3C", "1;3D", "1;5C", "1;5D",
    ]

    private var held: [UInt8] = []
    private var ready: ArraySlice<Unicode.Scalar> = []

    mutating func add(_ bytes: [UInt8]) {
        var whole = exchange(&held, with: []) + bytes
        held = whole.removeUnfinishedCharacter()
        ready += String(decoding: whole, as: UTF8.self).unicodeScalars
    }

    mutating func next() -> Unicode.Scalar? {
        while let end = endOfUnboundKey { ready = ready[(end + 1)...] }
        return ready.popFirst()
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
