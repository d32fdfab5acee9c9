import EarshotFiles
import EarshotLocking
import EarshotProtocol

/// Runs the sending side of a transfer, on a stream whose other end has been given the offer.
struct TransferSender {
    let listing: Listing
    let stream: ByteStream

    private var engine: Engine { stream.engine }

    func run(timeout: Duration, progress: (TransferProgress) -> Void) async throws -> TransferResult {
        defer { stream.close(reason: Task.isCancelled ? "the sender cancelled" : "") }
        do {
            var (replies, answer) = try await engine.limit(to: timeout, waitingFor: stream.peer) { [stream] in
                var replies = StreamReader(stream)
                let answer = try await replies.nextReply()
                return (replies, answer)
            }
            var audit = try ReplyAudit(answer: answer, to: listing.offer)
            let cryptography = engine.platform.cryptography
            var abandoned: [Int: String] = [:]
            func send(_ maker: some BatchMaker) async throws {
                try await round(of: maker, &replies, &audit, progress: progress)
                abandoned.merge(maker.abandoned) { first, _ in first }
            }
            if audit.method != .comparing { progress(TransferProgress(audit.position, of: listing.offer)) }
            try await send(Walker(listing, method: audit.method, resumeAt: audit.position, cryptography: cryptography))
            if audit.method == .comparing {
                try await send(ContentMaker(listing, holdings: audit.holdings, cryptography: cryptography))
                let lacking = audit.lacking.filter { abandoned[$0.entry] == nil }
                try await send(ContentMaker(listing, lacking: lacking, cryptography: cryptography))
            }
            let result = result(of: audit, abandoned: abandoned)
            guard result.skippedCount == 0 else { throw EarshotError(incomplete: result, with: stream.peer) }
            return result
        } catch let violation as Violation {
            throw EarshotError(violation, by: stream.peer)
        }
    }

    /// Sends a maker's batches, and takes the replies until the receiver ends the round.
    private func round(
        of maker: some BatchMaker, _ replies: inout StreamReader, _ audit: inout ReplyAudit,
        progress: (TransferProgress) -> Void
    ) async throws {
        let (hasSent, round) = (Lock(false), audit.round)
        try await withThrowingTaskGroup { group in
            // Whatever stops the writing stops the replies too, and they know the cause better.
            group.addTask { [stream] in try? await stream.write(batchesOf: maker) { hasSent.withLock { $0 = true } } }
            defer { group.cancelAll() }
            while audit.round == round {
                let reply = try await replies.nextReply()
                try audit.check(reply, hasSentRound: hasSent.withLock(\.self)) { listing.entries[$0].size }
                if case .progress = reply { progress(TransferProgress(audit.position, of: listing.offer)) }
            }
        }
    }

    private func result(of audit: ReplyAudit, abandoned: [Int: String]) -> TransferResult {
        let refused = audit.skipped.mapValues { "the receiver cannot store it: \($0.escapedForDisplay)" }
        let missing = abandoned.merging(refused) { own, _ in own }.sorted { $0.key < $1.key }
        let lostFiles = missing.map { listing.entries[$0.key] }.filter { $0.status.kind == .file }
        let skipped =
            listing.skipped.map(SkippedFile.init)
            + missing.map { SkippedFile(path: listing.entries.path(of: $0.key), reason: $0.value) }
        return TransferResult(
            fileCount: listing.offer.fileCount - lostFiles.count,
            byteCount: listing.offer.byteCount - lostFiles.map(\.size).reduce(0, +),
            resumedByteCount: audit.reusedBytes,
            startedOver: audit.startedOver, skippedCount: skipped.count, skipped: skipped,
            foundEarlierCopy: audit.foundEarlierCopy, replacedFileCount: audit.replacedFiles,
            keptBoth: audit.keptBoth.sorted().map(listing.entries.path))
    }
}

extension ByteStream {
    /// - Parameters:
    ///   - maker: It runs away from the loop.
    ///   - willEnd: Called just before the last bytes are written.
    func write(batchesOf maker: some BatchMaker, willEnd: () -> Void = {}) async throws {
        let crypto = engine.crypto
        while !maker.hasEnded {
            try Task.checkCancellation()
            let (records, checksum) = try await engine.scheduler.runBlocking {
                let records = maker.next()
                return (records, TransferBatch.checksum(of: records, crypto: crypto))
            }
            guard !records.isEmpty else { continue }
            try await write(TransferBatch.header(size: records.count), closingIfCancelled: false)
            try await write(records, closingIfCancelled: false)
            if maker.hasEnded { willEnd() }
            try await write(checksum, closingIfCancelled: false)
        }
    }
}

extension StreamReader {
    /// Throws the receiver's failure.
    fileprivate mutating func nextReply() async throws -> TransferReply {
        while true {
            guard let reply = try TransferReply(body: await readBlob()) else { continue }
            guard case .failed(let problem, let text) = reply else { return reply }
            let (peer, words) = (stream.peer, text.isEmpty ? "" : ": \(text.escapedForDisplay)")
            let (code, message): (EarshotError.Code, String) =
                switch problem {
                case .declined: (.declined, "\(peer) declined the files\(words).")
                case .diskFull:
                    (
                        .diskFull,
                        "The disk of \(peer) is full\(words). Once there is room, another try goes on where this stopped."
                    )
                case .invalid: (.invalidData, "\(peer) refused what arrived\(words).")
                case .storage, .other: (.storage, "\(peer) cannot store the files\(words).")
                }
            throw EarshotError(code, message, peers: [peer])
        }
    }
}

extension EarshotError {
    fileprivate init(incomplete result: TransferResult, with peer: Peer) {
        let count = result.skippedCount == 1 ? "1 entry" : "\(result.skippedCount) entries"
        let first = result.skipped.first.map { ", such as \($0.path.escapedForDisplay): \($0.reason)" } ?? ""
        self.init(.incomplete, "\(count) did not reach \(peer)\(first). Any others have arrived.", peers: [peer])
        transfer = result
    }
}
