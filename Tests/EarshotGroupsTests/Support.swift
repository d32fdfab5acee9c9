import Earshot
import EarshotGroups
import EarshotLocking
import EarshotTesting
import Testing

struct Status: Message, Equatable {
    static let kind = "status"
    var number: Int
}

/// Its number, and then padding.
struct Frame: BinaryMessage {
    static let kind = "frame"
    var number: Int
    var size = 4

    init(_ number: Int, size: Int = 4) { (self.number, self.size) = (number, size) }
    init(messageBytes: [UInt8]) {
        self.init(messageBytes.prefix(4).reduce(0) { $0 << 8 | Int($1) }, size: messageBytes.count)
    }
    func messageBytes() -> [UInt8] {
        withUnsafeBytes(of: UInt32(number).bigEndian, Array.init) + [UInt8](repeating: 0, count: size - 4)
    }
}

/// A node with one session and its group.
struct Member: Sendable {
    let group: Group
    let host: SimulatedHost

    var session: Session { group.session }
    var peer: Peer { session.node.peer }
    var numbers: SharedMap<Int> { group.shared(Int.self, named: "numbers") }
    var status: Presence<Status> { group.presence(Status.self) }

    init(
        _ name: String, in simulation: Simulation, on machine: SimulatedHost? = nil,
        admitting admission: Admission = .anyone,
        _ options: Session.Options = .init(), usesRelays: Bool = true, errors: Lock<[String]> = Lock([])
    ) async throws {
        host = machine ?? simulation.makeHost()
        var nodeOptions = Node.Options()
        nodeOptions.usesRelays = usesRelays
        nodeOptions.logging = Logging(level: .error) { record in errors.withLock { $0.append(record.message) } }
        let node = try await host.run { [nodeOptions] in
            try await Node.start(service: "test", name: name, options: nodeOptions)
        }
        group = Group(try node.openSession(admitting: admission, options: options))
    }

    func join(_ other: Member) async throws { try await session.invite(other.session.node.link) }
}

extension Simulation {
    func pass(_ time: Duration) async throws { try await clock.sleep(for: time) }

    /// They have joined the first, which leads.
    func members(_ count: Int, _ options: Session.Options = .init()) async throws -> [Member] {
        var all = [try await Member("0", in: self, options)]
        try await all[0].group.waitUntilReady()
        for number in 1..<count {
            all.append(try await Member("\(number)", in: self, options))
            try await all[number].join(all[0])
        }
        try await pass(.seconds(1))
        return all
    }
}

extension AsyncSequence {
    /// Fails by the simulation's time limit if it never holds.
    func wait(until holds: (Element) -> Bool) async throws {
        for try await element in self where holds(element) { return }
        Issue.record("The sequence has ended first")
    }
}

func code(of body: () async throws -> Void) async -> EarshotError.Code? {
    do { try await body() } catch { return (error as? EarshotError)?.code }
    return nil
}

/// SplitMix64, so that a seed repeats a run.
struct Dice: RandomNumberGenerator {
    var state: UInt64

    mutating func next() -> UInt64 {
        state &+= 0x9E37_79B9_7F4A_7C15
        let mixed = (state ^ (state >> 30)) &* 0xBF58_476D_1CE4_E5B9
        let again = (mixed ^ (mixed >> 27)) &* 0x94D0_49BB_1331_11EB
        return again ^ (again >> 31)
    }
}
