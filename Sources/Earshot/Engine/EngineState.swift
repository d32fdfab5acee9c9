import EarshotPlatform
import EarshotProtocol

/// Something that tasks wait on.
enum Signal: Hashable {
    case core(Topic)
    /// Paired devices, addresses, visibility or the node's phase.
    case node
    case receiving
    case handlersEnded
    /// Anything that a user interface shows.
    case overview
}

/// Work for the loop, other than the core's commands.
struct Chores: OptionSet {
    let rawValue: Int

    static let discovery = Chores(rawValue: 1)
    static let questions = Chores(rawValue: 2)
    static let requests = Chores(rawValue: 4)
    static let refresh = Chores(rawValue: 8)
    static let descriptions = Chores(rawValue: 16)
    static let warnOfUnread = Chores(rawValue: 32)
}

/// The app's closures that answer a session's questions and requests.
struct Deciders {
    typealias Decision = @Sendable (Question) async -> Bool

    var admit: Decision?
    var lastCheck: Decision?
    var requests: [String: RequestHandler] = [:]
}

/// Everything that both the app's threads and the loop touch. Only ``Engine/update(_:)`` hands it out.
struct EngineState {
    typealias Waiter = UnsafeContinuation<Void, Never>

    enum Phase {
        case running
        case suspended
        case stopped
    }

    struct FollowUp {
        var waiters: [Waiter] = []
        var driver: Driver?
        /// Whether all that the driver has to do is write an answer.
        var isAnswer = false
    }

    let core: NodeCore
    var driver: Driver?
    var phase = Phase.running
    var port: UInt16 = 0
    var interfaces: [NetworkInterface] = []
    var pairedDevices: [PairedDevice] = []
    var trustReadings = (begun: 0, applied: 0)
    /// Nil with no radio, and until its state is known.
    var radio: RadioState?
    var hasRadio = false
    /// Nil for a throw-away identity.
    var homeFolder: String?
    /// Those that multicast DNS sees, and those together with the ones that the radio does.
    var onNetwork: [NearbyPeer] = []
    var nearby: [NearbyPeer] = []
    var deciders: [SessionID: Deciders] = [:]
    var invitationHandlers = Counts()
    var streamTakers: [SessionID: [StreamKind: Int]] = [:]
    /// Transfers that are coming in, by the name of their partial data.
    var receiving: [String: ByteStream] = [:]
    var readers: Set<MessageReader.Claim> = []
    var runningHandlers = 0
    /// Whether `withNode` is there to throw what released sessions have lost.
    var isScoped = false
    var isShuttingDown = false
    var wishes = DiscoveryWishes() { didSet { visibilityChanged() } }

    var chores: Chores = []
    /// The core's deadline as the driver last saw it.
    var alarm: Instant?
    var isPumpScheduled = false

    /// A task enlists as it checks and parks a moment later, so a signal in between is not lost.
    private var waiting: [Signal: [(ticket: Int, waiter: Waiter?)]] = [:]
    private var lastTicket = 0
    private var woken: [Waiter] = []

    init(core: NodeCore) { self.core = core }

    func isPaired(_ id: PeerID) -> Bool { id.key == core.me.id.key || pairedDevices.contains { $0.id == id } }

    mutating func visibilityChanged() {
        core.advertised = Dictionary(uniqueKeysWithValues: textRecords)
        chores.insert(.discovery)
        raise(.node)
    }

    mutating func enlist(for signal: Signal) -> Int {
        lastTicket += 1
        waiting[signal, default: []].append((lastTicket, nil))
        return lastTicket
    }

    mutating func park(_ waiter: Waiter, ticket: Int, for signal: Signal) {
        guard let index = waiting[signal]?.lastIndex(where: { $0.ticket == ticket }) else {
            return woken.append(waiter)
        }
        waiting[signal]?[index].waiter = waiter
    }

    mutating func wake(ticket: Int, waitingFor signal: Signal) {
        guard let index = waiting[signal]?.lastIndex(where: { $0.ticket == ticket }) else { return }
        if let waiter = waiting[signal]?.remove(at: index).waiter { woken.append(waiter) }
        if waiting[signal]?.isEmpty == true { waiting[signal] = nil }
    }

    mutating func raise(_ signal: Signal) {
        for entry in waiting.removeValue(forKey: signal) ?? [] {
            if let waiter = entry.waiter { woken.append(waiter) }
        }
        switch signal {
        case .node, .core(.roster), .core(.questions): raise(.overview)
        default: break
        }
    }

    mutating func stop() {
        phase = .stopped
        driver = nil
        woken += exchange(&waiting, with: [:]).values.joined().sorted { $0.ticket < $1.ticket }.compactMap(\.waiter)
    }

    var needsFollowUp: Bool {
        core.hasTopics || !woken.isEmpty || (!isPumpScheduled && (core.hasWorkForTransport || hasChoresOrAlarm))
    }

    private var hasChoresOrAlarm: Bool {
        !chores.isEmpty || (core.nextDeadline.map { deadline in alarm.map { deadline < $0 } ?? true } ?? false)
    }

    mutating func takeFollowUp() -> FollowUp {
        for topic in core.takeTopics() {
            switch topic {
            case .questions: chores.insert(.questions)
            case .searches: chores.insert(.discovery)
            case .requests: chores.insert(.requests)
            case .descriptions: chores.insert(.descriptions)
            case .stall: chores.insert(.refresh)
            case .unread: chores.insert(.warnOfUnread)
            default: break
            }
            raise(.core(topic))
        }
        var followUp = FollowUp(waiters: exchange(&woken, with: []))
        guard !isPumpScheduled else { return followUp }
        if core.hasWorkForTransport || hasChoresOrAlarm, let driver {
            isPumpScheduled = true
            followUp.isAnswer = core.isAnswerWaiting && !core.hasCommands && !hasChoresOrAlarm
            followUp.driver = driver
        }
        return followUp
    }
}

/// How many holders each service has.
struct Counts {
    private var counts: [String: Int] = [:]

    var services: [String] { counts.keys.sorted() }

    mutating func add(_ service: String, _ change: Int) {
        let count = counts[service, default: 0] + change
        counts[service] = count > 0 ? count : nil
    }
}
