import EarshotFiles
import EarshotFoundation
import EarshotLocking
import EarshotProtocol
import EarshotSystem

/// Stores files that come some other way than from a member, such as from a browser, as surely as a transfer does.
///
/// They gather in a hidden folder, which goes when this is released, and ``publish()`` gives all of them their names or
/// none. Every call blocks. Errors are `diskFull`, `storage` or `invalidArgument`, and name no folder of this machine.
public final class Landing: Sendable {
    /// Takes one file's bytes. Use it from one thread at a time.
    public final class File {
        fileprivate let staged: StagedFile
        fileprivate let landing: Landing
        fileprivate let path: String
        fileprivate var remaining: Int64

        fileprivate init(_ staged: StagedFile, size: Int64, path: String, landing: Landing) {
            (self.staged, remaining, self.path, self.landing) = (staged, size, path, landing)
        }

        public func write(_ bytes: [UInt8]) throws {
            guard bytes.count <= remaining else { throw EarshotError.invalid("\(path) is longer than announced.") }
            remaining -= Int64(bytes.count)
            try storing(path) { try staged.write(bytes[...]) }
        }

        /// Call it once, after the last byte.
        public func finish() throws {
            guard remaining == 0 else { throw EarshotError.invalid("\(path) is shorter than announced.") }
            try landing.state.withLock { state in
                try storing(path) { try state.tree.finish(staged) }
                state.openFiles -= 1
            }
        }

        /// Call it in place of ``finish()``, to go on without this file. It may then be added again.
        public func abandon() throws {
            staged.close()
            try landing.state.withLock { state in
                try storing(path) { try state.drop(staged.index) }
                state.openFiles -= 1
            }
        }
    }

    /// Unchecked because it stays behind the lock.
    private struct State: @unchecked Sendable {
        let tree: StagedTree
        var folders: [[FileName]: Int] = [:]
        var items: [FileName] = []
        var itemNames: Set<FileName> = []
        var openFiles = 0

        mutating func drop(_ index: Int) throws {
            try tree.abandon(index)
            tree.newSkips = []
            guard case let entry = tree.entries[index], entry.parent == nil else { return }
            itemNames.remove(entry.name)
            items.removeAll { $0 == entry.name }
        }
    }

    /// The hidden folder.
    public let path: String
    private let state: Lock<State>

    /// - Parameters:
    ///   - folder: Where the files are to go. It is made if it is missing.
    ///   - onlyHolding: For files that are never published, and are read from ``path`` under their own names.
    public init(in folder: String, onlyHolding: Bool = false) throws {
        let cryptography = Surroundings.cryptography
        let staging = try storing("the files") {
            try Staging(
                temporary: cryptography.random(count: 16).hex, in: OpenFolder(path: folder, creatingWith: 0o777))
        }
        guard let staging else { throw EarshotError(.storage, "Cannot lock a folder for the files.") }
        path = "\(folder)/\(staging.folderName)"
        state = Lock(State(tree: StagedTree(in: staging, hidesNames: !onlyHolding, cryptography: cryptography)))
    }

    deinit { discard() }

    /// Files and folders so far, with those on the way to others.
    public var entryCount: Int { state.withLock { $0.tree.entries.count } }

    /// Makes a folder and those on the way to it. One that has been added before is no error.
    public func addFolder(_ names: [String]) throws {
        let names = try Self.checked(names)
        try state.withLock { state in _ = try folder(names[...], in: &state) }
    }

    /// Makes a file and the folders on the way to it, unless the disk has no room for it.
    public func addFile(_ names: [String], size: Int64, modified: Date? = nil) throws -> File {
        let (path, names) = (names.joined(separator: "/").escapedForDisplay, try Self.checked(names))
        guard size >= 0 else { throw EarshotError.invalid("A size cannot be negative.") }
        var file: File?
        try state.withLock { state in
            try storing(path) { try state.tree.staging.requireRoom(for: size) }
            let index = try add(names[...], .file, attributes: Self.attributes(0o666, modified), size: size, to: &state)
            let staged = try storing(path) {
                try state.tree.beginFile(index, using: Surroundings.cryptography.makeChecksum())
            }
            guard let staged else { throw Self.refusal(of: path, in: state.tree) }
            state.openFiles += 1
            file = File(staged, size: size, path: path, landing: self)
        }
        guard let file else { preconditionFailure("it is made unless that throws") }
        return file
    }

