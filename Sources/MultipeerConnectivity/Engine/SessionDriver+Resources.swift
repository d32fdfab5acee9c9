internal import Earshot
internal import EarshotLocking
internal import FoundationNetworking

/// Foundation's one `cancellationHandler` is the app's to set, so cancelling is caught here instead.
final class ResourceProgress: Progress, @unchecked Sendable {
    private let onCancel = Lock<(isCancelled: Bool, action: (@Sendable () -> Void)?)>((false, nil))

    init(parent: Progress?, bytes: Int64) {
        super.init(parent: parent, userInfo: nil)
        // With a total of 0, a `Progress` never counts as finished.
        totalUnitCount = max(1, bytes)
        isCancellable = true
    }

    override func cancel() {
        super.cancel()
        onCancel.withLock { exchange(&$0, with: (true, nil)) }.action?()
    }

    func cancels(_ task: Task<Void, Never>) {
        let isCancelled = onCancel.withLock { state in
            state.action = { task.cancel() }
            return state.isCancelled
        }
        if isCancelled { task.cancel() }
    }

    /// It stays short of the whole until the resource is stored.
    func update(_ progress: TransferProgress) {
        if totalUnitCount != max(1, progress.totalByteCount) { totalUnitCount = max(1, progress.totalByteCount) }
        completedUnitCount = min(progress.completedByteCount, totalUnitCount - 1)
    }

    func finish() { completedUnitCount = totalUnitCount }
}

extension SessionDriver {
    func sendResource(
        at url: URL, named name: String, to label: PeerLabel, completion: @escaping @Sendable ((any Error)?) -> Void
    ) -> Progress? {
        let member: Member
        do {
            guard url.isFileURL || ["http", "https"].contains(url.scheme?.lowercased()) else {
                throw MCError(.unsupported, "A resource must have a file or an HTTP URL.")
            }
            try requireShort(name)
            member = try self.member(label)
        } catch {
            queue.async { completion(error) }
            return nil
        }
        let size = url.isFileURL ? try? url.resourceValues(forKeys: [.fileSizeKey]).fileSize : nil
        let progress = ResourceProgress(parent: Progress.current(), bytes: Int64(size ?? 0))
        let task = Task.detached { [queue] in
            do {
                try await Self.withLocalFile(at: url) { path in
                    let files = try await member.session.node.selectFiles([path])
                    let result = try await member.session.sendFiles(files, named: name, to: member.peer) {
                        progress.update($0)
                    }
                    if let skipped = result.skipped.first {
                        throw MCError(.unknown, "\(skipped.path) was not sent: \(skipped.reason).")
                    }
                }
                progress.finish()
                queue.async { completion(nil) }
            } catch {
                queue.async { completion(MCError.translating(error)) }
            }
        }
        progress.cancels(task)
        return progress
    }

    /// Call it on the queue.
    func receive(_ offer: FileOffer) {
        let (name, label) = (offer.name, PeerLabel(offer.peer))
        let progress = ResourceProgress(parent: nil, bytes: offer.summary.byteCount)
        let member = try? member(label)
        let isWanted =
            offer.summary.itemCount == 1
            && tell {
                $0.session($1, didStartReceivingResourceWithName: name, fromPeer: MCPeerID(label), with: progress)
            }
        guard isWanted, let member else {
            Task.detached { await offer.decline(reason: "it takes one resource at a time, and needs a delegate") }
            return
        }
        let report = Lock<Task<Bool, Never>?>(nil)
        let finish: @Sendable (URL?, (any Error)?) -> Void = { [self] url, error in
            let task = onQueue { [self] in
                tell {
                    $0.session(
                        $1, didFinishReceivingResourceWithName: name, fromPeer: MCPeerID(label), at: url,
                        withError: error)
                }
            }
            report.withLock { $0 = task }
        }
        // An app that disconnects as soon as it has the resource must not leave the sender thinking that it failed.
        let isReported: @Sendable () -> Bool = { report.withLock { $0 != nil } }
        let task = member.run(isEnding: isReported) {
            do {
                try await Self.withTemporaryFolder { folder in
                    _ = try await offer.accept(into: folder.path, progress: progress.update) { result in
                        guard result.skippedCount == 0, let path = result.paths.first else {
                            return finish(nil, MCError(.unknown, "The sender could not read the resource."))
                        }
                        progress.finish()
                        finish(URL(fileURLWithPath: path), nil)
                    }
                    _ = await report.withLock(\.self)?.value
                }
            } catch {
                finish(nil, MCError.translating(error))
            }
        }
        progress.cancels(task)
    }

    func requireShort(_ name: String) throws {
        guard name.utf8.count <= 255 else { throw MCError(.invalidParameter, "A name may have at most 255 bytes.") }
    }

    private static func withLocalFile(at url: URL, _ body: (String) async throws -> Void) async throws {
        guard !url.isFileURL else { return try await body(url.path) }
        let (download, response) = try await URLSession.shared.download(from: url)
        defer { try? FileManager.default.removeItem(at: download) }
        if let status = (response as? HTTPURLResponse)?.statusCode, !(200..<300).contains(status) {
            throw URLError(
                .badServerResponse, userInfo: [NSLocalizedDescriptionKey: "The server answered with status \(status)."])
        }
        try await withTemporaryFolder { folder in
            let name = url.lastPathComponent
            let isUsable =
                !["", ".", ".."].contains(name) && !name.utf8.contains(UInt8(ascii: "/")) && name.utf8.count <= 255
            let file = folder.appendingPathComponent(isUsable ? name : "resource")
            try FileManager.default.moveItem(at: download, to: file)
            try await body(file.path)
        }
    }

    private static func withTemporaryFolder(_ body: (URL) async throws -> Void) async throws {
        let folder = FileManager.default.temporaryDirectory.appendingPathComponent("multipeer-\(UUID())")
        try FileManager.default.createDirectory(
            at: folder, withIntermediateDirectories: false, attributes: [.posixPermissions: 0o700])
        defer { try? FileManager.default.removeItem(at: folder) }
        try await body(folder)
    }
}
