import Earshot
import EarshotLocking

/// Runs `body` with a network in memory, in virtual time. Every node that starts inside it is on that network.
///
/// All tasks share one thread, and time jumps to the next timer whenever they all wait, so minutes take milliseconds
/// and a seed repeats a run exactly. That holds for every task that starts inside it, on any actor and on the main
/// actor too. Time runs on while a task waits for real time or real IO, so sleep on ``Simulation/clock`` or a node's
/// `clock`. Cancelling reaches `body`, and the tasks of ``Simulation/task(_:)``.
///
/// - Parameters:
///   - seed: Decides identities, jitter and which packets are lost.
///   - timeLimit: Virtual time after which they are cancelled and `timedOut` is thrown, which ends a deadlocked test.
///   - body: The test.
public func withSimulation<Result: Sendable>(
    seed: UInt64 = 0, timeLimit: Duration = .seconds(3600),
    _ body: @escaping @Sendable (Simulation) async throws -> Result
) async throws -> Result {
    let simulation = Simulation(seed: seed)
    let loop = simulation.world.loop
    let task = simulation.task {
        defer { loop.stopTime() }
        return try await body(simulation)
    }
    return try await withTaskCancellationHandler {
        let endedInTime = await withCheckedContinuation { continuation in
            loop.start(
                until: timeLimit, onLimit: { simulation.cancelTasks(includingLater: false) },
                onEnd: { continuation.resume(returning: $0) })
        }
        guard endedInTime else {
            throw EarshotError(
                .timedOut, "The simulation with seed \(seed) was still running after \(timeLimit) of virtual time.")
        }
        return try await task.value
    } onCancel: {
        simulation.cancelTasks(includingLater: true)
    }
}

/// A network of hosts, with its faults and its clock.
public final class Simulation: Sendable {
    let world: World
    /// The newest is last, so that cancelling repeats with the seed.
    private let tasks = Lock(
        (isCancelled: false, lastSerial: 0, running: [(serial: Int, cancel: @Sendable () -> Void)]()))

    fileprivate init(seed: UInt64) { world = World(seed: seed) }

    /// Virtual time. Sleep on this, not with `Task.sleep`.
    public var clock: SimulatedClock { SimulatedClock(loop: world.loop) }

    /// The time that a packet takes, one way: from 1 µs to a day, and at first 1 ms. Up to a tenth is added at random.
    public var latency: Duration {
        get { world.settings.withLock(\.network.latency) }
        set { world.changeFaults { $0.latency = min(max(newValue, .microseconds(1)), .seconds(86_400)) } }
    }

    /// The share of packets that is lost, from 0 to 1. Connections send them again, after a delay, as TCP does.
    public var packetLoss: Double {
        get { world.settings.withLock(\.network.loss) }
        set { world.changeFaults { $0.loss = newValue } }
    }

    /// Replaces ``latency`` and ``packetLoss`` for what goes from one host to another. Nil brings them back.
    public func setConditions(
        _ conditions: NetworkConditions?, from source: SimulatedHost, to destination: SimulatedHost
    ) {
        world.changeFaults { $0.conditions[[source.number, destination.number]] = conditions }
    }

    /// As ``setConditions(_:from:to:)``, in both directions. Each has the whole bandwidth.
    public func setConditions(_ conditions: NetworkConditions?, between one: SimulatedHost, and other: SimulatedHost) {
        setConditions(conditions, from: one, to: other)
        setConditions(conditions, from: other, to: one)
    }

    /// A network that drops multicast, as many guest networks do.
    public var dropsMulticast: Bool {
        get { world.settings.withLock(\.network.dropsMulticast) }
        set { world.changeFaults { $0.dropsMulticast = newValue } }
    }

    /// Silently drops all packets between the two groups, until ``endPartitions()``.
    public func partition(_ first: [SimulatedHost], from second: [SimulatedHost]) {
        world.changeFaults { faults in
            for one in first { for other in second { faults.barriers.insert([one.number, other.number]) } }
        }
    }

    /// Ends every partition. Other faults stay.
    public func endPartitions() { world.changeFaults { $0.barriers = [] } }

    /// Adds a machine. Nodes that start outside ``SimulatedHost/run(_:)`` each get one of their own.
    public func makeHost() -> SimulatedHost { world.makeHost() }

    /// The machine that a node of this simulation runs on.
    /// - Precondition: The node was started in this simulation.
    public func host(of node: Node) -> SimulatedHost {
        guard let host = world.host(withKey: node.peer.id) else {
            preconditionFailure("the node is not in this simulation")
        }
        return host
    }

    /// An unstructured task that is cancelled with the simulation, as one made with `Task { }` is not.
    @discardableResult
    public func task<Result: Sendable>(_ work: @escaping @Sendable () async throws -> Result) -> Task<Result, any Error>
    {
        let surroundings = Surroundings { [world] service, options in world.makeHost().surroundings(service, options) }
        // Not detached, so that a testing library's task-local values tell it which test has failed.
        let task = tasks.withLock { state in
            state.lastSerial += 1
            let task = Task(executorPreference: world.loop) { [self, serial = state.lastSerial] in
                defer { tasks.withLock { $0.running.removeAll { $0.serial == serial } } }
                return try await Surroundings.$current.withValue(surroundings) { try await work() }
            }
            state.running.append((state.lastSerial, { task.cancel() }))
            return task
        }
        if tasks.withLock(\.isCancelled) { task.cancel() }
        return task
    }

    /// Later tasks too, or only those that run now, which leaves room for cleaning up.
    fileprivate func cancelTasks(includingLater: Bool) {
        if includingLater { tasks.withLock { $0.isCancelled = true } }
        for task in tasks.withLock(\.running) { task.cancel() }
    }
}
