import Earshot
import EarshotHTTP
import EarshotLocking

/// One file that is coming in, which is checked against its size and its checksum.
final class IncomingFile: Sendable {
    /// Unchecked because all of it stays behind the lock.
    private struct State: @unchecked Sendable {
        /// Nil once it has ended.
        var file: Landing.File?
        let checksum: SHA256?
        var unwritten: [UInt8] = []
        var size: Int64 = 0
    }

    /// TLS hands over 16 KiB at a time, and each write costs several system calls.
    private static let block = 256 << 10

    let offered: CheckedOffer.File
    private let state: Lock<State>

    init(_ offered: CheckedOffer.File, in landing: Landing) throws {
        self.offered = offered
        let file = try landing.addFile(offered.path, size: offered.size, modified: offered.modified)
        state = Lock(State(file: file, checksum: offered.sha256.map { _ in SHA256() }))
    }

    static func wrongSize(_ offered: CheckedOffer.File) -> HTTPError {
        HTTPError(
            "invalidArgument",
            "\(offered.path.joined(separator: "/").escapedForDisplay) has another size than was offered.")
    }

    /// Gives their number.
    func take(_ bytes: UnsafeRawBufferPointer) throws -> Int {
        try state.withLock { state in
            guard state.file != nil else { throw CancellationError() }
            guard bytes.count <= offered.size - state.size else { throw Self.wrongSize(offered) }
            state.size += Int64(bytes.count)
            state.unwritten.append(contentsOf: bytes)
            if state.unwritten.count >= Self.block { try Self.write(&state) }
            return bytes.count
        }
    }

    /// False if it does not match its checksum. It is then gone.
    func finish() throws -> Bool {
        try state.withLock { state in
            guard state.size == offered.size else { throw Self.wrongSize(offered) }
            try Self.write(&state)
            let isIntact = state.checksum?.finish() == offered.sha256
            if isIntact { try state.file?.finish() } else { try state.file?.abandon() }
            state.file = nil
            return isIntact
        }
    }

    func abandon() throws { try state.withLock { try $0.file.take()?.abandon() } }

    private static func write(_ state: inout State) throws {
        state.checksum?.add(state.unwritten)
        try state.file?.write(state.unwritten)
        state.unwritten.removeAll(keepingCapacity: true)
    }
}
