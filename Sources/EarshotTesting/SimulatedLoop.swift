import Dispatch
import EarshotLocking
import EarshotPlatform

/// The one thread of a simulation. It runs what is ready, and then jumps to the next timer.
final class SimulatedLoop: Scheduler, TaskExecutor {
    typealias Work = @Sendable () -> Void

    private struct Timer {
        let time: Duration
        let work: Work
    }

    private struct State {
        var now = Duration.zero
        var ready: ArraySlice<Work> = []
        /// The soonest is last, and of equal ones the first made.
        var timers: [Timer] = []
        /// It starts as true, so that nothing runs before `start`.
        var isRunning = true
        var limit = Duration.zero
        /// Nil once the limit has been reached.
        var onLimit: Work?
        var onEnd: (@Sendable (_ inTime: Bool) -> Void)?
    }

    /// Time runs on after the limit, since some cleaning up waits for a timer and cannot be cancelled.
    private static let overtime = Duration.seconds(600)

    private let state = Lock(State())
    private let queue = DispatchQueue(label: "earshot.simulation")

    let mainActor = Lock<SimulatedMainActor?>(nil)

    /// False once its body has ended. Whoever waits for that must not be drawn into it.
    var isUnderWay: Bool { state.withLock { $0.onEnd != nil } }
    var now: Duration { state.withLock(\.now) }
    var executor: any TaskExecutor { self }
    var appExecutor: (any TaskExecutor)? { self }

    func start(until limit: Duration, onLimit: @escaping Work, onEnd: @escaping @Sendable (_ inTime: Bool) -> Void) {
        state.withLock { ($0.limit, $0.onLimit, $0.onEnd) = (limit, onLimit, onEnd) }
        queue.async { self.drain() }
    }

    /// Work that is ready still runs, so that nodes can shut down.
    func stopTime() {
        let (onEnd, onLimit, _) = state.withLock {
            ($0.onEnd.take(), $0.onLimit.take(), exchange(&$0.timers, with: []))
        }
        onEnd?(onLimit != nil)
    }

    func enqueue(_ job: consuming ExecutorJob) {
        let job = UnownedJob(job)
        submit { job.runSynchronously(on: self.asUnownedTaskExecutor()) }
    }

    func runInPlaceOfLoop(_ writes: () -> Void) -> Bool { false }

    func submit(_ work: @escaping Work) { change { $0.ready.append(work) } }

    /// In place, so that it takes no virtual time.
    func runBlocking<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) throws -> Value { try work() }

    func schedule(at time: Duration, _ work: @escaping Work) {
        change { state in
            guard state.onEnd != nil else { return }
            var (low, high) = (0, state.timers.count)
            while low < high {
                let middle = (low + high) / 2
                if state.timers[middle].time > time { low = middle + 1 } else { high = middle }
            }
            state.timers.insert(Timer(time: time, work: work), at: low)
        }
    }

    private func change(_ body: (inout State) -> Void) {
        let wasIdle = state.withLock { state in
            body(&state)
            return !exchange(&state.isRunning, with: true)
        }
        if wasIdle { queue.async { self.drain() } }
    }

    private func drain() {
        TaskCapture.whileRunning(self) { while let work = state.withLock({ Self.next(in: &$0) }) { work() } }
    }

    private static func next(in state: inout State) -> Work? {
        if let work = state.ready.popFirst() {
            if state.ready.isEmpty { state.ready = [] }
            return work
        }
        guard let onEnd = state.onEnd else {
            state.isRunning = false
            return nil
        }
        guard let timer = state.timers.last, timer.time <= state.limit else {
            state.now = state.limit
            if let onLimit = state.onLimit.take() {
                state.limit += overtime
                return onLimit
            }
            state.onEnd = nil
            return { onEnd(false) }
        }
        state.timers.removeLast()
        state.now = max(state.now, timer.time)
        return timer.work
    }
}
