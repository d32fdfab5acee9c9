internal import CEarshotOpenSSL

/// What OpenSSL reads from and writes to in place of a socket: buffers that are lent for one call.
final class RecordPipe {
    var input = UnsafeRawBufferPointer(start: nil, count: 0)
    private var output: [UInt8] = []

    func connect<Result>(
        input lentInput: UnsafeRawBufferPointer = .init(start: nil, count: 0), output lentOutput: inout [UInt8],
        _ body: () -> Result
    ) -> Result {
        input = lentInput
        swap(&output, &lentOutput)
        // App code may share this thread, and an error that it left would be taken for ours.
        if ERR_peek_error() != 0 { ERR_clear_error() }
        defer {
            input = UnsafeRawBufferPointer(start: nil, count: 0)
            swap(&output, &lentOutput)
        }
        return body()
    }

    func makeBIO() -> OpaquePointer? {
        guard let method = Self.method, let bio = BIO_new(method) else { return nil }
        BIO_set_data(bio, Unmanaged.passUnretained(self).toOpaque())
        BIO_set_init(bio, 1)
        return bio
    }

    private static func owner(of bio: OpaquePointer?) -> RecordPipe {
        Unmanaged<RecordPipe>.fromOpaque(BIO_get_data(bio)).takeUnretainedValue()
    }

    /// Made once and only read afterwards.
    private nonisolated(unsafe) static let method: OpaquePointer? = {
        guard let method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "earshot") else { return nil }
        BIO_meth_set_write(method) { bio, bytes, count in
            RecordPipe.owner(of: bio).output += UnsafeRawBufferPointer(start: bytes, count: Int(count))
            return count
        }
        BIO_meth_set_read(method) { bio, buffer, capacity in
            let pipe = RecordPipe.owner(of: bio)
            earshot_bio_clear_retry(bio)
            guard !pipe.input.isEmpty else {
                earshot_bio_would_block(bio)
                return -1
            }
            let count = min(Int(capacity), pipe.input.count)
            UnsafeMutableRawBufferPointer(start: buffer, count: count).copyMemory(
                from: .init(rebasing: pipe.input[..<count]))
            pipe.input = UnsafeRawBufferPointer(rebasing: pipe.input[count...])
            return Int32(count)
        }
        BIO_meth_set_ctrl(method) { _, command, _, _ in command == BIO_CTRL_FLUSH ? 1 : 0 }
        return method
    }()
}
