import Glibc

/// Guards a value, for the paths that every message takes.
///
/// The standard library's `Mutex` hands itself to a sleeping waiter, so two busy threads pay a context switch for each
/// turn. It also looks like a race to the thread sanitizer.
@usableFromInline
package final class Lock<Value>: @unchecked Sendable {
    @usableFromInline let mutex = UnsafeMutablePointer<pthread_mutex_t>.allocate(capacity: 1)
    @usableFromInline let value = UnsafeMutablePointer<Value>.allocate(capacity: 1)

    package init(_ initial: sending Value) {
        mutex.initialize(to: pthread_mutex_t())
        value.initialize(to: initial)
    }

    deinit {
        mutex.deallocate()
        value.deinitialize(count: 1).deallocate()
    }

    @inlinable @inline(__always)
    package func withLock<Result>(_ body: (inout Value) throws -> Result) rethrows -> Result {
        pthread_mutex_lock(mutex)
        defer { pthread_mutex_unlock(mutex) }
        return try body(&value.pointee)
    }

    /// Says whether the lock was free, and `body` has run.
    func ifFree(_ body: () -> Void) -> Bool {
        guard pthread_mutex_trylock(mutex) == 0 else { return false }
        defer { pthread_mutex_unlock(mutex) }
        body()
        return true
    }
}
