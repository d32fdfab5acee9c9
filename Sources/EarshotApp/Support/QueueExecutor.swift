import Dispatch

/// Runs an actor where it may block, as on a disk or a terminal. Swift's own pool has only a thread for each core.
final class QueueExecutor: SerialExecutor {
    private let queue = DispatchQueue(label: "earshot.app")

    func enqueue(_ job: consuming ExecutorJob) {
        let job = UnownedJob(job)
        queue.async { job.runSynchronously(on: self.asUnownedSerialExecutor()) }
    }
}
