internal import CEarshotOpenSSL
import Glibc

/// Keeps our threads out of OpenSSL once the process exits, since OpenSSL then frees its tables under them.
///
/// Telling OpenSSL not to would change that for the whole host process. So each of our calls passes this gate, and an
/// exit handler of ours, which runs before OpenSSL's, waits for those under way and shuts it.
enum OpenSSLGate {
    nonisolated(unsafe) private static let lock: UnsafeMutablePointer<pthread_rwlock_t> = {
        let lock = UnsafeMutablePointer<pthread_rwlock_t>.allocate(capacity: 1)
        pthread_rwlock_init(lock, nil)
        // Exit handlers run last first, and this registers OpenSSL's.
        OPENSSL_init_ssl(0, nil)
        atexit { pthread_rwlock_wrlock(OpenSSLGate.lock) }
        return lock
    }()

    /// Pair it with ``leave()``. Pairs may nest.
    static func enter() {
        // It fails only on the exiting thread itself, which a later handler may bring here.
        if pthread_rwlock_rdlock(lock) != 0 { isExiting = true }
    }

    static func leave() {
        if !isExiting { pthread_rwlock_unlock(lock) }
    }

    /// Set by the thread that holds the lock for writing, so no other can be reading it.
    nonisolated(unsafe) private static var isExiting = false
}

/// As `atexit`, for a handler that needs nodes to be working still.
package func beforeTLSEnds(atExit handler: @escaping @convention(c) () -> Void) {
    OpenSSLGate.enter()
    defer { OpenSSLGate.leave() }
    atexit(handler)
}
