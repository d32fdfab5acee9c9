/// One component of a path, as bytes. It is the only form in which a peer can name anything, and it cannot lead out of
/// the folder that it is used in.
package struct FileName: Hashable, Sendable {
    package let bytes: [UInt8]

    /// Takes every name that Linux does, UTF-8 or not. It checks bytes: as characters, a slash with an accent on it
    /// would not be a slash.
    package init?(_ bytes: some Collection<UInt8>) {
        guard (1...Limits.fileName).contains(bytes.count), !bytes.contains(where: { $0 == 0 || $0 == Self.slash }),
            bytes.count > 2 || bytes.contains(where: { $0 != Self.dot })
        else { return nil }
        self.bytes = Array(bytes)
    }

    static let slash = UInt8(ascii: "/")
    static let dot = UInt8(ascii: ".")

    package var text: String { String(decoding: bytes, as: UTF8.self) }

    /// A form that FAT and Windows shares take too.
    package var portable: FileName {
        FileName(bytes.map { (0x20..<0x7F).contains($0) && !#""*:<>?\|"#.utf8.contains($0) ? $0 : UInt8(ascii: "_") })
            ?? self
    }

    /// As in `report (2).pdf` and `logs (2).tar.gz`, shortened if it must be.
    package func numbered(_ number: Int, isFolder: Bool) -> FileName {
        var split = bytes.count
        if !isFolder, let last = bytes.dropFirst().lastIndex(of: Self.dot), bytes.count - last <= 16 {
            split = last > 4 && bytes[..<last].suffix(4).elementsEqual(".tar".utf8) ? last - 4 : last
        }
        let ending = Array(" (\(number))".utf8) + bytes[split...]
        var stem = min(split, Limits.fileName - ending.count)
        while stem > 0, stem < split, bytes[stem] & 0xC0 == 0x80 { stem -= 1 }
        return FileName(bytes[..<stem] + ending) ?? self
    }
}

/// What a symbolic link points to, known to lie within the tree that is sent.
package struct LinkTarget: Equatable, Sendable {
    package let bytes: [UInt8]

    /// `..` may stand only at the start. After a name it could climb out through another link.
    /// - Parameters:
    ///   - bytes: What the link holds.
    ///   - depth: How many folders of the transfer hold the link.
    package init?(_ bytes: [UInt8], depth: Int) {
        guard (1...Limits.linkTarget).contains(bytes.count), bytes.first != FileName.slash, !bytes.contains(0) else {
            return nil
        }
        let up = [FileName.dot, FileName.dot][...]
        let components = bytes.split(separator: FileName.slash).filter { $0 != [FileName.dot] }
        let climbs = components.prefix { $0 == up }.count
        guard climbs < depth, !components.dropFirst(climbs).contains(up) else { return nil }
        self.bytes = bytes
    }
}
