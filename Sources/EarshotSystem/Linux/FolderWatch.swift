internal import CEarshotLibC
import Dispatch
import EarshotLibC
import EarshotPlatform

/// Yields after a file in the folder has been replaced, written or deleted.
func watchFolder(at path: String) throws(PlatformError) -> AsyncStream<Void> {
    let notices = inotify_init1(Int32(IN_NONBLOCK | IN_CLOEXEC))
    guard notices >= 0,
        inotify_add_watch(notices, path, UInt32(IN_MOVED_TO | IN_MOVED_FROM | IN_DELETE | IN_CLOSE_WRITE)) >= 0
    else {
        defer { if notices >= 0 { close(notices) } }
        throw PlatformError("watch \(path)", code: errno)
    }
    let (stream, continuation) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
    // Dispatch sources may be cancelled from any thread.
    nonisolated(unsafe) let source = DispatchSource.makeReadSource(fileDescriptor: notices, queue: .global())
    source.setEventHandler {
        var discarded = [UInt8](repeating: 0, count: 4096)
        while EarshotLibC.read(notices, &discarded, discarded.count) > 0 {}
        continuation.yield()
    }
    source.setCancelHandler { close(notices) }
    continuation.onTermination = { _ in source.cancel() }
    source.activate()
    return stream
}
