import EarshotFiles
import EarshotProtocol
import EarshotSystem

/// Runs the receiving side of a transfer, once its offer is accepted.
struct TransferReceiver: Sendable {
    enum Purpose {
        case newCopy
        /// With what is asked before any file is replaced.
        case update(@Sendable (Int) async -> Bool)
        /// It is not remembered as a delivery.
        case temporaryCopy
    }

    let offer: TransferOffer
    let input: StreamReader

    private var stream: ByteStream { input.stream }
    private var engine: Engine { stream.engine }

    func run(
        into folder: String, as purpose: Purpose, progress: (TransferProgress) -> Void,
        stored: (TransferResult) async throws -> Void = { _ in }
    ) async throws -> TransferResult {
        defer { stream.close(reason: Task.isCancelled ? "the receiver cancelled" : "") }
        // The sender's key is part of it, so that nobody else can prepare the start of another's files.
        let id = Array(engine.platform.cryptography.sha256(stream.peer.id.key.bytes + offer.source).prefix(16)).hex
        let isRegistered = try await takeOver(id)
        defer { if isRegistered { engine.update { $0.transfers.release(id) } } }
        do {
            let storer = try await engine.scheduler.runBlocking { try makeStorer(id, in: folder, for: purpose) }
            let (landed, result) = try await receive(with: storer, into: folder, for: purpose, progress: progress)
            do { try await stored(result) } catch let refusal as Refusal {
                await stream.sayLast(TransferReply.failed(.declined, text: refusal.description).encoded)
                throw refusal
            }
            if await stream.sayLast(lastReplies(landed).flatMap(\.encoded)) {
                try? await engine.scheduler.runBlocking(landed.senderHasHeard)
            }
            return result
        } catch let violation as Violation {
            await stream.sayLast(TransferReply.failed(.invalid, text: violation.what).encoded)
            throw EarshotError(violation, by: stream.peer)
        } catch {
            guard let trouble = StorageTrouble(error) else { throw error }
            await stream.sayLast(
                TransferReply.failed(trouble.isDiskFull ? .diskFull : .storage, text: trouble.words).encoded)
            throw EarshotError(
                trouble.code,
                "Cannot store the files in \(folder.escapedForDisplay): \(trouble.words).\(trouble.advice)",
                peers: [stream.peer], cause: error as? FileError)
        }
    }

    /// It blocks.
    private func makeStorer(_ id: String, in folder: String, for purpose: Purpose) throws -> BatchStorer {
        let cryptography = engine.platform.cryptography
        let destination = try OpenFolder(path: folder, creatingWith: 0o777)
        Staging.removeAbandoned(in: destination, includingTemporary: false)
        guard
            let staging = try Staging(resumable: id, in: destination)
                ?? Staging(resumable: cryptography.random(count: 16).hex, in: destination)
        else { throw EarshotError(.storage, "Cannot lock a folder in \(folder.escapedForDisplay).") }
        let (isUpdate, isRemembered) =
            switch purpose {
            case .newCopy: (false, true)
            case .update: (true, true)
            case .temporaryCopy: (false, false)
            }
        return try BatchStorer(
            offer, from: stream.peer.id.key.bytes.hex, in: staging,
            deliveries: isRemembered ? engine.deliveries(into: destination) : nil, isUpdate: isUpdate,
            cryptography: cryptography)
    }

