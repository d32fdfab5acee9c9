import EarshotLibC

/// Guards a value.
///
/// The standard library's `Mutex` hands itself to a sleeping waiter, so two busy threads pay a context switch for each
/// turn. It also looks like a race to the thread sanitizer.
public final class Lock<Value> {
    @usableFromInline let mutex = UnsafeMutablePointer<pthread_mutex_t>.allocate(capacity: 1)
    @usableFromInline let value = UnsafeMutablePointer<Value>.allocate(capacity: 1)

    public init(_ initial: Value) {
        var kind = pthread_mutexattr_t()
        pthread_mutexattr_init(&kind)
        pthread_mutexattr_settype(&kind, briefMutexKind)
        pthread_mutex_init(mutex, &kind)
        value.initialize(to: initial)
    }

    deinit {
        pthread_mutex_destroy(mutex)
        mutex.deallocate()
        value.deinitialize(count: 1).deallocate()
    }

    /// What `body` gives is released only after the lock, so take a value out that way if its `deinit` may need the lock.
    @discardableResult @inlinable @inline(__always)
    public func withLock<Result, Failure>(_ body: (inout Value) throws(Failure) -> Result) throws(Failure) -> Result {
        let result: Result
        do {
            pthread_mutex_lock(mutex)
            defer { pthread_mutex_unlock(mutex) }
            result = try body(&value.pointee)
        }
        // The optimizer would else release a result that nobody uses where it was made.
        extendLifetime(result)
        return result
    }

    /// Says whether the lock was free, and `body` has run.
    public func ifFree(_ body: () -> Void) -> Bool {
        guard pthread_mutex_trylock(mutex) == 0 else { return false }
        defer { pthread_mutex_unlock(mutex) }
        body()
        return true
    }
}

/// Nothing stops a body from keeping a reference to what it was given, so only a `Sendable` value is safe by itself.
extension Lock: @unchecked Sendable where Value: Sendable {}
