internal import CEarshotOpenSSL
internal import CEarshotUV
import EarshotLibC
import Synchronization

/// Keeps our threads out of OpenSSL once the process exits, since OpenSSL then frees its tables under them.
///
/// Telling OpenSSL not to would change that for the whole host process. So each of our calls passes this gate, and an
/// exit handler of ours, which runs before OpenSSL's, waits for those under way and shuts it.
enum OpenSSLGate {
    private static let shut = -1
    /// The calls under way. No read-write lock, since only some systems let a reader in again while a writer waits.
    private static let calls = Atomic(0)
    private static let exitingThread = Atomic<UInt>(0)
    private static let isSetUp = Atomic(false)

    private static let setUp: Void = {
        // Exit handlers run last first, and this registers OpenSSL's.
        OPENSSL_init_ssl(0, nil)
        atexit { OpenSSLGate.close() }
        isSetUp.store(true, ordering: .releasing)
    }()

    /// Pair it with ``leave()``. Pairs may nest.
    static func enter() {
        _ = setUp
        var count = calls.load(ordering: .relaxed)
        while count != shut {
            let result = calls.weakCompareExchange(expected: count, desired: count + 1, ordering: .acquiring)
            if result.exchanged { return }
            count = result.original
        }
        // A later exit handler may bring the exiting thread itself here.
        while exitingThread.load(ordering: .sequentiallyConsistent) != earshot_this_thread() { pause() }
    }

    /// Frees what OpenSSL keeps for this thread. Left to the thread's end, that would be outside the gate.
    static func endThread() {
        // The process may be exiting, and setting OpenSSL up is the one thing that the gate cannot guard.
        guard isSetUp.load(ordering: .acquiring) else { return }
        enter()
        defer { leave() }
        OPENSSL_thread_stop()
    }

    static func leave() {
        if calls.load(ordering: .relaxed) != shut { calls.subtract(1, ordering: .releasing) }
    }

    private static func close() {
        exitingThread.store(earshot_this_thread(), ordering: .sequentiallyConsistent)
        while !calls.compareExchange(expected: 0, desired: shut, ordering: .acquiring).exchanged { usleep(20) }
    }
}

/// As `atexit`, for a handler that needs nodes to be working still.
package func beforeTLSEnds(atExit handler: @escaping @convention(c) () -> Void) {
    OpenSSLGate.enter()
    defer { OpenSSLGate.leave() }
    atexit(handler)
}