    private func receive(
        with storer: BatchStorer, into folder: String, for purpose: Purpose, progress: (TransferProgress) -> Void
    ) async throws -> (BatchStorer.Landed, TransferResult) {
        let scheduler = engine.scheduler
        do {
            var (input, replies) = (input, [storer.acceptance])
            while true {
                // If the sender has gone, what it sent before is still worth storing, and the next read says so.
                do { try await stream.write(replies.flatMap(\.encoded), closingIfCancelled: false) } catch {
                    if replies == [storer.acceptance] { throw error }
                }
                if let position = storer.position { progress(TransferProgress(position, of: offer)) }
                if storer.hasEnded { break }
                let batch = try await input.readBatch()
                replies = try await scheduler.runBlocking { try storer.apply(batch()) }
            }
            var isReplacing = false
            if case .update(let confirm) = purpose {
                let count = try await scheduler.runBlocking { try storer.prepare(mayReplace: true) }
                isReplacing = try await count > 0 ? ask(confirm, about: count) : true
            }
            return try await scheduler.runBlocking { [isReplacing] in
                let landed = try storer.publish(replacing: isReplacing)
                // The folder may have been moved meanwhile.
                let now = storer.destinationPath
                let hasMoved = now != (try? OpenFolder.realPath(of: Array(folder.utf8)))
                return (
                    landed,
                    TransferResult(
                        landed, in: now.flatMap { hasMoved ? String(decoding: $0, as: UTF8.self) : nil } ?? folder)
                )
            }
        } catch {
            try? await scheduler.runBlocking { storer.giveUp(keepingData: !(error is Violation)) }
            throw error
        }
    }

    /// The question is taken down if the sender gives up.
    private func ask(_ confirm: @escaping @Sendable (Int) async -> Bool, about count: Int) async throws -> Bool {
        let answer = try await engine.race {
            await confirm(count)
        } against: { [stream] in
            try await stream.waitUntilClosed()
            throw EarshotError(
                .disconnected, "\(stream.peer) gave up before the update was confirmed.", peers: [stream.peer])
        }
        try Task.checkCancellation()
        return answer
    }

    private func lastReplies(_ landed: BatchStorer.Landed) -> [TransferReply] {
        guard offer.canCompare else { return [.stored] }
        return landed.outcome.keptBoth.map { .keptBoth(entry: $0.index) } + [
            .outcome(
                reusedBytes: landed.reusedBytes, replacedFiles: landed.outcome.replacedFiles,
                startedOver: landed.startedOver, foundEarlierCopy: landed.outcome.foundEarlierCopy), .stored,
        ]
    }

    /// A sender that was cut off may be back before its old link has ended. That transfer must let go of the data first.
    /// - Returns: False if the same files are coming in on a link that is alive.
    private func takeOver(_ id: String) async throws -> Bool {
        if let old = engine.update({ $0.transfers.stream(writing: id) }) {
            guard !old.isWorking || (old.peer != stream.peer && old.session.state(of: old.peer) != .connected) else {
                return false
            }
            old.close(reason: "the same files are coming again")
        }
        return try await engine.wait(for: .transferEnded) { $0.transfers.claim(id, for: stream) ? true : nil }
    }
}

extension ByteStream {
    /// The app may leave as soon as we return, and that would cut the answer off. So the peer gets time to read it.
    /// - Returns: Whether the peer has closed the stream after it.
    @discardableResult
    func sayLast(_ bytes: [UInt8]) async -> Bool {
        // In a task of its own: files that are stored must be reported so, even after a cancellation.
        await Task.detached(executorPreference: engine.scheduler.appExecutor) { [self] in
            let said: Void? = try? await engine.limit(to: Timing.lastReply, waitingFor: peer) { [self] in
                try await write(bytes, closingIfCancelled: false)
                try await waitUntilClosed()
            }
            return said != nil
        }.value
    }
}

extension Engine {
    func deliveries(into destination: OpenFolder) -> Deliveries {
        Deliveries(into: destination, on: deliveryShelf, cryptography: platform.cryptography)
    }
}

extension TransferResult {
    fileprivate init(_ landed: BatchStorer.Landed, in folder: String) {
        let prefix = folder.hasSuffix("/") ? folder : folder + "/"
        self.init(
            fileCount: landed.fileCount, byteCount: landed.byteCount, resumedByteCount: landed.reusedBytes,
            startedOver: landed.startedOver, skippedCount: landed.skippedCount,
            skipped: landed.skipped.map(SkippedFile.init), paths: landed.outcome.names.map { prefix + $0.text },
            foundEarlierCopy: landed.outcome.foundEarlierCopy, replacedFileCount: landed.outcome.replacedFiles,
            keptBoth: landed.outcome.keptBoth.map(\.path))
    }
}
