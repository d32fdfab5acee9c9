import EarshotLocking
import Testing

@Suite struct LockTests {
    private final class Resident {
        let onEnd: () -> Void

        init(onEnd: @escaping () -> Void) { self.onEnd = onEnd }
        deinit { onEnd() }
    }

    /// It takes an optimized build, as that of `scripts/sanitize`, to get this wrong.
    @Test func aValueThatIsTakenOutAndNotUsedEndsOutsideTheLock() {
        let lock = Lock<Resident?>(nil)
        var wasFree: Bool?
        lock.withLock { $0 = Resident { wasFree = lock.ifFree {} } }
        _ = lock.withLock { $0.take() }
        #expect(wasFree == true)
    }
}
