internal import Earshot
internal import EarshotLocking

/// The sessions of this process that are connected or leaving, so that it does not end with their data unsent.
enum Departures {
    private static let underWay = DispatchGroup()
    private static let drivers = Lock<[Weak<SessionDriver>]>([])

    static func register(_ driver: SessionDriver) {
        drivers.withLock { $0 = $0.filter { $0.value != nil } + [Weak(driver)] }
    }

    static func begin() { underWay.enter() }
    static func end() { underWay.leave() }

    /// Before the process is stopped, gives goodbyes that are on their way a moment.
    static func waitBriefly() { _ = underWay.wait(timeout: .now() + 2) }

    /// At exit. Delegates are not called any more, since the app has said that it is done.
    static func leaveAll() {
        for driver in drivers.withLock(\.self).compactMap(\.value) {
            driver.state.withLock { $0.owner = Weak() }
            driver.disconnect()
        }
        while underWay.wait(timeout: .now() + 1) == .timedOut, tasksCanRun() {}
    }

    /// They cannot if `exit` was called on the only thread that Swift has for them.
    private static func tasksCanRun() -> Bool {
        let done = DispatchSemaphore(value: 0)
        Task.detached { done.signal() }
        return done.wait(timeout: .now() + 2) == .success
    }
}
