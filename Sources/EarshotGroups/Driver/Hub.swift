import Earshot
import EarshotLocking

/// One session's group, which lasts until that is left. All that an app holds of it refers to this.
final class Hub: Sendable {
    private static let all = Lock<[ObjectIdentifier: Hub]>([:])
    /// How often leaving looks whether all has been sent.
    private static let flushInterval = Duration.milliseconds(5)

    let session: Session
    let driver: GroupDriver
    let publisher: Publisher
    let subscriptions: Subscriptions
    /// The maps that have been opened as the leader's. They stay so, however they are opened elsewhere in the app.
    let leadersMaps = Lock<Set<String>>([])
    private let complaints = Lock<Set<String>>([])

    static func of(_ session: Session, keepsMaps: Bool = true) -> Hub {
        all.withLock { all in
            let hub = all[ObjectIdentifier(session)] ?? Hub(session, keepsMaps: keepsMaps)
            all[ObjectIdentifier(session)] = hub
            return hub
        }
    }

    private init(_ session: Session, keepsMaps: Bool) {
        self.session = session
        (driver, publisher, subscriptions) = (
            GroupDriver(session, keepsMaps: keepsMaps), Publisher(session), Subscriptions(session)
        )
        let streams = GroupStreams(session, driver: driver, subscriptions: subscriptions)
        session.beforeLeaving { await self.flush() }
        Task.detached { [self] in
            async let _ = publisher.run()
            await streams.run()
            driver.end()
            subscriptions.end()
            Self.all.withLock { $0[ObjectIdentifier(session)] = nil }
        }
    }

    /// The last write and the last of the newest are the ones that matter most.
    private func flush() async {
        publisher.stopPacing()
        driver.followMembers()
        while !publisher.hasSentAll || !driver.hasSentAll {
            guard (try? await session.node.clock.sleep(for: Self.flushInterval)) != nil else { return }
        }
    }

    func live<Value>(_ subject: GroupState.Subject, _ read: @escaping @Sendable (GroupState) -> Value) -> Live<Value> {
        Live(signal: driver.signal(for: subject)) { self.driver.read(read) }
    }

    /// Once for each.
    func complainOfUndecodable(_ what: String) {
        guard complaints.withLock({ $0.insert(what).inserted }) else { return }
        session.node.log(
            .error, "A \(what) does not decode, and is left out. A member may run another version of this app.")
    }

    func waitUntilReady() async throws {
        // The leader may be one of those that are still joining.
        try await session.waitForGroup()
        // The caller may know of a member before the task that follows them does.
        driver.followMembers()
        for await isReady in live(.readiness, \.isReady) where isReady { return }
        try Task.checkCancellation()
        throw EarshotError.sessionEnded
    }
}

extension EarshotError {
    static var sessionEnded: EarshotError { EarshotError(.closed, "The group's session has ended.") }
}
