internal import CEarshotUV
import EarshotLibC
import EarshotPlatform
import EarshotSystem

/// Owns a descriptor and calls back when it is ready. It lives until `close()`.
package final class WatchedDescriptor {
    package let descriptor: Int32
    private let loop: EventLoop
    private let poll = UnsafeMutablePointer<uv_poll_t>.allocate(capacity: 1)
    private var events: Int32 = 0
    private(set) var isClosed = false
    /// An error counts as both readable and writable: the next call on the descriptor names it.
    package var onReady: ((_ isReadable: Bool, _ isWritable: Bool) -> Void)?

    /// Takes the result of the call that made the descriptor, and throws that call's error.
    package init(_ descriptor: Int32, toDo purpose: String, on loop: EventLoop) throws(PlatformError) {
        self.descriptor = descriptor
        self.loop = loop
        guard descriptor >= 0 else { throw PlatformError(purpose, code: errno) }
        let status = uv_poll_init(loop.handle, poll, descriptor)
        guard status == 0 else {
            EarshotLibC.close(descriptor)
            throw PlatformError(purpose, code: -status)
        }
        poll.pointee.data = Unmanaged.passRetained(self).toOpaque()
    }

    deinit { poll.deallocate() }

    package func watch(reading: Bool = true, writing: Bool = false) {
        let wanted = Int32((reading ? UV_READABLE.rawValue : 0) | (writing ? UV_WRITABLE.rawValue : 0))
        guard wanted != events, !isClosed else { return }
        events = wanted
        guard !loop.isCurrent else { return startPolling() }
        // Only its own thread may touch libuv.
        nonisolated(unsafe) let watched = self
        loop.submit { watched.startPolling() }
    }

    private func startPolling() {
        guard !isClosed else { return }
        uv_poll_start(poll, events) { poll, status, ready in
            guard let owner = poll?.pointee.data else { return }
            let watched = Unmanaged<WatchedDescriptor>.fromOpaque(owner).takeUnretainedValue()
            watched.loop.turn.withLock { _ in watched.handle(status: status, ready: ready) }
        }
    }

    package func close() {
        guard !isClosed else { return }
        isClosed = true
        onReady = nil
        uv_close(UnsafeMutableRawPointer(poll).assumingMemoryBound(to: uv_handle_t.self)) { handle in
            if let owner = handle?.pointee.data { Unmanaged<WatchedDescriptor>.fromOpaque(owner).release() }
        }
        EarshotLibC.close(descriptor)
    }

    private func handle(status: Int32, ready: Int32) {
        guard status < 0 else {
            onReady?(ready & Int32(UV_READABLE.rawValue) != 0, ready & Int32(UV_WRITABLE.rawValue) != 0)
            return
        }
        // libuv stops watching after an error, but a datagram socket outlives its errors.
        let wanted = exchange(&events, with: 0)
        watch(reading: wanted & Int32(UV_READABLE.rawValue) != 0, writing: wanted & Int32(UV_WRITABLE.rawValue) != 0)
        onReady?(true, true)
    }
}
