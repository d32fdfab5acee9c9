import EarshotProtocol
import EarshotSystem

/// Files that a member would send. Nothing touches the disk before they are accepted. Releasing an offer withdraws it.
public struct FileOffer: Sendable {
    private let offer: TransferOffer
    private let stream: ByteStream

    /// The sender.
    public var peer: Peer { stream.peer }
    /// What the sending app calls this offer; often empty.
    public var name: String { stream.name }
    /// What would arrive.
    public var summary: FileSummary { FileSummary(offer) }

    private var engine: Engine { stream.engine }

    fileprivate init?(_ incoming: IncomingStream, session: Session) {
        stream = ByteStream(incoming, session: session)
        do {
            offer = try TransferOffer(decoding: incoming.header)
        } catch {
            stream.close(reason: error.what)
            return nil
        }
    }

    /// Receives the files, and returns when they are verified and synced under their names. Call it once.
    ///
    /// Nothing that exists is replaced. After an error or a cancellation, what has come stays in a hidden folder there,
    /// and the same offer from the same device goes on from it. A later transfer removes it after a week.
    /// - Parameters:
    ///   - folder: It is made if it is missing.
    ///   - progress: Called at the start, and then as data is written.
    /// - Throws: `diskFull`, `storage`, `disconnected` or `invalidData`.
    public func accept(into folder: String, progress: @Sendable (TransferProgress) -> Void = { _ in }) async throws
        -> TransferResult
    {
        try await accept(into: folder, progress: progress) { _ in }
    }

    /// `stored` is called before the sender hears of it, and so before anything that the sender does in response.
    package func accept(
        into folder: String, progress: @Sendable (TransferProgress) -> Void, stored: (TransferResult) -> Void
    ) async throws -> TransferResult {
        defer { stream.close(reason: Task.isCancelled ? "the receiver cancelled" : "") }
        do {
            let result = try await receive(into: folder, progress: progress)
            stored(result)
            await sayLast(.stored)
            return result
        } catch let error as FileError {
            await sayLast(.failed(error.isDiskFull ? .diskFull : .storage, text: error.description))
            let advice =
                error.isDiskFull ? " Make room, and have the files sent again; that goes on where this stopped." : ""
            throw EarshotError(
                error.isDiskFull ? .diskFull : .storage,
                "Cannot store the files in \(folder.escapedForDisplay): \(error).\(advice)",
                peers: [peer], cause: error)
        } catch let violation as Violation {
            await sayLast(.failed(.invalid, text: violation.what))
            throw EarshotError(violation, by: peer)
        } catch let later as Journal.LaterFormat {
            let words = "what was kept from an earlier try has format \(later.format), from a later Earshot"
            await sayLast(.failed(.storage, text: words))
            throw EarshotError(
                .storage,
                "Cannot go on in \(folder.escapedForDisplay): \(words). Update this one, or delete the .earshot-partial folders there.",
                peers: [peer])
        } catch is BatchStorer.PartialDataIsDamaged {
            let words = "what was kept from an earlier try is damaged, and has been removed; send again"
            await sayLast(.failed(.storage, text: words))
            throw EarshotError(.storage, "Cannot go on in \(folder.escapedForDisplay): \(words).", peers: [peer])
        }
    }

    /// Turns the offer down, and gives the sender up to five seconds to hear it. Cancelling does not stop that.
    /// - Parameter reason: Shown to the sender; cut to 255 bytes.
    public func decline(reason: String = "") async {
        await sayLast(.failed(.declined, text: reason))
        stream.close()
    }

    /// Returns when the offer needs no answer any more: for a prompt to take itself down.
    ///
    /// Cancelling ends only the wait.
    public func waitUntilWithdrawn() async throws { try await stream.waitUntilClosed() }

    private func receive(into path: String, progress: (TransferProgress) -> Void) async throws -> TransferResult {
        let (scheduler, cryptography, crypto) = (engine.scheduler, engine.platform.cryptography, engine.crypto)
        // The sender's key is part of it, so that nobody else can prepare the start of another's files.
        let id = Array(cryptography.sha256(peer.id.key.bytes + offer.source).prefix(16)).hex
        let isRegistered = try await takeOver(id)
        defer { if isRegistered { engine.update { $0.transfers.release(id) } } }
        let storer = try await scheduler.runBlocking { [offer] in
            let destination = try OpenFolder(path: path, creating: true)
            Staging.removeAbandoned(in: destination)
            while true {
                let staging =
                    try Staging(id: id, offer: offer, in: destination)
                    ?? Staging(id: cryptography.random(count: 16).hex, offer: offer, in: destination)
                if let staging { return try BatchStorer(offer, staging: staging, now: scheduler.now) }
            }
        }
        do {
            try await stream.write(storer.acceptance.encoded, closingIfCancelled: false)
            progress(TransferProgress(completedByteCount: storer.position, totalByteCount: offer.byteCount))
            var input = StreamReader(stream)
            while !storer.hasEnded {
                let batch = try await input.read(
                    exactly: TransferBatch.size(fromHeader: input.read(exactly: TransferBatch.headerSize)))
                let checksum = try await input.read(exactly: TransferBatch.checksumSize)
                let replies = try await scheduler.runBlocking {
                    guard TransferBatch.checksum(of: batch, crypto: crypto) == checksum else {
                        throw Violation("a batch does not match its checksum")
                    }
                    return try storer.apply(batch, now: scheduler.now)
                }
                // If the sender has gone, what it sent before is still worth storing, and the next read says so.
                try? await stream.write(replies.flatMap(\.encoded), closingIfCancelled: false)
                progress(TransferProgress(completedByteCount: storer.position, totalByteCount: offer.byteCount))
            }
            return try await scheduler.runBlocking { try storer.publish(in: path) }
        } catch {
            let isDataGood = !(error is Violation || error is BatchStorer.PartialDataIsDamaged)
            try? await scheduler.runBlocking { storer.giveUp(keepingData: isDataGood) }
            throw error
        }
    }

    /// A sender that was cut off may be back before its old link has ended. That transfer must let go of the data first.
    /// - Returns: False if the same files are coming in on a link that is alive.
    private func takeOver(_ id: String) async throws -> Bool {
        if let old = engine.update({ $0.transfers.stream(writing: id) }) {
            guard !old.isWorking || (old.peer != peer && old.session.state(of: old.peer) != .connected) else {
                return false
            }
            old.close(reason: "the same files are coming again")
        }
        return try await engine.wait(for: .transferEnded) { $0.transfers.claim(id, for: stream) ? true : nil }
    }

    /// The app may leave as soon as we return, and that would cut the answer off. So the sender gets time to read it.
    private func sayLast(_ reply: TransferReply) async {
        // In a task of its own: files that are stored must be reported so, even after a cancellation.
        await engine.spawn { [engine, stream] in
            try? await engine.limit(to: Timing.lastReply, waitingFor: stream.peer) {
                try await stream.write(reply.encoded, closingIfCancelled: false)
                try await stream.waitUntilClosed()
            }
        }.value
    }
}

extension Node {
    /// Removes what transfers have left in a folder and not come back for in a week. Accepting an offer does it too.
    ///
    /// Cancelling does not stop it.
    public func removeAbandonedTransfers(in folder: String) async {
        try? await engine.scheduler.runBlocking { Staging.removeAbandoned(in: try OpenFolder(path: folder)) }
    }
}

extension Session {
    /// The files that members offer. Call it before they can: with nothing to take them, offers are refused.
    public func fileOffers() -> Incoming<FileOffer> { Incoming(.files, in: self) { FileOffer($0, session: self) } }
}
