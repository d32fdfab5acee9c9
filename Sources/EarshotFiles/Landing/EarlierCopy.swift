import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// What the same sender has delivered into the destination before. Nothing else there is ever read. Its calls block.
final class EarlierCopy {
    private struct Place: Hashable {
        let parent: Int
        let name: FileName
        /// A name may be a file's in one update and a folder's in the next, and each has its own copy.
        let kind: FileStatus.Kind
    }

    private(set) var entries: [Delivery.Entry] = []
    private let destination: OpenFolder
    private let cursor = FolderCursor()
    private var unread: [(origins: Set<UInt128>, read: () -> Delivery?)]
    private var items: [UInt128: [Int]] = [:]
    private var children: [Place: Int] = [:]

    /// - Parameters:
    ///   - deliveries: Best first.
    ///   - destination: Where they were made.
    init(_ deliveries: [(origins: Set<UInt128>, read: () -> Delivery?)], in destination: OpenFolder) {
        (unread, self.destination) = (deliveries, destination)
    }

    /// The counterpart of a top-level entry, if it is still there. Each is given out once.
    func takeItem(_ name: FileName, from origin: UInt128, kind: FileStatus.Kind, using checksum: any Checksum)
        -> (index: Int, status: FileStatus)?
    {
        guard origin != 0 else { return nil }
        while true {
            while let index = items[origin]?.popLast() {
                if entries[index].name == name, entries[index].kind == kind, let status = find(index, using: checksum),
                    kind != .folder || isStillOurs(index)
                {
                    return (index, status)
                }
            }
            guard let next = unread.firstIndex(where: { $0.origins.contains(origin) }) else { return nil }
            let (origins, read) = unread.remove(at: next)
            if let delivery = read() { add(delivery, itemsFrom: origins) }
        }
    }

    /// The same for an entry of a folder that has a counterpart.
    func takeChild(_ name: FileName, of parent: Int, kind: FileStatus.Kind, using checksum: any Checksum)
        -> (index: Int, status: FileStatus)?
    {
        children.removeValue(forKey: Place(parent: parent, name: name, kind: kind)).flatMap { index in
            find(index, using: checksum).map { (index, $0) }
        }
    }

    /// A user ends a conflict by moving the numbered copy over the other version, so it is looked for there too.
    private func find(_ index: Int, using checksum: any Checksum) -> FileStatus? {
        let entry = entries[index]
        if let status = status(of: index, ifKind: entry.kind) { return status }
        guard entry.kind != .folder, entry.storedName != nil, entry.storedName != entry.name else { return nil }
        entries[index].storedName = entry.name
        if let status = statusIfAsDelivered(index, using: checksum) { return status }
        entries[index].storedName = entry.storedName
        return nil
    }

    /// The entries that are still there and that the sender has left out this time, since they may come again.
    /// - Parameter counterparts: For each entry of the new delivery, which these are to follow.
    func others(besides counterparts: [Int?]) -> [Delivery.Entry] {
        guard !children.isEmpty else { return [] }
        var places = [Int?](repeating: nil, count: entries.count)
        for (place, index) in counterparts.enumerated() { if let index { places[index] = place } }
        var others: [Delivery.Entry] = []
        for index in children.values.sorted() {
            var entry = entries[index]
            guard let parent = entry.parent.flatMap({ places[$0] }), status(of: index) != nil else { continue }
            entry.parent = parent
            places[index] = counterparts.count + others.count
            others.append(entry)
        }
        return others
    }

    private func add(_ delivery: Delivery, itemsFrom origins: Set<UInt128>) {
        let base = entries.count
        children.reserveCapacity(children.count + delivery.entries.count)
        for var entry in delivery.entries {
            entry.parent = entry.parent.map { $0 + base }
            if let parent = entry.parent {
                children[Place(parent: parent, name: entry.name, kind: entry.kind)] = entries.count
            } else if origins.contains(entry.origin) {
                items[entry.origin, default: []].insert(entries.count, at: 0)
            }
            entries.append(entry)
        }
    }

    /// The user may have made another folder of that name since. It is not ours if it holds things, and none is from us.
    private func isStillOurs(_ index: Int) -> Bool {
        guard let names = try? Set(folder(index).names()) else { return false }
        let delivered = entries[(index + 1)...].lazy.prefix { $0.parent != nil }.filter { $0.parent == index }
        return names.isEmpty || delivered.isEmpty
            || delivered.contains { names.contains($0.storedName?.bytes ?? []) || names.contains($0.name.bytes) }
    }

    private func status(of index: Int, ifKind kind: FileStatus.Kind) -> FileStatus? {
        guard entries[index].kind == kind, let status = status(of: index), status.kind == kind else { return nil }
        return status
    }

    // MARK: On the disk

    func status(of index: Int) -> FileStatus? {
        entries[index].storedName.flatMap { try? holder(of: index).status(of: $0.bytes) }
    }

    func name(of index: Int) -> [UInt8] { entries[index].storedName?.bytes ?? [] }
    func file(_ index: Int) -> OpenFile? { try? holder(of: index).file(name(of: index)) }
    func target(ofLink index: Int) -> [UInt8]? { try? holder(of: index).target(ofLink: name(of: index)) }
    func holder(of index: Int) throws(FileError) -> OpenFolder { try folder(entries[index].parent) }

    func folder(_ index: Int?) throws(FileError) -> OpenFolder {
        guard let index else { return destination }
        return try cursor.folder(index, of: entries) { index, holder throws(FileError) in
            try (holder ?? destination).folder(name(of: index))
        }
    }

    /// Its status, if it holds just what was delivered.
    func statusIfAsDelivered(_ index: Int, using checksum: any Checksum) -> FileStatus? {
        guard let before = status(of: index, ifKind: entries[index].kind),
            before.kind == .link || before.size == entries[index].size,
            self.checksum(of: index, size: before.size, using: checksum) == entries[index].checksum,
            status(of: index)?.showsNoWrite(since: before) == true
        else { return nil }
        return before
    }

    /// Of what it holds now.
    func checksum(of index: Int, size: Int64, using checksum: any Checksum) -> UInt128? {
        guard entries[index].kind == .file else { return target(ofLink: index).map(checksum.of) }
        return try? file(index)?.checksum(ofFirst: size, using: checksum)
    }

    func closeFolders() { cursor.closeAll() }
}
