import EarshotProtocol
import EarshotSystem

/// What one transfer has put where: enough to tell later whether the receiver has changed a file.
///
/// In format 1 it is the word `earshot delivery`, the format as a `u8`, a `u32` count of entries, and those. Any number of
/// notes may follow, each of which gives an entry the name under which it is about to be stored.
package struct Delivery {
    package struct Entry: TreeEntry {
        /// As the sender calls it.
        package let name: FileName
        let kind: FileStatus.Kind
        package var parent: Int?
        let attributes: FileAttributes
        let size: Int64
        let checksum: UInt128
        /// For a top-level entry, stands for its path at the sender. Zero if that did not say.
        let origin: UInt128
        /// What it is called here. Nil while it has not been stored.
        var storedName: FileName?
    }

    private static let heading = Array("earshot delivery".utf8) + [1]
    private static let kinds: [FileStatus.Kind] = [.file, .folder, .link]

    package var entries: [Entry]

    init(entries: [Entry]) { self.entries = entries }

    /// Nil for one that is damaged or of a later format. That only costs a second copy in place of an update.
    package init?(decoding bytes: [UInt8]) {
        guard bytes.starts(with: Self.heading) else { return nil }
        var reader = ByteReader(bytes.dropFirst(Self.heading.count))
        entries = []
        do {
            var depths: [UInt8] = []
            for index in 0..<(try reader.entryCount()) {
                let (kind, holder, name) = (Int(try reader.u8()), try reader.entryCount(), try reader.fileName())
                let parent = holder == 0 ? nil : holder - 1
                guard kind < Self.kinds.count, holder <= index,
                    parent.map({ entries[$0].kind == .folder && depths[$0] < Limits.folderDepth }) ?? true
                else { return nil }
                depths.append(parent.map { depths[$0] + 1 } ?? 0)
                var entry = Entry(
                    name: name, kind: Self.kinds[kind], parent: parent, attributes: try reader.attributes(),
                    size: try reader.byteCount(), checksum: try reader.u128(),
                    origin: parent == nil ? try reader.u128() : 0)
                let naming = try reader.u8()
                entry.storedName = naming == 0 ? nil : naming == 1 ? name : try reader.fileName()
                entries.append(entry)
            }
        } catch { return nil }
        // The last note may have been cut off.
        while let index = try? reader.entryCount(), index < entries.count, let name = try? reader.fileName() {
            entries[index].storedName = name
        }
    }

    package var encoded: [UInt8] {
        var bytes = Self.heading
        bytes.put(UInt32(entries.count))
        for entry in entries {
            bytes.append(UInt8(Self.kinds.firstIndex(of: entry.kind) ?? 0))
            bytes.put(UInt32((entry.parent ?? -1) + 1))
            bytes.put(entry.name)
            bytes.put(entry.attributes)
            bytes.put(UInt64(entry.size))
            bytes.put(entry.checksum)
            if entry.parent == nil { bytes.put(entry.origin) }
            bytes.append(entry.storedName == nil ? 0 : entry.storedName == entry.name ? 1 : 2)
            if let stored = entry.storedName, stored != entry.name { bytes.put(stored) }
        }
        return bytes
    }

    static func note(storing index: Int, as name: FileName) -> [UInt8] {
        var bytes: [UInt8] = []
        bytes.put(UInt32(index))
        bytes.put(name)
        return bytes
    }

    /// The top-level entries that have been stored.
    var items: Delivery { Delivery(entries: entries.filter { $0.parent == nil && $0.storedName != nil }) }
}
