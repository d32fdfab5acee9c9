import EarshotProtocol

/// What the ``Driver`` has to do at its next turn on the loop, and whether that turn is asked for already.
final class LoopWork {
    /// Work other than the core's commands and writes.
    struct Jobs: OptionSet {
        let rawValue: Int

        static let updateDiscovery = Jobs(rawValue: 1)
        static let refreshDiscovery = Jobs(rawValue: 2)
        static let publishNearby = Jobs(rawValue: 4)
        static let askApp = Jobs(rawValue: 8)
        static let serveRequests = Jobs(rawValue: 16)
    }

    private var jobs: Jobs = []
    /// The core's deadline as the driver last saw it.
    private var alarm: Instant?
    private var isPumpScheduled = false

    func add(_ job: Jobs) { jobs.insert(job) }

    func add(for topic: Topic) {
        switch topic {
        case .decisions: add(.askApp)
        case .searches: add(.updateDiscovery)
        case .requests: add(.serveRequests)
        case .descriptions: add(.publishNearby)
        case .stall: add(.refreshDiscovery)
        default: break
        }
    }

    @inline(__always)
    func needsPump(_ core: NodeCore) -> Bool { !isPumpScheduled && (core.hasWorkForTransport || hasJobsOrAlarm(core)) }

    /// Says whether all that there is to do is write an answer.
    func schedulePump(_ core: NodeCore) -> Bool {
        isPumpScheduled = true
        return core.isAnswerWaiting && !core.hasCommands && !hasJobsOrAlarm(core)
    }

    /// Gives the jobs. The driver must also set its alarm to the core's deadline.
    func beginPump(_ core: NodeCore) -> Jobs {
        (isPumpScheduled, alarm) = (false, core.nextDeadline)
        return exchange(&jobs, with: [])
    }

    /// Another thread writes in place of the loop. Whatever else is due asks for a pump again.
    func beginWriting() { isPumpScheduled = false }

    func alarmRang() { alarm = nil }

    private func hasJobsOrAlarm(_ core: NodeCore) -> Bool {
        !jobs.isEmpty || (core.nextDeadline.map { deadline in alarm.map { deadline < $0 } ?? true } ?? false)
    }
}
