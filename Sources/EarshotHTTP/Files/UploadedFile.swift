import Earshot
import EarshotLocking

/// One file of an ``Upload``, whose bytes may come in several requests.
///
/// The request that a locked phone has left behind may still be open when the next one comes. So each knows its place in the
/// file, and what has come already is passed over.
final class UploadedFile: Sendable {
    /// Unchecked because the file stays behind the lock.
    private struct State: @unchecked Sendable {
        /// Nil for a folder, and once it has ended.
        var file: Landing.File?
        var received: Int64 = 0
        var isFinished = false
    }

    /// One request's body.
    private final class Part: BodySink {
        let whole: UploadedFile
        let upload: Upload
        let position: Lock<Int64>

        init(of whole: UploadedFile, in upload: Upload, from offset: Int64) {
            (self.whole, self.upload, position) = (whole, upload, Lock(offset))
        }

        func take(_ bytes: UnsafeRawBufferPointer) throws {
            let offset = position.withLock(\.self)
            position.withLock { $0 += Int64(bytes.count) }
            try upload.count(failingUpload { try whole.write(bytes, at: offset) })
        }

        func finish() throws { try upload.count(0, closingFile: failingUpload(whole.finish)) }

        func abandon() {
            let cut = HTTPError("disconnected", "The upload was cut off.")
            guard upload.isResumable else {
                whole.close()
                return upload.fail(cut)
            }
            Task { [whole, weak upload, received = whole.received] in
                try await Task.sleep(for: UploadedFile.patience)
                if whole.state.withLock({ !$0.isFinished && $0.received == received }) { upload?.fail(cut) }
            }
        }

        private func failingUpload<Value>(_ body: () throws -> Value) throws -> Value {
            do { return try body() } catch {
                whole.close()
                upload.fail(error)
                throw error
            }
        }
    }

    static let misplaced = HTTPError(
        "invalidArgument", "The offset lies beyond what has come, or the size has changed.")
    /// How long a file that was cut off waits for its rest.
    private static let patience = Duration.seconds(3600)

    private let size: Int64
    private let state: Lock<State>

    init(_ file: Landing.File?, size: Int64) { (self.size, state) = (size, Lock(State(file: file))) }

    var received: Int64 { state.withLock(\.received) }

    func part(from offset: Int64, count: Int64, of upload: Upload) throws -> any BodySink {
        guard (0...received).contains(offset), size - offset == count else { throw Self.misplaced }
        return Part(of: self, in: upload, from: offset)
    }

    /// Call it before its folder is removed, which FUSE would refuse while it is open.
    func close() { state.withLock { $0.file = nil } }

    /// Gives how many of the bytes were new.
    private func write(_ bytes: UnsafeRawBufferPointer, at offset: Int64) throws -> Int {
        try state.withLock { state in
            let new = Array(bytes.dropFirst(Int(state.received - offset)))
            try state.file?.write(new)
            state.received += Int64(new.count)
            return new.count
        }
    }

    /// Says whether this is the first time.
    private func finish() throws -> Bool {
        try state.withLock { state in
            try state.file.take()?.finish()
            return !exchange(&state.isFinished, with: true)
        }
    }
}
