import EarshotPlatform

/// What a test has done to the whole network.
struct NetworkFaults {
    var latency = Duration.milliseconds(1)
    var loss = 0.0
    var dropsMulticast = false
    var barriers: Set<Set<Int>> = []
    /// By the hosts that packets go from and to.
    var conditions: [[Int]: NetworkConditions] = [:]
}

/// What the network does to packets on their way from one host to another.
public struct NetworkConditions: Hashable, Sendable {
    /// One way.
    public var delay: Duration
    /// Up to this much is added at random. A connection's bytes stay in order.
    public var jitter: Duration
    /// The share of packets that is lost, from 0 to 1. Connections send them again, after a delay, as TCP does.
    public var loss: Double
    /// Connections share it evenly. Nil is no limit.
    public var bitsPerSecond: Int?

    public init(
        delay: Duration = .milliseconds(1), jitter: Duration = .zero, loss: Double = 0, bitsPerSecond: Int? = nil
    ) {
        (self.delay, self.jitter, self.loss, self.bitsPerSecond) = (delay, jitter, loss, bitsPerSecond)
    }
}

/// One host's clocks, as they differ from the simulation's.
struct HostClocks {
    /// In 2020.
    private static let firstDate = Duration.seconds(1_600_000_000)

    private(set) var drift = 0.0
    private var offset = Duration.zero
    var wallOffset = firstDate

    /// No two hosts have been started at the same time.
    func time(at now: Duration, onHost number: Int) -> HostTime {
        let elapsed = now + now * drift + offset
        return HostTime(steady: elapsed + .seconds(1000) * number, wall: elapsed + wallOffset, rate: 1 + drift)
    }

    mutating func setDrift(_ new: Double, at now: Duration) {
        offset += now * drift - now * new
        drift = new
    }
}

/// What a test has done to one host.
struct HostFaults {
    var isCutOff = false
    var isAsleep = false
    var blocksConnections = false
    var blocksMulticast = false
    var blocksPackets = false
    var isInRadioRange = true
    var clocks = HostClocks()

    var isOnAir: Bool { isInRadioRange && !isAsleep }
}
