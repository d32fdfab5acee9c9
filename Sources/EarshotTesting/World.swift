import Earshot
import EarshotLocking
import EarshotPlatform

/// One host's place on the network. Used on the loop only.
final class Machine {
    let number: Int
    var address: IPAddress
    var faults = HostFaults()
    var networks: [SimulatedNetwork] = []
    /// By host: until when the way there is taken, if it has a bandwidth.
    var busyUntil: [Int: Duration] = [:]

    init(number: Int, address: IPAddress) {
        self.number = number
        self.address = address
    }

    var host: String { address.bytes.map(String.init).joined(separator: ".") }
    var radioHost: String { "ble-\(100_000_000_000 + number)-p" }
}

/// The wire that all hosts share, and the source of all chance.
///
/// Unchecked because the network's state is used on the loop only. What tasks need at once is behind the lock.
final class World: Cryptography, @unchecked Sendable {
    private struct State {
        var randomState: UInt64
        var hostCount = 0
        var homes: [Int: [String: (key: [UInt8], store: MemoryTrustStore)]] = [:]
        var hostOfKey: [String: Int] = [:]
    }

    let loop = SimulatedLoop()
    /// The faults as tasks read and set them. The loop has its own copy, which follows in its turn.
    let settings = Lock((network: NetworkFaults(), hosts: [Int: HostFaults]()))
    private(set) var faults = NetworkFaults()
    private(set) var machines: [Machine] = []
    private var addressCount = 0
    private let state: Lock<State>
    private let hashes = Surroundings.cryptography

    init(seed: UInt64) { state = Lock(State(randomState: seed)) }

    func change(_ body: @escaping @Sendable (World) -> Void) { loop.submit { body(self) } }

    func changeFaults(_ body: (inout NetworkFaults) -> Void) {
        settings.withLock { settings in
            body(&settings.network)
            change { [faults = settings.network] in $0.faults = faults }
        }
    }

    // MARK: Hosts

    func makeHost() -> SimulatedHost {
        let number = state.withLock { exchange(&$0.hostCount, with: $0.hostCount + 1) }
        return SimulatedHost(world: self, number: number)
    }

    func host(withKey id: PeerID) -> SimulatedHost? {
        state.withLock { $0.hostOfKey[id.description] }.map { SimulatedHost(world: self, number: $0) }
    }

    func identity(on host: Int, home: String?) -> (key: [UInt8], store: MemoryTrustStore) {
        let fresh = (key: random(count: 32), store: MemoryTrustStore())
        return state.withLock { state in
            if let home, let kept = state.homes[host]?[home] { return kept }
            if let home { state.homes[host, default: [:]][home] = fresh }
            state.hostOfKey[fresh.key.hex] = host
            return fresh
        }
    }

    func machine(_ number: Int) -> Machine {
        while machines.count <= number { machines.append(Machine(number: machines.count, address: newAddress())) }
        return machines[number]
    }

    /// From the block that is set aside for tests (RFC 2544).
    func newAddress() -> IPAddress {
        addressCount += 1
        return IPAddress(bytes: [
            198, 18, UInt8(truncatingIfNeeded: addressCount >> 8), UInt8(truncatingIfNeeded: addressCount),
        ])
    }

    // MARK: The wire

    /// Whether one packet gets through now.
    func carries(from source: Machine, to destination: Machine) -> Bool {
        if source.faults.isAsleep || destination.faults.isAsleep { return false }
        if source === destination { return true }
        if source.faults.isCutOff || destination.faults.isCutOff { return false }
        if !faults.barriers.isEmpty, faults.barriers.contains([source.number, destination.number]) { return false }
        let loss = conditions(from: source, to: destination)?.loss ?? faults.loss
        return loss <= 0 || fraction() >= loss
    }

    func conditions(from source: Machine, to destination: Machine?) -> NetworkConditions? {
        guard !faults.conditions.isEmpty, let destination else { return nil }
        return faults.conditions[[source.number, destination.number]]
    }

    /// Of a packet that leaves now.
    func arrivalTime(from source: Machine, to destination: Machine?) -> Duration {
        guard let way = conditions(from: source, to: destination) else { return arrivalTime() }
        return loop.now + max(way.delay + way.jitter * fraction(), .microseconds(1))
    }

    /// Queues bytes for a way that has a bandwidth, and gives the time at which they will have left.
    func departureTime(of bytes: Int, from source: Machine, to destination: Machine) -> Duration {
        guard let rate = conditions(from: source, to: destination)?.bitsPerSecond else { return loop.now }
        let time = max(loop.now, source.busyUntil[destination.number] ?? .zero) + .seconds(8) * bytes / max(1, rate)
        source.busyUntil[destination.number] = time
        return time
    }

    func arrivalTime() -> Duration { loop.now + faults.latency + faults.latency / 1000 * Int(nextRandom() % 100) }

    /// Runs `work` on the loop, where it may use what is not `Sendable`.
    func schedule(at time: Duration, _ work: @escaping () -> Void) {
        nonisolated(unsafe) let work = work
        loop.schedule(at: time) { work() }
    }

    // MARK: Chance

    /// SplitMix64. It is fit for a simulation, and for nothing secret.
    private func nextRandom() -> UInt64 {
        var value = state.withLock { state in
            state.randomState &+= 0x9E37_79B9_7F4A_7C15
            return state.randomState
        }
        value = (value ^ (value >> 30)) &* 0xBF58_476D_1CE4_E5B9
        value = (value ^ (value >> 27)) &* 0x94D0_49BB_1331_11EB
        return value ^ (value >> 31)
    }

    private func fraction() -> Double { Double(nextRandom() >> 11) / Double(UInt64(1) << 53) }

    func random(count: Int) -> [UInt8] { (0..<count).map { _ in UInt8(truncatingIfNeeded: nextRandom()) } }
    func makeChecksum() -> any Checksum { hashes.makeChecksum() }
    func sha256(_ message: [UInt8]) -> [UInt8] { hashes.sha256(message) }
    func hmacSHA256(key: [UInt8], message: [UInt8]) -> [UInt8] { hashes.hmacSHA256(key: key, message: message) }

    func seal(_ plaintext: [UInt8], key: [UInt8], nonce: [UInt8], header: [UInt8]) -> [UInt8] {
        hashes.seal(plaintext, key: key, nonce: nonce, header: header)
    }

    func open(_ sealed: [UInt8], key: [UInt8], nonce: [UInt8], header: [UInt8]) -> [UInt8]? {
        hashes.open(sealed, key: key, nonce: nonce, header: header)
    }

    func secretsAreEqual(_ first: [UInt8], _ second: [UInt8]) -> Bool { first == second }
}
