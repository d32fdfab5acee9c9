import EarshotProtocol

/// Where a node is between its start and its end.
final class Lifetime {
    enum Phase {
        /// `suspended` or `stopped` follows.
        case running
        /// It has no sockets, and keeps its links. `running` or `stopped` follows.
        case suspended
        /// Nothing follows, and every wait throws `closed`.
        case stopped
    }

    private(set) var phase = Phase.running
    /// Nil until the network is open, and once it has stopped.
    private(set) var driver: Driver?
    /// Whether `withNode` is there to throw what released sessions have lost.
    var isScoped = false
    var isShuttingDown = false

    private let core: NodeCore
    private let waiters: Waiters
    private let loopWork: LoopWork

    init(core: NodeCore, waiters: Waiters, loopWork: LoopWork) {
        self.core = core
        self.waiters = waiters
        self.loopWork = loopWork
    }

    func start(_ driver: Driver) { self.driver = driver }

    func setSuspended(_ isOn: Bool) {
        if isOn { core.suspend() } else { core.resume() }
        phase = isOn ? .suspended : .running
        loopWork.add(.updateDiscovery)
        waiters.raise(.node)
    }

    func stop() {
        (phase, driver) = (.stopped, nil)
        waiters.wakeAll()
    }
}
