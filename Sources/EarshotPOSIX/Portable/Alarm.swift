internal import CEarshotUV
import EarshotPlatform

/// A timer on the clock that runs through system sleep. libuv's may stand still then, so it never waits long at a time.
package final class Alarm: NetworkAlarm {
    private static let longestWait = Duration.seconds(2)

    private let loop: EventLoop
    private let timer = UnsafeMutablePointer<uv_timer_t>.allocate(capacity: 1)
    private var ring: (() -> Void)?
    private var time: Duration?

    package init(on loop: EventLoop, ring: @escaping () -> Void) throws(PlatformError) {
        (self.loop, self.ring) = (loop, ring)
        uv_timer_init(loop.handle, timer)
        timer.pointee.data = Unmanaged.passRetained(self).toOpaque()
    }

    deinit { timer.deallocate() }

    package func set(to time: Duration?) {
        self.time = time
        guard !loop.isCurrent else { return start() }
        // Only its own thread may touch libuv.
        nonisolated(unsafe) let alarm = self
        loop.submit { alarm.start() }
    }

    package func close() {
        guard ring.take() != nil else { return }
        uv_close(UnsafeMutableRawPointer(timer).assumingMemoryBound(to: uv_handle_t.self)) { handle in
            if let owner = handle?.pointee.data { Unmanaged<Alarm>.fromOpaque(owner).release() }
        }
    }

    private func start() {
        guard ring != nil else { return }
        guard let time else {
            _ = uv_timer_stop(timer)
            return
        }
        let milliseconds = (min(time - loop.now, Self.longestWait) / .milliseconds(1)).rounded(.up)
        let expired: uv_timer_cb = { timer in
            guard let owner = timer?.pointee.data else { return }
            nonisolated(unsafe) let alarm = Unmanaged<Alarm>.fromOpaque(owner).takeUnretainedValue()
            alarm.loop.submit { alarm.ringIfDue() }
        }
        uv_update_time(loop.handle)
        uv_timer_start(timer, expired, UInt64(max(0, milliseconds)), 0)
    }

    private func ringIfDue() {
        guard let due = time, due <= loop.now else { return start() }
        time = nil
        ring?()
    }
}

/// Notices the end of system sleep, by looking at the clocks each second.
final class WakeDetector {
    private var poll: Poll?

    init(on loop: EventLoop, wokeUp: @escaping () -> Void) throws(PlatformError) {
        var sleep = SleepMeter()
        poll = try Poll(on: loop) { if sleep.hasGrown() { wokeUp() } }
    }

    func close() { poll.take()?.close() }
}

/// Calls back each second, for what POSIX gives no notice of.
final class Poll {
    private var alarm: Alarm?

    init(on loop: EventLoop, look: @escaping () -> Void) throws(PlatformError) {
        alarm = try Alarm(on: loop) { [unowned self] in
            alarm?.set(to: loop.now + .seconds(1))
            look()
        }
        alarm?.set(to: loop.now + .seconds(1))
    }

    func close() { alarm.take()?.close() }
}
