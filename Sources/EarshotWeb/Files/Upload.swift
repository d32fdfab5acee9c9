import EarshotApp
import EarshotLocking
import Glibc

/// Files that a browser puts up one by one, to be sent or stored together. They go straight to the disk.
final class Upload: Sendable {
    private struct State {
        var names: [String] = []
        var knownNames: Set<[UInt8]> = []
        /// No more than can be listed.
        var files: [String] = []
        var entryCount = 0
        var transfer = Transfer(fileCount: 0, itemCount: 0, total: 0, items: [])
        var openFiles = 0
        var isSealed = false
        var failure: (any Error)?
    }

    let id = Secret().text
    let conversation: ConversationID
    let folder: HoldingFolder
    /// Yields as bytes arrive. It ends when the upload is sealed, or throws why it has failed.
    let progress: AsyncThrowingStream<Transfer, any Error>
    private let report: AsyncThrowingStream<Transfer, any Error>.Continuation
    private let largest: Int64
    private let state = Lock(State())

    init(for conversation: ConversationID, in parent: String, largest: Int64?) throws {
        self.conversation = conversation
        self.largest = largest ?? .max
        folder = try HoldingFolder(in: parent)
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
            for count in 1..<path.parts.count + (path.isFolder ? 1 : 0) {
                try makeFolder(path.parts.prefix(count).joined(separator: "/"))
            }
            if !path.isFolder { try countEntry() }
            let flags = O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC
            let file = path.isFolder ? nil : open("\(folder.path)/\(path.text)", flags, 0o666)
            guard file != -1 else { throw storageError("store \(path.text)") }
            let modified = request.text("modified").flatMap { Int($0) }.flatMap { $0 > 0 ? $0 : nil }
            return UploadedFile(descriptor: file, name: path.text, modified: modified, upload: self)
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
        folder.remove()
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
        for file in state.withLock(\.files) { truncate("\(folder.path)/\(file)", 0) }
        folder.remove()
    }

    private func admit(_ path: UploadPath, size: Int64) throws {
        var disk = statvfs()
        if statvfs(folder.path, &disk) == 0, disk.f_blocks > 0,
            Double(size) > Double(disk.f_bavail) * Double(disk.f_frsize)
        {
            throw storageError("store \(path.text), of \(size.inBytes)", code: ENOSPC)
        }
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

    private func makeFolder(_ inner: String) throws {
        let path = "\(folder.path)/\(inner)"
        guard mkdir(path, 0o777) != 0 else { return try countEntry() }
        let code = errno
        var status = stat()
        guard code == EEXIST, lstat(path, &status) == 0, status.st_mode & S_IFMT == S_IFDIR else {
            throw storageError("make the folder \(inner)", code: code)
        }
    }

    /// The folders on the way to a file count too: one path can make a hundred.
    private func countEntry() throws {
        let most = min(Int64(WebLimits.entriesInUpload), FileGate.mostEntries(within: largest))
        try state.withLock { state in
            state.entryCount += 1
            guard state.entryCount <= most else {
                throw AppError("tooLarge", "An upload may have \(most) files and folders. Pack them into an archive.")
            }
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

private final class UploadedFile: BodySink {
    /// Nil for a folder.
    private let descriptor: Int32?
    private let name: String
    /// In milliseconds since 1970.
    private let modified: Int?
    private let upload: Upload

    init(descriptor: Int32?, name: String, modified: Int?, upload: Upload) {
        self.descriptor = descriptor
        self.name = name
        self.modified = modified
        self.upload = upload
    }

    deinit { if let descriptor { close(descriptor) } }

    func take(_ bytes: UnsafeRawBufferPointer) throws {
        var rest = bytes
        while let descriptor, !rest.isEmpty {
            let count = write(descriptor, rest.baseAddress, rest.count)
            guard count >= 0 || errno == EINTR else {
                let error = storageError("store \(name)")
                upload.fail(error)
                throw error
            }
            rest = UnsafeRawBufferPointer(rebasing: rest.dropFirst(max(0, count)))
        }
        try upload.count(bytes.count)
    }

    func finish() throws {
        if let descriptor, let modified {
            let time = timespec(tv_sec: modified / 1000, tv_nsec: modified % 1000 * 1_000_000)
            futimens(descriptor, [time, time])
        }
        try upload.count(0, closingFile: true)
    }

    func abandon() { upload.fail(AppError("disconnected", "The upload was cut off.")) }
}
