import Earshot
import EarshotFoundation
import EarshotLibC
import EarshotLocking

/// Files that a browser puts up one by one, to be sent or stored together. They go straight to the disk.
public final class Upload: Sendable {
    /// What has been announced so far, and how much of that has come.
    public struct Contents: Sendable {
        /// The first ``Upload/listed`` top-level names, and as many paths of files.
        public fileprivate(set) var names: [String] = []
        public fileprivate(set) var files: [String] = []
        public fileprivate(set) var nameCount = 0
        public fileprivate(set) var fileCount = 0
        public fileprivate(set) var total: Int64 = 0
        public fileprivate(set) var bytes: Int64 = 0
    }

    /// The most that it may hold.
    public struct Limit: Sendable {
        public static let none = Limit(bytes: .max, inWords: "", entries: .max)

        let bytes: Int64
        let inWords: String
        let entries: Int64

        public init(bytes: Int64, inWords: String, entries: Int64) {
            (self.bytes, self.inWords, self.entries) = (bytes, inWords, entries)
        }
    }

    /// What a browser may say as it begins one.
    public struct Wish: Decodable, Sendable {
        public let resumable: Bool?
    }

    public static let listed = 200

    private struct State {
        var contents = Contents()
        var knownNames: Set<[UInt8]> = []
        var openFiles = 0
        /// Of an upload that resumes: the file that came last, whole or not.
        var latest: (path: UploadPath, file: UploadedFile)?
        var isSealed = false
        var failure: (any Error)?
    }

    public let id = Secret().text
    public let landing: Landing
    /// Yields as bytes arrive. It ends when the upload is sealed, or throws why it has failed.
    public let progress: AsyncThrowingStream<Contents, any Error>
    private let report: AsyncThrowingStream<Contents, any Error>.Continuation
    private let limit: Limit
    let isResumable: Bool
    private let state = Lock(State())

    /// - Parameters:
    ///   - parent: Where the files are to go.
    ///   - limit: The most that it may hold.
    ///   - onlyHolding: As for a `Landing`.
    ///   - isResumable: Whether a file that is cut off waits for its rest. If not, that fails the upload.
    public init(in parent: String, limit: Limit, onlyHolding: Bool = false, isResumable: Bool = false) throws {
        (self.limit, self.isResumable) = (limit, isResumable)
        landing = try Landing(in: parent, onlyHolding: onlyHolding)
        (progress, report) = AsyncThrowingStream.makeStream(bufferingPolicy: .bufferingNewest(1))
    }

    deinit { report.finish(throwing: CancellationError()) }

    /// Makes the file or the folder, and gives what takes its bytes.
    func receive(_ request: HTTPRequest) throws -> any BodySink {
        do {
            let path = try UploadPath(request.query["path"] ?? [])
            guard request.headers["transfer-encoding"] == nil,
                let size = Int64(request.headers["content-length"] ?? "0"), size >= 0, size == 0 || !path.isFolder
            else {
                throw HTTPError(411, "invalidArgument", "A file needs its Content-Length, and a folder has no body.")
            }
            let offset = request.text("offset").map { Int64($0) ?? -1 } ?? 0
            if let (_, file) = state.withLock(\.latest).flatMap({ $0.path == path ? $0 : nil }) {
                return try file.part(from: offset, count: size, of: self)
            }
            guard offset == 0 else { throw UploadedFile.misplaced }
            try admit(path, size: size)
            let milliseconds = request.text("modified").flatMap { Int($0) }.flatMap { $0 > 0 ? $0 : nil }
            let modified = milliseconds.map { Date(timeIntervalSince1970: Double($0) / 1000) }
            if path.isFolder { try landing.addFolder(path.parts) }
            let file = path.isFolder ? nil : try landing.addFile(path.parts, size: size, modified: modified)
            // The folders on the way to a file count too: one path can make a hundred.
            let most = min(Int64(HTTPLimits.entriesInUpload), limit.entries)
            guard landing.entryCount <= most else {
                throw HTTPError("tooLarge", "An upload may have \(most) files and folders. Pack them into an archive.")
            }
            let uploaded = UploadedFile(file, size: size)
            if isResumable { state.withLock { $0.latest = (path, uploaded) } }
            return try uploaded.part(from: 0, count: size, of: self)
        } catch {
            fail(error)
            throw error
        }
    }

    /// How much it has of the file that came last, for a browser that was cut off. Of any other it has nothing.
    func received(of request: HTTPRequest) throws -> [String: Int64] {
        let path = try UploadPath(request.query["path"] ?? [])
        let (latest, failure) = state.withLock { ($0.latest, $0.failure) }
        // The browser may then start it over, unless the owner has cancelled it.
        if let failure {
            throw (failure as? HTTPError)?.code == "disconnected"
                ? HTTPError("notFound", "That upload has ended.") : failure
        }
        return ["bytes": latest?.path == path ? latest?.file.received ?? 0 : 0]
    }

    /// One file that is missing fails them all, so nothing incomplete is ever sent.
    ///
    /// Once it is sealed this does nothing: the files are being moved or sent, and must not vanish meanwhile.
    public func fail(_ error: any Error) {
        let isFirst = state.withLock { !$0.isSealed && $0.failure == nil && exchange(&$0.failure, with: error) == nil }
        guard isFirst else { return }
        report.finish(throwing: error)
        state.withLock { $0.latest.take() }?.file.close()
        landing.discard()
    }

    /// Ends the uploading.
    public func seal() throws -> Contents {
        try state.withLock { state in
            if let failure = state.failure { throw failure }
            guard state.openFiles == 0, !state.contents.names.isEmpty, !state.isSealed else {
                throw HTTPError("invalidArgument", "The upload is empty, unfinished, or has been sent.")
            }
            state.isSealed = true
            report.finish()
            return state.contents
        }
    }

    /// Where each of its top-level files and folders lies, if it is only held.
    public var paths: [String] {
        state.withLock(\.knownNames).map { "\(landing.path)/\(String(decoding: $0, as: UTF8.self))" }.sorted()
    }

    /// Takes back what was sealed for a guest. Emptying the files ends the downloads that have them open.
    public func withdraw() {
        for file in state.withLock(\.contents.files) { truncate("\(landing.path)/\(file)", 0) }
        landing.discard()
    }

    private func admit(_ path: UploadPath, size: Int64) throws {
        try state.withLock { state in
            if let failure = state.failure { throw failure }
            guard !state.isSealed else { throw HTTPError("invalidArgument", "The upload has been sent.") }
            guard size <= limit.bytes - state.contents.total else {
                throw HTTPError("tooLarge", "This device takes at most \(limit.inWords) at a time.")
            }
            state.openFiles += 1
            if state.knownNames.insert(Array(path.parts[0].utf8)).inserted {
                if state.contents.nameCount < Self.listed { state.contents.names.append(path.parts[0]) }
                state.contents.nameCount += 1
            }
            guard !path.isFolder else { return }
            if state.contents.files.count < Self.listed { state.contents.files.append(path.text) }
            state.contents.fileCount += 1
            state.contents.total += size
        }
    }

    func count(_ bytes: Int, closingFile: Bool = false) throws {
        try state.withLock { state in
            if state.failure != nil { throw CancellationError() }
            state.contents.bytes += Int64(bytes)
            if closingFile { state.openFiles -= 1 }
            report.yield(state.contents)
        }
    }
}
