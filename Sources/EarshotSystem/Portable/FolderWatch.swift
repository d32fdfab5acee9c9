internal import CEarshotUV
import EarshotLibC
import EarshotPlatform

/// Yields after a file in the folder has been replaced, written or deleted.
func watchFolder(at path: String) throws(PlatformError) -> AsyncStream<Void> {
    let (stream, continuation) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
    let watch = try FolderWatch(path: path, changes: continuation)
    continuation.onTermination = { _ in watch.stop() }
    return stream
}

/// libuv's watch of one folder, on a loop and a thread of its own.
///
/// Unchecked because the handles are touched only on that thread, apart from the one that wakes it.
private final class FolderWatch: @unchecked Sendable {
    private let loop = UnsafeMutablePointer<uv_loop_t>.allocate(capacity: 1)
    private let events = UnsafeMutablePointer<uv_fs_event_t>.allocate(capacity: 1)
    private let stopper = UnsafeMutablePointer<uv_async_t>.allocate(capacity: 1)
    private let changes: AsyncStream<Void>.Continuation

    init(path: String, changes: AsyncStream<Void>.Continuation) throws(PlatformError) {
        self.changes = changes
        var status = keepingStandardDescriptors { uv_loop_init(loop) }
        guard status == 0 else { throw PlatformError("watch \(path)", code: -status) }
        uv_fs_event_init(loop, events)
        events.pointee.data = Unmanaged.passUnretained(self).toOpaque()
        let changed: uv_fs_event_cb = { handle, _, _, _ in
            if let owner = handle?.pointee.data {
                Unmanaged<FolderWatch>.fromOpaque(owner).takeUnretainedValue().changes.yield()
            }
        }
        status = keepingStandardDescriptors { uv_fs_event_start(events, changed, path, 0) }
        if status == 0 { status = uv_async_init(loop, stopper) { uv_stop($0?.pointee.loop) } }
        let owner = Unmanaged.passRetained(self)
        let run: uv_thread_cb = { owner in
            guard let watch = owner.map({ Unmanaged<FolderWatch>.fromOpaque($0).takeRetainedValue() }) else { return }
            uv_run(watch.loop, UV_RUN_DEFAULT)
            watch.closeLoop()
        }
        if status == 0 { status = -earshot_start_thread(run, owner.toOpaque()) }
        guard status == 0 else {
            closeLoop()
            owner.release()
            throw PlatformError("watch \(path)", code: -status)
        }
    }

    deinit {
        loop.deallocate()
        events.deallocate()
        stopper.deallocate()
    }

    /// Call it once.
    func stop() { uv_async_send(stopper) }

    private func closeLoop() {
        uv_walk(loop, { handle, _ in uv_close(handle, nil) }, nil)
        uv_run(loop, UV_RUN_DEFAULT)
        uv_loop_close(loop)
    }
}
