import EarshotProtocol
import EarshotSystem

/// Gives a whole ``StagedTree`` its final names, and merges it into an earlier copy if there is one. Its calls block.
///
/// A *plan* in the staging folder notes each name before it is given. After a kill, the next try takes what has been
/// stored for an earlier copy, and so makes no duplicates.
package final class Publisher {
    package struct Outcome: Sendable {
        /// Of the top-level entries, in order.
        package var names: [FileName] = []
        package var replacedFiles = 0
        /// Whether every top-level entry had an earlier copy.
        package var foundEarlierCopy = false
        /// Entries that lie beside an earlier one, which was not replaced, and their paths as stored.
        package var keptBoth: [(index: Int, path: String)] = []
    }

    /// An entry of the earlier copy cannot be changed.
    package struct Blocked: Error {
        package let path: String
        package let cause: FileError
    }

    private let tree: StagedTree
    private let earlier: EarlierCopy
    /// The staged entries that must be moved, since their folder is not.
    private let roots: [Int]
    /// Those whose earlier copies are as they were delivered, with how these looked when that was so.
    private var replaceable: [Int: FileStatus] = [:]
    private var plan: (file: OpenFile, end: Int64)?
    private var nextNumbers: [Int?: [FileName: Int]] = [:]
    private var outcome = Outcome()
    /// In step with the tree's entries, and then what else the earlier copy has.
    private(set) var delivery: Delivery

    private var staging: Staging { tree.staging }
    package var replaceableCount: Int { replaceable.count }

    /// Puts the tree on the disk.
    package convenience init(_ tree: StagedTree) throws {
        try self.init(tree, mergingInto: EarlierCopy([], in: tree.staging.destination), mayReplace: false)
    }

    init(_ tree: StagedTree, mergingInto earlier: EarlierCopy, mayReplace: Bool) throws {
        (self.tree, self.earlier) = (tree, earlier)
        let entries = tree.entries
        roots = entries.indices.filter { index in
            entries[index].state == .staged && !entries[index].isMerged
                && entries[index].parent.map { entries[$0].isMerged } ?? true
        }
        // An entry that has not arrived keeps what is known of its earlier copy, and so does one that may replace it.
        delivery = Delivery(
            entries: entries.indices.map { index in
                let old = entries[index].earlier.map { earlier.entries[$0] }
                let isInPlace =
                    entries[index].state == .staged && entries[index].parent.map { !entries[$0].isMerged } == true
                return Self.record(index, of: tree, like: entries[index].state == .unchanged ? nil : old)
                    .stored(as: old?.storedName ?? (isInPlace ? entries[index].name : nil))
            })
        // The disk is still at work on the last writes meanwhile.
        for index in roots where mayReplace {
            replaceable[index] = entries[index].earlier.flatMap {
                earlier.statusIfAsDelivered($0, using: tree.checksum)
            }
        }
        delivery.entries += earlier.others(besides: entries.map(\.earlier))
        try tree.sync()
    }

    private static func record(_ index: Int, of tree: StagedTree, like old: Delivery.Entry? = nil) -> Delivery.Entry {
        let entry = tree.entries[index]
        return Delivery.Entry(
            name: entry.name, kind: entry.kind, parent: entry.parent, attributes: old?.attributes ?? entry.attributes,
            size: old?.size ?? entry.size, checksum: old?.checksum ?? entry.checksum,
            origin: tree.items[index]?.origin ?? 0)
    }

    /// If a new entry cannot be stored, those before it are taken back. Replacing comes last, since it cannot be undone.
    package func publish(replacing: Bool = false) throws -> Outcome {
        if !replacing { replaceable = [:] }
        // At the last moment, since the sync or a person's answer may have taken long.
        try tree.check()
        try checkEarlierCopy()
        try checkTargets()
        if !roots.isEmpty { writePlan() }
        let endOfEntries = plan?.end
        var moved: [Int] = []
        do {
            for index in roots where replaceable[index] == nil {
                try moveIn(index)
                moved.append(index)
            }
            if replaceable.isEmpty { try syncFolders() }
        } catch {
            for index in moved.reversed() { try moveBack(index) }
            if let endOfEntries { try? plan?.file.truncate(to: endOfEntries) }
            plan = nil
            throw error
        }
        defer { plan = nil }
        for index in roots {
            guard let status = replaceable[index] else { continue }
            do { try replace(index, ifStill: status) } catch {
                throw Blocked(path: storedPath(of: index), cause: error)
            }
        }
        if !replaceable.isEmpty { try syncFolders() }
        if replacing { updateAttributes() }
        outcome.names = topLevelNames()
        outcome.foundEarlierCopy = tree.items.keys.allSatisfy { tree.entries[$0].earlier != nil }
        tree.closeFolders()
        earlier.closeFolders()
        return outcome
    }

    /// What was not sent, since the earlier copy had it, must still be there.
    private func checkEarlierCopy() throws {
        earlier.closeFolders()
        for (index, entry) in tree.entries.enumerated() where entry.state == .unchanged || entry.isMerged {
            guard let old = entry.earlier, let status = earlier.status(of: old), status.kind == entry.kind,
                entry.kind == .folder || (status.size == entry.size && status.modified == entry.stamp)
                    || earlier.checksum(of: old, size: status.size, using: tree.checksum) == entry.checksum
            else { throw StagedTree.Damage(path: tree.entries.path(of: index)) }
        }
    }

    /// Before anything is changed, so that a folder which the user has locked does not leave half an update.
    private func checkTargets() throws {
        var checked: Set<Int> = []
        for index in roots {
            guard let parent = tree.entries[index].parent, checked.insert(parent).inserted else { continue }
            do {
                let target = try target(of: index)
                try changing(target, for: index, target.checkWritable)
            } catch {
                throw Blocked(path: storedPath(of: parent), cause: error)
            }
        }
    }

    private func topLevelNames() -> [FileName] {
        tree.items.keys.sorted().filter { tree.entries[$0].state != .skipped }
            .compactMap { delivery.entries[$0].storedName }
    }

    /// With no room for it, a kill may cost duplicates. That is no reason to fail.
    private func writePlan() {
        try? staging.folder.remove(Staging.planName)
        guard let file = try? staging.folder.makeFile(Staging.planName, permissions: 0o600) else { return }
        plan = (file, 0)
        addToPlan(delivery.encoded)
    }

    private func addToPlan(_ bytes: [UInt8]) {
        guard let (file, end) = plan else { return }
        plan = (try? file.write(bytes[...], at: end)).map { (file, end + Int64(bytes.count)) }
    }

    // MARK: Moving

    private func target(of index: Int) throws(FileError) -> OpenFolder {
        try earlier.folder(tree.entries[index].parent.flatMap { tree.entries[$0].earlier })
    }

    /// Under its own name, or the first free numbered one.
    private func moveIn(_ index: Int) throws(FileError) {
        let (entry, target) = (tree.entries[index], try target(of: index))
        var wanted = Staging.harmless(entry.name)
        while true {
            let number = nextNumbers[entry.parent, default: [:]][wanted, default: 0]
            nextNumbers[entry.parent, default: [:]][wanted] = number + 1
            let name = number == 0 ? wanted : wanted.numbered(number, isFolder: entry.kind == .folder)
            guard (try? target.status(of: name.bytes)) == nil else { continue }
            addToPlan(Delivery.note(storing: index, as: name))
            do {
                try changing(target, for: index) { () throws(FileError) in
                    try tree.holder(of: index).move(tree.location(of: index), to: target, as: name.bytes)
                }
            } catch {
                if error.alreadyExists { continue }
                guard error.isRefusedEntry, wanted.portable != wanted else { throw error }
                wanted = wanted.portable
                continue
            }
            delivery.entries[index] = Self.record(index, of: tree).stored(as: name)
            if number > 0, entry.earlier != nil || entry.parent != nil {
                outcome.keptBoth.append((index, storedPath(of: index)))
            }
            if entry.kind == .folder, entry.attributes.permissions & 0o200 == 0 {
                try? target.setPermissions(of: name.bytes, to: tree.permissions(of: index))
            }
            return
        }
    }

    private func moveBack(_ index: Int) throws(FileError) {
        guard let name = delivery.entries[index].storedName, case let target = try target(of: index) else { return }
        if tree.entries[index].kind == .folder {
            try? target.setPermissions(of: name.bytes, to: tree.permissions(of: index) | 0o700)
        }
        try changing(target, for: index) { () throws(FileError) in
            try target.move(name.bytes, to: tree.holder(of: index), as: tree.location(of: index))
        }
    }

    /// A person may have taken a while to agree, and may have edited the file meanwhile.
    private func replace(_ index: Int, ifStill status: FileStatus) throws(FileError) {
        guard let old = tree.entries[index].earlier, let name = earlier.entries[old].storedName,
            (staging.isNative && earlier.status(of: old)?.showsNoWrite(since: status) == true)
                || earlier.statusIfAsDelivered(old, using: tree.checksum) != nil
        else { return try moveIn(index) }
        let (target, entry) = (try target(of: index), tree.entries[index])
        // What the receiver has made private stays so, unless the sender has changed the permissions too.
        if entry.kind == .file, entry.attributes.permissions == earlier.entries[old].attributes.permissions,
            let permissions = earlier.status(of: old)?.permissions, permissions != tree.permissions(of: index)
        {
            try? tree.holder(of: index).setPermissions(of: tree.location(of: index), to: permissions)
        }
        try changing(target, for: index) { () throws(FileError) in
            try target.replace(name.bytes, with: tree.location(of: index), of: tree.holder(of: index))
        }
        delivery.entries[index] = Self.record(index, of: tree).stored(as: name)
        outcome.replacedFiles += 1
    }

    /// A folder that was delivered read-only is opened up for the moment.
    private func changing(_ target: OpenFolder, for index: Int, _ change: () throws(FileError) -> Void)
        throws(FileError)
    {
        do { try change() } catch {
            guard error.isForbidden, let parent = tree.entries[index].parent,
                delivery.entries[parent].attributes.permissions & 0o200 == 0
            else { throw error }
            let permissions = try target.status().permissions
            try target.setPermissions(permissions | 0o200)
            defer { try? target.setPermissions(permissions) }
            try change()
        }
    }

    private func syncFolders() throws(FileError) {
        var synced: Set<Int?> = []
        for index in roots where synced.insert(tree.entries[index].parent).inserted { try target(of: index).sync() }
    }

    /// Of files whose content is the same, only what the sender has changed since: the receiver's own changes stay.
    private func updateAttributes() {
        for (index, entry) in tree.entries.enumerated() where entry.state == .unchanged && entry.kind == .file {
            guard let old = entry.earlier, case let before = earlier.entries[old].attributes,
                before != entry.attributes,
                let file = earlier.file(old)
            else { continue }
            if before.permissions != entry.attributes.permissions {
                try? file.setPermissions(tree.permissions(of: index))
            }
            try? file.setModified(entry.attributes.modified)
        }
    }

    private func storedPath(of index: Int) -> String {
        sequence(first: index) { [delivery] in delivery.entries[$0].parent }.reversed()
            .map { delivery.entries[$0].storedName?.text ?? "" }.joined(separator: "/")
    }
}

extension Delivery.Entry {
    fileprivate func stored(as name: FileName?) -> Self {
        var entry = self
        entry.storedName = name
        return entry
    }
}
