internal import Earshot
internal import EarshotLocking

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
                    _ = try await member.session.sendFiles(files, named: name, to: member.peer) { progress.update($0) }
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
        // Counted first, since the app may disconnect as soon as it hears of it.
        state.withLock { $0.resourcesArriving += 1 }
        guard let member = try? member(label), offer.summary.itemCount == 1,
            tell({ $0.session($1, didStartReceivingResourceWithName: name, fromPeer: MCPeerID(label), with: progress) })
        else {
            Task.detached { await offer.decline(reason: "it takes one resource at a time, and needs a delegate") }
            return resourceEnded()
        }
        let isReported = Lock(false)
        let finish: @Sendable (URL?, (any Error)?) -> Void = { [self] url, error in
            isReported.withLock { $0 = true }
            queue.async { [self, size = offer.summary.byteCount] in
                tell {
                    $0.session(
                        $1, didFinishReceivingResourceWithName: name, fromPeer: MCPeerID(label), at: url,
                        withError: error)
                }
                if let url { TemporaryFiles.keep(url, size: size) }
                resourceEnded()
            }
        }
        // An app that disconnects as soon as it has the resource must not leave the sender thinking that it failed.
        let windUp: @Sendable () -> Bool = { isReported.withLock(\.self) }
        let task = member.run(windUp: windUp) { await Self.store(offer, progress: progress, finish: finish) }
        progress.cancels(task)
    }

    private func resourceEnded() {
        // The session is released outside the lock, since that disconnects it.
        _ = state.withLock { state in
            state.resourcesArriving -= 1
            return state.resourcesArriving == 0 ? state.departingOwner.take() : nil
        }
    }

    /// Calls `finish` once: with the file before the sender hears of it, or with an error when nothing is left of it.
    private static func store(_ offer: FileOffer, progress: ResourceProgress, finish: (URL?, (any Error)?) -> Void)
        async
    {
        var folder: URL?
        do {
            let made = try TemporaryFiles.makeFolder()
            folder = made
            var isStored = false
            _ = try await offer.accept(intoTemporary: made.path, progress: progress.update) { result in
                guard result.skippedCount == 0, let path = result.paths.first else { return }
                isStored = true
                progress.finish()
                finish(URL(fileURLWithPath: path), nil)
            }
            if !isStored { throw MCError(.unknown, "The sender could not read the resource.") }
        } catch {
            if let folder { TemporaryFiles.remove(folder) }
            finish(nil, MCError.translating(error))
        }
    }

    func requireShort(_ name: String) throws {
        guard name.utf8.count <= 255 else { throw MCError(.invalidParameter, "A name may have at most 255 bytes.") }
    }

    private static func withLocalFile(at url: URL, _ body: (String) async throws -> Void) async throws {
        guard !url.isFileURL else { return try await body(url.path) }
        let folder = try TemporaryFiles.makeFolder()
        defer { TemporaryFiles.remove(folder) }
        try await body(Download.fetch(url, into: folder).path)
    }
}
