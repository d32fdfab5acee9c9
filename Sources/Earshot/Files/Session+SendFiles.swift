import EarshotProtocol

extension Session {
    /// Offers files to a member and sends them. It returns when the member has stored, verified and synced them.
    ///
    /// Eight transfers to one member run at once, and more wait. One that runs waits out an interruption. After an
    /// error or a cancellation the receiver keeps what it has, out of sight, and sending the same files again from the
    /// same identity goes on from there.
    /// - Parameters:
    ///   - selection: From ``Node/selectFiles(_:)``.
    ///   - name: For the receiving app to know the offer by; at most 255 bytes.
    ///   - member: The receiver.
    ///   - timeout: For the member's answer to the offer.
    ///   - progress: Called once the offer is accepted, and then as the receiver writes.
    /// - Returns: What arrived. Look at ``TransferResult/skipped``: some entries may not have.
    /// - Throws: `declined`, `timedOut`, `notListening`, `diskFull`, `storage` or `disconnected`.
    public func sendFiles(
        _ selection: FileSelection, named name: String = "", to member: Peer, timeout: Duration = .seconds(120),
        progress: @escaping @Sendable (TransferProgress) -> Void = { _ in }
    ) async throws -> TransferResult {
        try Validate.shortText(name, as: "An offer's name")
        do {
            let stream = try await open(.files, named: name, header: selection.offer.encoded, to: member)
            defer { stream.close(reason: Task.isCancelled ? "the sender cancelled" : "") }
            let (replies, answer) = try await engine.limit(to: timeout, waitingFor: member) {
                var replies = StreamReader(stream)
                let answer = try await replies.nextReply()
                return (replies, answer)
            }
            let audit = try ReplyAudit(answer: answer, to: selection.offer)
            let (resumeAt, startedOver) = (audit.position, audit.hadOtherVersion)
            progress(TransferProgress(completedByteCount: resumeAt, totalByteCount: selection.offer.byteCount))
            let maker = BatchMaker(selection, resumeAt: resumeAt)
            let refused = try await withThrowingTaskGroup { group in
                // Whatever stops the writing stops the replies too, and they know the cause better.
                group.addTask { try? await self.write(maker, to: replies.stream) }
                defer { group.cancelAll() }
                return try await Self.follow(replies, with: audit, progress: progress)
            }
            let missing = Dictionary(maker.abandoned + refused) { first, _ in first }.sorted { $0.key < $1.key }
            let lostFiles = missing.map { selection.entries[$0.key].status }.filter { $0.kind == .file }
            let skipped =
                selection.skipped + missing.map { SkippedFile(path: selection.path(of: $0.key), reason: $0.value) }
            return TransferResult(
                fileCount: selection.offer.fileCount - lostFiles.count,
                byteCount: selection.offer.byteCount - lostFiles.map(\.size).reduce(0, +), resumedByteCount: resumeAt,
                startedOver: startedOver, skippedCount: skipped.count, skipped: skipped)
        } catch let violation as Violation {
            throw EarshotError(violation, by: member)
        }
    }

    private func write(_ maker: BatchMaker, to stream: ByteStream) async throws {
        let crypto = engine.crypto
        while let (records, checksum) = try await engine.scheduler.runBlocking({
            maker.next().map { ($0, TransferBatch.checksum(of: $0, crypto: crypto)) }
        }) {
            try await stream.write(TransferBatch.header(size: records.count), closingIfCancelled: false)
            try await stream.write(records, closingIfCancelled: false)
            try await stream.write(checksum, closingIfCancelled: false)
        }
    }

    /// Gives the entries that the receiver could not store.
    private static func follow(
        _ replies: StreamReader, with audit: ReplyAudit, progress: (TransferProgress) -> Void
    ) async throws -> [(index: Int, reason: String)] {
        var (replies, audit) = (replies, audit)
        while !audit.isStored {
            let reply = try await replies.nextReply()
            try audit.check(reply)
            guard case .progress = reply else { continue }
            progress(TransferProgress(completedByteCount: audit.position, totalByteCount: audit.offer.byteCount))
        }
        return audit.skipped.map { ($0, "the receiver cannot store it: \($1.escapedForDisplay)") }
    }
}

extension StreamReader {
    /// Throws the receiver's failure.
    fileprivate mutating func nextReply() async throws -> TransferReply {
        while true {
            let size = try await TransferReply.size(fromHeader: read(exactly: TransferReply.headerSize))
            guard let reply = try TransferReply(body: await read(exactly: size)) else { continue }
            guard case .failed(let problem, let text) = reply else { return reply }
            let (peer, words) = (stream.peer, text.isEmpty ? "" : ": \(text.escapedForDisplay)")
            let (code, message): (EarshotError.Code, String) =
                switch problem {
                case .declined: (.declined, "\(peer) declined the files\(words).")
                case .diskFull:
                    (
                        .diskFull,
                        "The disk of \(peer) is full. Make room there and send again; that goes on where this stopped."
                    )
                case .invalid: (.invalidData, "\(peer) refused what arrived\(words).")
                case .storage, .other: (.storage, "\(peer) cannot store the files\(words).")
                }
            throw EarshotError(code, message, peers: [peer])
        }
    }
}
