internal import CEarshotLibC
import EarshotLibC
import EarshotPlatform

/// A timer on the clock that runs through system sleep. libuv's timers stand still then.
package final class Alarm: NetworkAlarm {
    private let timer: WatchedDescriptor

    package init(on loop: EventLoop, ring: @escaping () -> Void) throws(PlatformError) {
        timer = try WatchedDescriptor(makeTimer(CLOCK_BOOTTIME), toDo: "make a timer", on: loop)
        nonisolated(unsafe) let ringIfOpen = { [weak timer] in if timer?.isClosed == false { ring() } }
        timer.onReady = { [descriptor = timer.descriptor] _, _ in
            // After the sockets that are ready too: on a busy machine, they often have what the timer would give up on.
            if readTimer(descriptor) > 0 { loop.submit { ringIfOpen() } }
        }
        timer.watch()
    }

    package func set(to time: Duration?) {
        var setting = itimerspec()
        if let (seconds, attoseconds) = time?.components {
            // All zeros would disarm it.
            setting.it_value = timespec(tv_sec: Int(seconds), tv_nsec: max(1, Int(attoseconds / 1_000_000_000)))
        }
        timerfd_settime(timer.descriptor, Int32(TFD_TIMER_ABSTIME), &setting, nil)
    }

    package func close() { timer.close() }
}

/// Notices the end of system sleep with no polling: the kernel then cancels timers that ask to hear of clock changes.
final class WakeDetector {
    private let timer: WatchedDescriptor
    private var sleep = SleepMeter()

    init(on loop: EventLoop, wokeUp: @escaping () -> Void) throws(PlatformError) {
        timer = try WatchedDescriptor(makeTimer(CLOCK_REALTIME), toDo: "make a timer", on: loop)
        timer.onReady = { [unowned self] _, _ in
            _ = readTimer(timer.descriptor)
            arm()
            // Setting the date cancels the timer too, and is no sleep.
            if sleep.hasGrown() { wokeUp() }
        }
        arm()
        timer.watch()
    }

    func close() { timer.close() }

    private func arm() {
        var never = itimerspec(it_interval: timespec(), it_value: timespec(tv_sec: .max, tv_nsec: 0))
        timerfd_settime(timer.descriptor, Int32(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET), &never, nil)
    }
}

private func makeTimer(_ clock: clockid_t) -> Int32 { timerfd_create(clock, Int32(TFD_NONBLOCK | TFD_CLOEXEC)) }

private func readTimer(_ descriptor: Int32) -> Int {
    var expirations: UInt64 = 0
    return read(descriptor, &expirations, MemoryLayout<UInt64>.size)
}
