import EarshotFiles
import EarshotProtocol
import EarshotSystem

/// A file, a folder or a link in what a member shares.
public struct SharedEntry: Hashable, Sendable {
    @nonexhaustive
    public enum Kind: String, Sendable {
        case file, folder, link
    }

    /// From the shared folder down. It is a peer's words: escape it before it reaches a terminal.
    public let path: String
    public let kind: Kind
    /// A file's size; otherwise 0.
    public let byteCount: Int64
}

/// A member's wish to list or fetch files. Answer it once; releasing it refuses it.
public struct FileRequest: Sendable {
    private let request: ShareRequest
    private let stream: ByteStream

    /// Who is asking.
    public var peer: Peer { stream.peer }
    /// What it names within the shared folder, which itself is the empty path. They are a peer's words.
    public var paths: [String] { request.paths.map { $0.map(\.text).joined(separator: "/") } }
    /// Whether it wants only names and sizes.
    var isListing: Bool { request.action == .list }

    fileprivate init?(_ incoming: IncomingStream, session: Session) {
        stream = ByteStream(incoming, session: session)
        do { request = try ShareRequest(decoding: incoming.header) } catch {
            stream.close(reason: error.what)
            return nil
        }
    }

    /// Answers from a folder. It changes nothing there, follows no link inside it, and leaves out identity files.
    /// - Parameters:
    ///   - folder: The shared folder.
    ///   - progress: Called as the member writes.
    /// - Returns: What arrived, or nil for a listing.
    /// - Throws: `storage` or `notPermitted` for a path that cannot be sent, which the member is told too; otherwise as
    ///   ``Session/sendFiles(_:named:to:timeout:progress:)``.
    @discardableResult
    public func serve(from folder: String, progress: @Sendable (TransferProgress) -> Void = { _ in }) async throws
        -> TransferResult?
    {
        defer { stream.close() }
        var listing: Listing
        do {
            listing = try await stream.engine.select { [request] in
                try request.paths.map { try Scan.Item(path: $0, within: folder) }
            }.listing
        } catch let problem as Scan.Problem {
            await decline(reason: EarshotError(problem).message)
            throw EarshotError(problem)
        }
        listing.offer.isUpdate = request.action == .update
        listing.tellsSkipped = true
        try await stream.write(ShareAnswer.offer(listing.offer).encoded)
        guard isListing else {
            return try await TransferSender(listing: listing, stream: stream).run(
                timeout: .seconds(120), progress: progress)
        }
        let cryptography = stream.engine.platform.cryptography
        try await stream.write(batchesOf: Walker(listing, method: .comparing, resumeAt: 0, cryptography: cryptography))
        try await stream.waitUntilClosed()
        return nil
    }

    /// Refuses, and gives the member up to five seconds to hear it. Cancelling does not stop that.
    /// - Parameter reason: Shown to the member; cut to 255 bytes.
    public func decline(reason: String = "") async {
        await stream.sayLast(ShareAnswer.refused(reason).encoded)
        stream.close()
    }
}

extension Session {
    /// The members' wishes to list or fetch files. Call it before they can: with nothing to take them, they are refused.
    public func fileRequests() -> Incoming<FileRequest> {
        Incoming(.share, in: self) { FileRequest($0, session: self) }
    }

    /// Asks a member for files from the folder that it shares. Accept the offer to get them.
    /// - Parameters:
    ///   - paths: Within that folder. With none, the folder itself is offered.
    ///   - member: One that serves ``fileRequests()``.
    ///   - updating: Makes the offer an update, for ``FileOffer/acceptUpdate(into:confirm:progress:)``.
    ///   - timeout: For the member to look through the files.
    /// - Throws: `declined`, with the reason, also for a path that is not there; `notListening`, `timedOut` or
    ///   `invalidArgument`.
    public func requestFiles(
        _ paths: [String] = [], from member: Peer, updating: Bool = false, timeout: Duration = .seconds(120)
    ) async throws -> FileOffer {
        let request = try ShareRequest(updating ? .update : .fetch, typed: paths)
        let (offer, input) = try await ask(request, of: member, timeout: timeout)
        return FileOffer(offer, input: input)
    }

