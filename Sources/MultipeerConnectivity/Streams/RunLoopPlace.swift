internal import EarshotLocking

/// Where a stream is scheduled. It keeps that run loop running, and calls the stream back on it.
///
/// Unchecked because timers may be added and invalidated from any thread.
final class RunLoopPlace: @unchecked Sendable {
    let loop: RunLoop
    let mode: RunLoop.Mode
    /// Under `dispatchMain()` or an async `main`, the main queue is served and no run loop is.
    private let usesMainQueue: Bool
    /// A run loop with nothing in it returns at once.
    private let keepAlive = Timer(fire: .distantFuture, interval: 0, repeats: false) { _ in }
    private let pending = Lock<(timer: Timer?, block: Bool)>((nil, false))

    init(loop: RunLoop, mode: RunLoop.Mode) {
        self.loop = loop
        self.mode = mode
        usesMainQueue =
            [.default, .common].contains(mode) && (loop === RunLoop.main || (isOnMainQueue && loop === RunLoop.current))
        loop.add(keepAlive, forMode: mode)
    }

    /// Calls it at least once, unless a call is waiting already.
    func callSoon(_ body: @escaping @Sendable () -> Void) {
        pending.withLock { pending in
            if pending.timer == nil {
                // `RunLoop.perform` does not wake a loop that sleeps. A timer does.
                let timer = Timer(timeInterval: 0, repeats: false) { _ in
                    self.pending.withLock { $0.timer = nil }
                    body()
                }
                pending.timer = timer
                loop.add(timer, forMode: mode)
            }
            if usesMainQueue, !exchange(&pending.block, with: true) {
                DispatchQueue.main.async {
                    self.pending.withLock { $0.block = false }
                    body()
                }
            }
        }
    }

    /// On the loop's own thread, which also wakes it to see that it is empty.
    func leave() {
        pending.withLock { $0.timer.take() }?.invalidate()
        if loop === RunLoop.current {
            keepAlive.invalidate()
        } else if usesMainQueue {
            DispatchQueue.main.async { self.keepAlive.invalidate() }
        } else {
            loop.add(Timer(timeInterval: 0, repeats: false) { _ in self.keepAlive.invalidate() }, forMode: mode)
        }
    }
}
