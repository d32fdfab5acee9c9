internal import Earshot
internal import EarshotLocking

/// Carries an app's value to another thread. Apple's API promises no more than that callbacks come there.
struct Unchecked<Value>: @unchecked Sendable {
    let value: Value

    init(_ value: Value) { self.value = value }
}

/// Unchecked for the same reason. A weak reference may be read from any thread.
struct Weak<Object: AnyObject>: @unchecked Sendable {
    weak var value: Object?

    init(_ value: Object? = nil) { self.value = value }
}

/// Something that is started and stopped, where doing either twice does nothing.
///
/// Unchecked because what undoes it runs once, and is then let go.
struct Activity: @unchecked Sendable {
    private let stopping = Lock<(() -> Void)?>(nil)

    /// - Parameter begin: Gives what undoes it.
    func start(_ begin: () throws -> () -> Void) rethrows {
        try stopping.withLock { if $0 == nil { $0 = try begin() } }
    }

    var isRunning: Bool { stopping.withLock { $0 != nil } }

    func stop() { stopping.withLock { $0.take() }?() }
}

/// Lets tasks run on a serial queue, and so call a delegate directly.
final class QueueExecutor: TaskExecutor {
    private let queue: DispatchQueue

    init(_ queue: DispatchQueue) { self.queue = queue }

    func enqueue(_ job: consuming ExecutorJob) {
        let job = UnownedJob(job)
        queue.async { job.runSynchronously(on: self.asUnownedTaskExecutor()) }
    }
}

/// Gives the result of whichever ends first, and cancels the others.
func firstToEnd<Value: Sendable>(_ racers: (@Sendable () async -> Value?)...) async -> Value? {
    await withTaskGroup { group in
        for racer in racers { group.addTask { await racer() } }
        defer { group.cancelAll() }
        return await group.next() ?? nil
    }
}

private let mainQueueMark: Unchecked<DispatchSpecificKey<Bool>> = {
    let key = DispatchSpecificKey<Bool>()
    DispatchQueue.main.setSpecific(key: key, value: true)
    return Unchecked(key)
}()

/// `Thread.isMainThread` is false there under `dispatchMain()` or an async `main`.
var isOnMainQueue: Bool { DispatchQueue.getSpecific(key: mainQueueMark.value) ?? false }

/// Linux fixes which optional methods a delegate has in the class that conforms. Those that a subclass adds are missed.
func inheritsConformance(_ delegate: AnyObject, _ conforms: (AnyClass) -> Bool) -> Bool {
    _getSuperclass(type(of: delegate)).map(conforms) ?? false
}

func requireValid(serviceType: String) {
    do { _ = try Node.validated(service: serviceType) } catch { fatalError("Invalid serviceType: \(error)") }
}

private let warningsGiven = Lock<Set<String>>([])

func warnOnce(_ message: String) {
    guard warningsGiven.withLock({ $0.insert(message).inserted }) else { return }
    try? FileHandle.standardError.write(contentsOf: Data("MultipeerConnectivity: \(message)\n".utf8))
}

extension Peer {
    var certificate: Data { Data(id.bytes) }
}
