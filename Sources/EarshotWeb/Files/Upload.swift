import Earshot
import EarshotApp
import EarshotLocking
import FoundationEssentials
import Glibc

/// Files that a browser puts up one by one, to be sent or stored together. They go straight to the disk.
final class Upload: Sendable {
    private struct State {
        var names: [String] = []
        var knownNames: Set<[UInt8]> = []
        /// No more than can be listed.
        var files: [String] = []
        var transfer = Transfer(fileCount: 0, itemCount: 0, total: 0, items: [])
        var openFiles = 0
        var isSealed = false
        var failure: (any Error)?
    }

    let id = Secret().text
    let conversation: ConversationID
    let landing: Landing
    /// Yields as bytes arrive. It ends when the upload is sealed, or throws why it has failed.
    let progress: AsyncThrowingStream<Transfer, any Error>
    private let report: AsyncThrowingStream<Transfer, any Error>.Continuation
    private let largest: Int64
    private let state = Lock(State())

    init(for conversation: ConversationID, in parent: String, largest: Int64?, onlyHolding: Bool = false) throws {
        self.conversation = conversation
        self.largest = largest ?? .max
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
            try admit(path, size: size)
            let milliseconds = request.text("modified").flatMap { Int($0) }.flatMap { $0 > 0 ? $0 : nil }
            let modified = milliseconds.map { Date(timeIntervalSince1970: Double($0) / 1000) }
            if path.isFolder { try landing.addFolder(path.parts) }
            let file = path.isFolder ? nil : try landing.addFile(path.parts, size: size, modified: modified)
            // The folders on the way to a file count too: one path can make a hundred.
            let most = min(Int64(WebLimits.entriesInUpload), FileGate.mostEntries(within: largest))
            guard landing.entryCount <= most else {
                throw AppError("tooLarge", "An upload may have \(most) files and folders. Pack them into an archive.")
            }
            return UploadedFile(file, upload: self)
        } catch {
            fail(error)
            throw error
        }
    }

    /// One file that is missing fails them all, so nothing incomplete is ever sent.
    ///
    /// Once it is sealed this does nothing: the files are being moved or sent, and must not vanish meanwhile.
    func fail(_ error: any Error) {
        let isFirst = state.withLock { !$0.isSealed && $0.failure == nil && exchange(&$0.failure, with: error) == nil }
        guard isFirst else { return }
        report.finish(throwing: error)
        landing.discard()
    }

    /// Ends the uploading.
    /// - Returns: The top-level names, and the paths of the files if there are few enough to list.
    func seal() throws -> (names: [String], files: [String], transfer: Transfer) {
        try state.withLock { state in
            if let failure = state.failure { throw failure }
            guard state.openFiles == 0, !state.names.isEmpty, !state.isSealed else {
                throw AppError("invalidArgument", "The upload is empty, unfinished, or has been sent.")
            }
            state.isSealed = true
            report.finish()
            return (state.names, state.files, state.transfer)
        }
    }

    /// Takes back what was sealed for a guest. Emptying the files ends the downloads that have them open.
    func withdraw() {
        for file in state.withLock(\.files) { truncate("\(landing.path)/\(file)", 0) }
        landing.discard()
    }

    private func admit(_ path: UploadPath, size: Int64) throws {
        try state.withLock { state in
            if let failure = state.failure { throw failure }
            guard !state.isSealed else { throw AppError("invalidArgument", "The upload has been sent.") }
            guard size <= largest - state.transfer.total else {
                throw AppError("tooLarge", "This device takes at most \(largest.inBytes) at a time.")
            }
            state.openFiles += 1
            if state.knownNames.insert(Array(path.parts[0].utf8)).inserted {
                state.names.append(path.parts[0])
                state.transfer.itemCount += 1
                if state.names.count <= Transfer.itemsListed { state.transfer.items.append(.init(name: path.parts[0])) }
            }
            guard !path.isFolder else { return }
            if state.files.count < Transfer.itemsListed { state.files.append(path.text) }
            state.transfer.fileCount += 1
            state.transfer.total += size
        }
    }

    fileprivate func count(_ bytes: Int, closingFile: Bool = false) throws {
        try state.withLock { state in
            if state.failure != nil { throw CancellationError() }
            state.transfer.bytes += Int64(bytes)
            if closingFile { state.openFiles -= 1 }
            report.yield(state.transfer)
        }
    }
}

/// Unchecked because only its connection's thread uses it.
private final class UploadedFile: BodySink, @unchecked Sendable {
    /// Nil for a folder, and once it has ended.
    private var file: Landing.File?
    private let upload: Upload

    init(_ file: Landing.File?, upload: Upload) { (self.file, self.upload) = (file, upload) }

    func take(_ bytes: UnsafeRawBufferPointer) throws {
        try failingUpload { try file?.write(Array(bytes)) }
        try upload.count(bytes.count)
    }

    func finish() throws {
        try failingUpload { try file.take()?.finish() }
        try upload.count(0, closingFile: true)
    }

    private func failingUpload(_ body: () throws -> Void) throws {
        do { try body() } catch {
            // Closed first, or FUSE would keep its folder from being removed.
            file = nil
            upload.fail(error)
            throw error
        }
    }

    func abandon() {
        file = nil
        upload.fail(AppError("disconnected", "The upload was cut off."))
    }
}
