internal import CEarshotUV
import Dispatch
import EarshotLibC
import EarshotLocking
import EarshotPlatform
import EarshotSystem
import Synchronization

/// A libuv loop on a thread of its own. It is also a task executor, so a task can run there and skip the thread hops.
///
/// Unchecked because libuv's handles are touched only on that thread, apart from `wakeUp`, which the lock guards.
package final class EventLoop: Scheduler, TaskExecutor, @unchecked Sendable {
    private enum Work {
        case closure(@Sendable () -> Void)
        case job(UnownedJob)
    }

    private struct Inbox {
        var work: [Work] = []
        var isClosed = false
    }

    /// The loop's own, and the pipe that libuv makes once for the process.
    private static let descriptorsToStart = 7

    let handle = UnsafeMutablePointer<uv_loop_t>.allocate(capacity: 1)
    private let wakeUp = UnsafeMutablePointer<uv_async_t>.allocate(capacity: 1)
    private let beforePolling = UnsafeMutablePointer<uv_prepare_t>.allocate(capacity: 1)
    private let inbox = Lock(Inbox())
    /// Held while the sockets' and the driver's state is in use, by the loop or by a thread in its place.
    let turn = Lock(())
    /// Changes places with the inbox's array, so that neither is allocated again.
    private var batch: [Work] = []
    private let loopThread = Atomic<UInt>(0)

    package init() throws(PlatformError) {
        try requireDescriptors(Self.descriptorsToStart, toDo: "start the event loop")
        let status = keepingStandardDescriptors {
            var status = uv_loop_init(handle)
            guard status == 0 else { return status }
            status = uv_async_init(handle, wakeUp, nil)
            if status != 0 { uv_loop_close(handle) }
            return status
        }
        guard status == 0 else { throw PlatformError("start the event loop", code: -status) }
        uv_prepare_init(handle, beforePolling)
        beforePolling.pointee.data = Unmanaged.passUnretained(self).toOpaque()
        uv_prepare_start(beforePolling) { prepare in
            guard let loop = prepare?.pointee.data else { return }
            Unmanaged<EventLoop>.fromOpaque(loop).takeUnretainedValue().runSubmittedWork()
        }
        try startThread()
    }

    deinit {
        handle.deallocate()
        wakeUp.deallocate()
        beforePolling.deallocate()
    }

    package var now: Duration {
        var time = timespec()
        clock_gettime(clockWithSleep, &time)
        return Duration(secondsComponent: Int64(time.tv_sec), attosecondsComponent: Int64(time.tv_nsec) * 1_000_000_000)
    }

    package var executor: any TaskExecutor { self }
    package var appExecutor: (any TaskExecutor)? { nil }

    package func submit(_ work: @escaping @Sendable () -> Void) { add(.closure(work)) }
    package func enqueue(_ job: consuming ExecutorJob) { add(.job(UnownedJob(job))) }

    package func runInPlaceOfLoop(_ writes: () -> Void) -> Bool { turn.ifFree(writes) }

    var isCurrent: Bool { loopThread.load(ordering: .relaxed) == earshot_this_thread() }

    package func runBlocking<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value {
        try await offload(work)
    }

    /// The thread ends once every other handle is closed. Later work runs on the global pool, so no task is stranded.
    package func stop() {
        let leftOver = inbox.withLock { inbox in
            inbox.isClosed = true
            return exchange(&inbox.work, with: [])
        }
        uv_close(UnsafeMutableRawPointer(wakeUp).assumingMemoryBound(to: uv_handle_t.self), nil)
        uv_close(UnsafeMutableRawPointer(beforePolling).assumingMemoryBound(to: uv_handle_t.self), nil)
        leftOver.forEach(add)
    }

    private func add(_ work: Work) {
        let isOnLoop = isCurrent
        let isQueued = inbox.withLock { inbox in
            guard !inbox.isClosed else { return false }
            // The loop looks at its inbox before it sleeps, so its own thread need not wake it.
            if inbox.work.isEmpty, !isOnLoop { uv_async_send(wakeUp) }
            inbox.work.append(work)
            return true
        }
        if !isQueued { DispatchQueue.global().async { self.run(work) } }
    }

    private func runSubmittedWork() {
        // A few rounds let a task and the engine answer each other. More could starve the sockets.
        for _ in 0..<16 {
            inbox.withLock { swap(&$0.work, &batch) }
            guard !batch.isEmpty else { return }
            for work in batch { run(work) }
            batch.removeAll(keepingCapacity: true)
        }
        inbox.withLock { inbox in
            if !inbox.work.isEmpty { uv_async_send(wakeUp) }
        }
    }

    private func run(_ work: Work) {
        switch work {
        case .closure(let closure): turn.withLock { _ in closure() }
        case .job(let job): job.runSynchronously(on: asUnownedTaskExecutor())
        }
    }

    private func startThread() throws(PlatformError) {
        let owner = Unmanaged.passRetained(self)
        let status = earshot_start_thread(
            { owner in
                if let owner { Unmanaged<EventLoop>.fromOpaque(owner).takeRetainedValue().runUntilStopped() }
                OpenSSLGate.endThread()
            }, owner.toOpaque())
        guard status == 0 else {
            stop()
            runUntilStopped()
            owner.release()
            throw PlatformError("start a thread", code: status)
        }
    }

    private func runUntilStopped() {
        loopThread.store(earshot_this_thread(), ordering: .relaxed)
        uv_run(handle, UV_RUN_DEFAULT)
        uv_loop_close(handle)
    }
}