    /// Removes the folders that lead to no file, such as those of files that were abandoned.
    public func dropEmptyFolders() throws {
        try state.withLock { state in
            var inUse: Set<Int> = []
            // A folder comes before what is in it.
            for (index, entry) in state.tree.entries.enumerated().reversed() where !entry.isSkipped {
                if entry.kind == .folder, !inUse.contains(index) {
                    try storing("the files") { try state.drop(index) }
                } else if let parent = entry.parent {
                    inUse.insert(parent)
                }
            }
            state.folders = state.folders.filter { inUse.contains($0.value) }
        }
    }

    /// Checks and syncs everything, and moves it into the folder. Nothing is replaced: a name that is taken gets a number.
    /// - Returns: The top-level names as they were given, each with where it is now.
    public func publish() throws -> [(name: String, path: String)] {
        try state.withLock { state in
            guard state.openFiles == 0 else { throw EarshotError.invalid("A file is unfinished.") }
            let names = try storing("the files") { try Publisher(state.tree).publish().names }
            state.tree.staging.discard()
            let folder = String(decoding: state.tree.staging.destination.realPath ?? [], as: UTF8.self)
            return zip(state.items, names).map { ($0.text, "\(folder)/\($1.text)") }
        }
    }

    /// Removes whatever has not been published.
    public func discard() { state.withLock { $0.tree.staging.discard() } }

    private func folder(_ names: ArraySlice<FileName>, in state: inout State) throws -> Int? {
        guard !names.isEmpty else { return nil }
        if let known = state.folders[Array(names)] { return known }
        let path = names.map(\.text).joined(separator: "/").escapedForDisplay
        let index = try add(names, .folder, attributes: Self.attributes(0o777, nil), size: 0, to: &state)
        try storing(path) { try state.tree.makeFolder(index) }
        guard state.tree.newSkips.isEmpty else { throw Self.refusal(of: path, in: state.tree) }
        state.folders[Array(names)] = index
        return index
    }

    private func add(
        _ names: ArraySlice<FileName>, _ kind: FileStatus.Kind, attributes: FileAttributes, size: Int64,
        to state: inout State
    ) throws -> Int {
        let (name, parent) = (names[names.endIndex - 1], try folder(names.dropLast(), in: &state))
        if parent == nil {
            guard state.itemNames.insert(name).inserted else {
                throw EarshotError(.storage, "Cannot store \(name.text.escapedForDisplay): it has come before.")
            }
            state.items.append(name)
        }
        return state.tree.add(.init(name, kind, in: parent, attributes, size: size))
    }

    private static func checked(_ names: [String]) throws -> [FileName] {
        let checked = names.compactMap { FileName($0.utf8) }
        guard checked.count == names.count, (1...Limits.folderDepth).contains(names.count) else {
            throw EarshotError.invalid(
                "A path needs 1 to \(Limits.folderDepth) names of 1 to 255 bytes, none with a slash.")
        }
        return checked
    }

    private static func attributes(_ permissions: UInt16, _ modified: Date?) -> FileAttributes {
        let milliseconds = Int64(exactly: ((modified ?? Date()).timeIntervalSince1970 * 1000).rounded()) ?? 0
        let (seconds, rest) = max(0, milliseconds).quotientAndRemainder(dividingBy: 1000)
        return FileAttributes(permissions: permissions, seconds: seconds, nanoseconds: UInt32(rest) * 1_000_000)
    }

    private static func refusal(of path: String, in tree: StagedTree) -> EarshotError {
        EarshotError(
            .storage, "Cannot store \(path): \(exchange(&tree.newSkips, with: []).first?.reason ?? "it is refused").")
    }
}

private func storing<Value>(_ what: String, _ body: () throws -> Value) throws -> Value {
    do { return try body() } catch {
        guard let trouble = StorageTrouble(error) else { throw error }
        throw EarshotError(trouble.code, "Cannot store \(what): \(trouble.words).")
    }
}