    /// Lists what a member shares, depth first.
    /// - Parameters:
    ///   - paths: Within the shared folder. With none, all that it holds is listed.
    ///   - member: One that serves ``fileRequests()``.
    ///   - timeout: For the member to look through the files.
    ///   - each: Gets the entries as they come.
    /// - Returns: The first 100 of the entries that the member has left out, since it could not send them.
    /// - Throws: As ``requestFiles(_:from:updating:timeout:)``.
    @discardableResult
    public func listFiles(
        _ paths: [String] = [], of member: Peer, timeout: Duration = .seconds(120),
        each: (SharedEntry) async throws -> Void
    ) async throws -> [SkippedFile] {
        let request = try ShareRequest(.list, typed: paths)
        var (offer, input) = try await ask(request, of: member, timeout: timeout)
        defer { input.stream.close() }
        var (audit, items, folders) = (
            TransferAudit(offer: offer, resumeAt: offer.byteCount), request.paths[...], [String]()
        )
        var skipped: [SkippedFile] = []
        func place(_ name: FileName) -> String {
            folders.last.map { $0.isEmpty ? name.text : "\($0)/\(name.text)" }
                ?? (items.popFirst() ?? []).map(\.text).joined(separator: "/")
        }
        do {
            while !audit.hasEnded {
                var rest = try await engine.scheduler.runBlocking(input.readBatch())[...]
                while !rest.isEmpty {
                    let record = try TransferRecord(from: &rest)
                    try audit.check(record)
                    switch record {
                    case .folder(let name, _):
                        let path = place(name)
                        folders.append(path)
                        if !path.isEmpty { try await each(SharedEntry(path: path, kind: .folder, byteCount: 0)) }
                    case .endOfFolder: folders.removeLast()
                    case .file(let name, _, let size):
                        try await each(SharedEntry(path: place(name), kind: .file, byteCount: size))
                    case .link(let name, _, _):
                        try await each(SharedEntry(path: place(name), kind: .link, byteCount: 0))
                    case .leftOut(let path, let reason): skipped.append(SkippedFile(path: path, reason: reason))
                    case .data, .abandon, .origin, .end: break
                    }
                }
            }
        } catch let violation as Violation {
            throw EarshotError(violation, by: member)
        }
        return skipped
    }

    private func ask(_ request: ShareRequest, of member: Peer, timeout: Duration) async throws -> (
        TransferOffer, StreamReader
    ) {
        guard let header = request.encoded else {
            throw EarshotError(.tooLarge, "These paths are too many or too long for one request. Ask for their folder.")
        }
        let stream = try await open(.share, named: "", header: header, to: member)
        do {
            return try await engine.limit(to: timeout, waitingFor: member) {
                var input = StreamReader(stream)
                switch try ShareAnswer(body: await input.readBlob()) {
                case .offer(let offer):
                    guard request.isAnswered(by: offer) else { throw Violation("it offered what was not asked for") }
                    return (offer, input)
                case .refused(let reason):
                    let words = reason.isEmpty ? "." : ": \(reason.escapedForDisplay)"
                    throw EarshotError(.declined, "\(member) declined\(words)", peers: [member])
                }
            }
        } catch {
            stream.close()
            throw (error as? Violation).map { EarshotError($0, by: member) } ?? error
        }
    }
}

extension ShareRequest {
    fileprivate init(_ action: Action, typed paths: [String]) throws {
        let parsed = try paths.map { path in
            try path.utf8.split(separator: UInt8(ascii: "/")).filter { !$0.elementsEqual(".".utf8) }.map { name in
                guard let name = FileName(name) else {
                    throw EarshotError.invalid(
                        "\(path.quoted) is no path within a shared folder. It cannot have \"..\" in it.")
                }
                return name
            }
        }
        self.init(action, paths: parsed.isEmpty ? [[]] : parsed.uniqued())
    }
}

extension Scan.Item {
    /// It blocks. The scan opens each name on the way as a folder and never as a link, so nothing outside is reached.
    fileprivate init(path: [FileName], within folder: String) throws {
        let label = Array((path.isEmpty ? "the shared folder" : path.map(\.text).joined(separator: "/")).utf8)
        let root: Scan.Item
        do { root = try Scan.Item(path: Array(folder.utf8)) } catch Scan.Problem.unreadable(_, let error) {
            // The member is not told where that folder is.
            throw Scan.Problem.unreadable(label, error)
        }
        self = try root.descending(path, label: label)
    }
}
