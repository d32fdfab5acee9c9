import Dispatch
import EarshotLibC
import EarshotLocking

/// Keeps tasks inside the simulation that has started them, though they name no executor or the main actor.
///
/// It uses the two hooks that Swift's runtime has for this. They do nothing on a thread that runs no simulation.
enum TaskCapture {
    private typealias Enqueue = @convention(thin) (UnownedJob) -> Void
    private typealias EnqueueHook = @convention(thin) (UnownedJob, Enqueue) -> Void
    private typealias GetExecutor = @convention(thin) () -> UnownedSerialExecutor
    private typealias GetExecutorHook = @convention(thin) (GetExecutor) -> UnownedSerialExecutor

    /// Each thread's value is the loop that it is running.
    private static let key = {
        var key = pthread_key_t()
        pthread_key_create(&key, nil)
        return key
    }()

    private static let hooks: Void = {
        hook("swift_task_enqueueGlobal_hook", of: EnqueueHook.self)?.pointee = { job, original in
            guard let loop = TaskCapture.current else { return original(job) }
            loop.enqueue(ExecutorJob(job))
        }
        hook("swift_task_getMainExecutor_hook", of: GetExecutorHook.self)?.pointee = { original in
            TaskCapture.current.map(SimulatedMainActor.executor) ?? original()
        }
    }()

    private static var current: SimulatedLoop? {
        let loop = pthread_getspecific(key).map { Unmanaged<SimulatedLoop>.fromOpaque($0).takeUnretainedValue() }
        return loop?.isUnderWay == true ? loop : nil
    }

    static func whileRunning(_ loop: SimulatedLoop, _ work: () -> Void) {
        _ = hooks
        let earlier = pthread_getspecific(key)
        pthread_setspecific(key, Unmanaged.passUnretained(loop).toOpaque())
        defer { pthread_setspecific(key, earlier) }
        work()
    }

    private static func hook<Function>(_ name: String, of type: Function.Type) -> UnsafeMutablePointer<Function?>? {
        dlsym(everyLibrary, name)?.assumingMemoryBound(to: Function?.self)
    }
}

/// The main actor as a simulation's tasks see it. Each job takes its turn on the loop, and runs on the main queue, so it
/// still excludes all other code of the main actor.
final class SimulatedMainActor: SerialExecutor {
    private let loop: SimulatedLoop

    private init(loop: SimulatedLoop) { self.loop = loop }

    /// It and its loop keep each other for good, since a task that has been left behind refers to it with no count.
    static func executor(of loop: SimulatedLoop) -> UnownedSerialExecutor {
        loop.mainActor.withLock { actor in
            let own = actor ?? SimulatedMainActor(loop: loop)
            actor = own
            return own.asUnownedSerialExecutor()
        }
    }

    func enqueue(_ job: consuming ExecutorJob) {
        let job = UnownedJob(job)
        loop.submit { [self] in
            DispatchQueue.main.sync {
                TaskCapture.whileRunning(loop) { job.runSynchronously(on: asUnownedSerialExecutor()) }
            }
        }
    }

    func checkIsolated() { dispatchPrecondition(condition: .onQueue(.main)) }
}
