internal import EarshotLocking

/// The folders in which resources arrive and wait. They lie in one folder that this process keeps locked, so that a
/// later process can tell what a killed one has left.
enum TemporaryFiles {
    private static let prefix = "earshot-multipeer-"
    /// Apps move a received file after its callback has returned, or never.
    private static let keepingTime = Duration.seconds(600)
    /// Beyond either, the oldest files that the app has not moved go early. The newest always stays.
    private static let keptLimit = (files: 4096, bytes: Int64(1) << 30)
    private static let tidyInterval = DispatchTimeInterval.seconds(2)

    private struct Kept {
        let file: URL
        let size: Int64
        let until: ContinuousClock.Instant
    }

    private struct State {
        var root: (url: URL, lock: Int32)?
        var folderCount = 0
        var kept: [Kept] = []
        var isTidyingDue = false
    }

    private static let state = Lock(State())

    /// Pass it to `remove`, or the file in it to `keep`.
    static func makeFolder() throws -> URL {
        try state.withLock { state in
            let root = try state.root ?? makeRoot()
            state.root = root
            let folder = root.url.appendingPathComponent(UUID().uuidString)
            try makePrivateFolder(folder)
            state.folderCount += 1
            return folder
        }
    }

    static func remove(_ folder: URL) {
        try? FileManager.default.removeItem(at: folder)
        state.withLock { state in
            state.folderCount -= 1
            if state.folderCount == 0 { removeRoot(&state) }
        }
    }

    /// Leaves a file that the app has been given where it is, for a while.
    static func keep(_ file: URL, size: Int64) {
        guard FileManager.default.fileExists(atPath: file.path) else { return remove(file.deletingLastPathComponent()) }
        let isOverLimit = state.withLock { state in
            state.kept.append(Kept(file: file, size: size, until: .now + keepingTime))
            tidyLater(&state)
            return state.kept.count > keptLimit.files || state.kept.reduce(0) { $0 + $1.size } > keptLimit.bytes
        }
        if isOverLimit { tidy() }
    }

    static func removeAll() { state.withLock(removeRoot) }

    /// Removes this user's folders that no process has locked.
    static func removeAbandoned() {
        let parent = FileManager.default.temporaryDirectory
        for name in (try? FileManager.default.contentsOfDirectory(atPath: parent.path)) ?? []
        where name.hasPrefix(prefix) {
            let url = parent.appendingPathComponent(name)
            guard let descriptor = openFolder(url) else { continue }
            defer { close(descriptor) }
            var status = stat()
            if fstat(descriptor, &status) == 0, status.st_uid == geteuid(), flock(descriptor, LOCK_EX | LOCK_NB) == 0 {
                try? FileManager.default.removeItem(at: url)
            }
        }
    }

    private static func tidyLater(_ state: inout State) {
        guard !state.kept.isEmpty, !exchange(&state.isTidyingDue, with: true) else { return }
        DispatchQueue.global().asyncAfter(deadline: .now() + tidyInterval) {
            self.state.withLock { $0.isTidyingDue = false }
            tidy()
        }
    }

    private static func tidy() {
        let unwanted = state.withLock { state in
            var (unwanted, staying, bytes) = ([Kept](), [Kept](), Int64(0))
            for entry in state.kept.reversed() {
                let fits = staying.isEmpty || (staying.count < keptLimit.files && bytes + entry.size <= keptLimit.bytes)
                if fits, entry.until > .now, FileManager.default.fileExists(atPath: entry.file.path) {
                    staying.append(entry)
                    bytes += entry.size
                } else {
                    unwanted.append(entry)
                }
            }
            state.kept = staying.reversed()
            tidyLater(&state)
            return unwanted
        }
        for entry in unwanted { remove(entry.file.deletingLastPathComponent()) }
    }

    private static func makeRoot() throws -> (url: URL, lock: Int32) {
        // Until it is locked, another process may take it for abandoned.
        for _ in 0..<3 {
            let url = FileManager.default.temporaryDirectory.appendingPathComponent(prefix + UUID().uuidString)
            try makePrivateFolder(url)
            guard let descriptor = openFolder(url) else {
                rmdir(url.path)
                continue
            }
            flock(descriptor, LOCK_EX)
            if FileManager.default.fileExists(atPath: url.path) { return (url, descriptor) }
            close(descriptor)
        }
        throw MCError(.unavailable, "No temporary folder could be opened for the resource.")
    }

    private static func removeRoot(_ state: inout State) {
        guard let root = state.root.take() else { return }
        try? FileManager.default.removeItem(at: root.url)
        close(root.lock)
    }

    private static func makePrivateFolder(_ url: URL) throws {
        try FileManager.default.createDirectory(
            at: url, withIntermediateDirectories: false, attributes: [.posixPermissions: 0o700])
    }

    private static func openFolder(_ url: URL) -> Int32? {
        let descriptor = open(url.path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
        return descriptor >= 0 ? descriptor : nil
    }
}
