// Every member is overridden, since the inherited ones would act on an empty stream in memory.

final class SessionInputStream: InputStream {
    private let buffer: StreamBuffer
    private let onClose: () -> Void

    init(buffer: StreamBuffer, onClose: @escaping () -> Void) {
        self.buffer = buffer
        self.onClose = onClose
        super.init(data: Data())
        buffer.attach(self)
    }

    deinit { close() }

    override var streamStatus: Stream.Status { buffer.status }
    override var streamError: (any Error)? { buffer.error }
    override var hasBytesAvailable: Bool { buffer.isReady }

    override func open() { buffer.open() }

    override func close() {
        buffer.close()
        onClose()
    }

    override func read(_ bytes: UnsafeMutablePointer<UInt8>, maxLength: Int) -> Int {
        buffer.read(into: UnsafeMutableBufferPointer(start: bytes, count: max(0, maxLength)))
    }

    override func getBuffer(
        _ buffer: UnsafeMutablePointer<UnsafeMutablePointer<UInt8>?>, length: UnsafeMutablePointer<Int>
    ) -> Bool { false }
    override func property(forKey key: PropertyKey) -> AnyObject? { nil }
    override func setProperty(_ property: AnyObject?, forKey key: PropertyKey) -> Bool { false }

    override func schedule(in loop: RunLoop, forMode mode: RunLoop.Mode) { buffer.schedule(in: loop, mode: mode) }

    override func remove(from loop: RunLoop, forMode mode: RunLoop.Mode) { buffer.remove(from: loop, mode: mode) }
}

final class SessionOutputStream: OutputStream {
    private let buffer: StreamBuffer

    init(buffer: StreamBuffer) {
        self.buffer = buffer
        super.init(toMemory: ())
        buffer.attach(self)
    }

    /// Foundation demands it of a subclass. Such a stream leads nowhere, and says so.
    required convenience init(toMemory: ()) {
        self.init(buffer: StreamBuffer(appWrites: true))
        buffer.end(with: MCError(.notConnected))
    }

    deinit { close() }

    override var streamStatus: Stream.Status { buffer.status }
    override var streamError: (any Error)? { buffer.error }
    override var hasSpaceAvailable: Bool { buffer.isReady }

    override func open() { buffer.open() }

    /// What was written still goes out, and then the end.
    override func close() { buffer.close() }

    override func write(_ bytes: UnsafePointer<UInt8>, maxLength: Int) -> Int {
        buffer.write(UnsafeBufferPointer(start: bytes, count: max(0, maxLength)))
    }

    override func property(forKey key: PropertyKey) -> AnyObject? { nil }
    override func setProperty(_ property: AnyObject?, forKey key: PropertyKey) -> Bool { false }

    override func schedule(in loop: RunLoop, forMode mode: RunLoop.Mode) { buffer.schedule(in: loop, mode: mode) }

    override func remove(from loop: RunLoop, forMode mode: RunLoop.Mode) { buffer.remove(from: loop, mode: mode) }
}
