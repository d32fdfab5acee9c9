@testable import EarshotProtocol

/// One process: a core, with a session.
final class TestNode {
    let core: NodeCore
    let index: Int
    var session: SessionID
    var isAlive = true
    /// Set while it is frozen: what happens meanwhile.
    var backlog: [() -> Void]?
    var alarm: Instant?
    var ends: [ConnectionID: Cluster.End] = [:]
    var lastAccepted = 0

    init(core: NodeCore, index: Int, settings: SessionSettings) {
        self.core = core
        self.index = index
        session = core.openSession(settings)
        core.setListener(port: 1, hosts: ["host\(index)"], zones: [])
    }

    var target: Target { Target(key: core.me.id.key, addresses: [Address(host: "host\(index)", port: 1)]) }
    var members: [NamedNode] { core.members(of: session) }

    func events() -> [CoreEvent] { Array(AnyIterator { self.core.nextEvent(in: self.session) }) }
}

/// Many cores on a seeded network in virtual time, with no tasks. Connections behave as TCP's do.
final class Cluster {
    final class End {
        let node: TestNode
        let id: ConnectionID
        var other: End?
        var isOpen = true
        var pending = Queue<(size: Int, deliver: (End) -> Void)>()
        var bytesInFlight = 0
        var retry = Duration.milliseconds(200)

        init(node: TestNode, id: ConnectionID) {
            self.node = node
            self.id = id
        }
    }

    private(set) var nodes: [TestNode] = []
    private(set) var now = Instant.zero
    var chance: Chance
    var lossPercent = 0
    var cuts: Set<Set<Int>> = []
    /// Called with all that any node writes.
    var tap: (([UInt8]) -> Void)?
    private var agenda = Agenda()

    init(seed: UInt64 = 1) { chance = Chance(state: seed) }

    deinit { for end in nodes.flatMap(\.ends.values) { end.other = nil } }

    @discardableResult
    func add(_ policy: Policy = .anyone, adjusting adjust: (inout SessionSettings) -> Void = { _ in }) -> TestNode {
        var settings = SessionSettings(policy: policy, service: "test")
        adjust(&settings)
        nodes.append(makeNode(index: nodes.count, key: KeyID(bytes: chance.bytes(32))!, settings: settings))
        return nodes[nodes.count - 1]
    }

    /// Kills the process and starts another with its key.
    func restart(_ old: TestNode) {
        old.isAlive = false
        for id in old.ends.keys.sorted(by: { $0.number < $1.number }) { close(id, of: old) }
        nodes[old.index] = makeNode(
            index: old.index, key: old.core.me.id.key, settings: SessionSettings(policy: .anyone, service: "test"))
    }

    private func makeNode(index: Int, key: KeyID, settings: SessionSettings) -> TestNode {
        let crypto = Crypto.seeded(chance.next())
        let me = NamedNode(id: NodeID(key: key, instance: crypto.randomID()), name: "node\(index)")
        let core = NodeCore(me: me, crypto: crypto, now: now)
        // A tunnel needs the driver's TLS. Relays are tested in the simulator.
        core.setRelayRate(nil)
        return TestNode(core: core, index: index, settings: settings)
    }

    // MARK: Driving

    @discardableResult
    func on<Result>(_ node: TestNode, _ body: (NodeCore) -> Result) -> Result {
        node.core.advance(to: now)
        defer { pump(node) }
        return body(node.core)
    }

    @discardableResult
    func invite(_ guest: TestNode, from host: TestNode, timeout: Duration = .seconds(30)) -> OperationID {
        on(host) {
            $0.invite(guest.target, expecting: nil, to: host.session, service: nil, context: [], timeout: timeout)
        }
    }

    func run(for duration: Duration) {
        let end = now + duration
        while let (time, work) = agenda.popFirst(notAfter: end) {
            now = max(now, time)
            work()
        }
        now = end
    }

    func schedule(in delay: Duration, _ work: @escaping () -> Void) { agenda.add(at: now + delay, work) }

    func freeze(_ node: TestNode, for duration: Duration) {
        guard node.backlog == nil else { return }
        node.backlog = []
        schedule(in: duration) {
            // Timers first: the order in which a thawed process is most easily misled.
            let backlog = node.backlog.take() ?? []
            self.happen(to: node) { $0.tick() }
            for work in backlog { work() }
        }
    }

    /// Resets a node's connections, as a middlebox or a change of address does. Bytes on their way are lost.
    func resetConnections(of node: TestNode) {
        for end in node.ends.sorted(by: { $0.key.number < $1.key.number }).map(\.value) {
            for side in [end, end.other].compactMap(\.self) {
                side.other = nil
                happen(to: side.node) { $0.closed(side.id, fault: .broken("reset")) }
            }
        }
    }

    private func happen(to node: TestNode, _ body: @escaping (NodeCore) -> Void) {
        guard node.isAlive else { return }
        guard node.backlog == nil else { return node.backlog!.append { self.happen(to: node, body) } }
        on(node, body)
    }

    private func pump(_ node: TestNode) {
        let core = node.core
        while core.hasWorkForTransport {
            for command in core.takeCommands() {
                switch command {
                case .dial(let id, let address): dial(id, from: node, to: Int(address.host.dropFirst(4))!)
                case .finish(let id): if let end = node.ends[id] { sendEnding(from: end) }
                case .close(let id): close(id, of: node)
                case .sendPacket: break
                }
            }
            for id in core.takeWritable() { flush(id, of: node) }
        }
        _ = core.takeTopics()
        guard let deadline = core.nextDeadline, deadline != node.alarm else { return }
        node.alarm = deadline
        agenda.add(at: deadline) { [unowned self] in
            guard node.alarm == deadline else { return }
            node.alarm = nil
            if node.backlog == nil { happen(to: node) { $0.tick() } }
        }
    }

    // MARK: The network

    private var latency: Duration { .microseconds(200 + chance.below(4000)) }

    private func carries(_ from: TestNode, _ to: TestNode) -> Bool {
        (cuts.isEmpty || !cuts.contains([from.index, to.index]))
            && (lossPercent == 0 || chance.below(100) >= lossPercent)
    }

    private func dial(_ id: ConnectionID, from node: TestNode, to index: Int) {
        let end = End(node: node, id: id)
        node.ends[id] = end
        knock(end, at: index, after: latency)
    }

    private func knock(_ end: End, at index: Int, after delay: Duration) {
        schedule(in: delay) { [unowned self] in
            guard end.isOpen else { return }
            let listener = nodes[index]
            guard carries(end.node, listener) else { return knock(end, at: index, after: .seconds(1)) }
            guard !listener.core.isSuspended else { return happen(to: end.node) { $0.closed(end.id, fault: .refused) } }
            listener.lastAccepted -= 1
            let far = End(node: listener, id: ConnectionID(carrier: .ip, number: listener.lastAccepted))
            listener.ends[far.id] = far
            (end.other, far.other) = (far, end)
            let exporter = chance.bytes(32)
            happen(to: end.node) { $0.reached(end.id) }
            happen(to: listener) { [unowned self] core in
                core.accepted(far.id, from: Address(host: "host\(end.node.index)", port: 9))
                core.secured(far.id, key: end.node.core.me.id.key, exporter: exporter)
                send(from: far) { [unowned self] end in
                    happen(to: end.node) { $0.secured(end.id, key: listener.core.me.id.key, exporter: exporter) }
                }
            }
        }
    }

    private func flush(_ id: ConnectionID, of node: TestNode) {
        guard let end = node.ends[id] else { return }
        while end.bytesInFlight < 256 << 10, let bytes = node.core.output(for: id) {
            tap?(bytes)
            // Reads end anywhere, also in the middle of a frame.
            let split = chance.below(4) == 0 ? chance.below(bytes.count) : 0
            for part in split == 0 ? [bytes] : [Array(bytes[..<split]), Array(bytes[split...])] {
                send(size: part.count, from: end) { [unowned self] far in
                    happen(to: far.node) { $0.received(part, on: far.id) }
                }
            }
        }
    }

    private func close(_ id: ConnectionID, of node: TestNode) {
        guard let end = node.ends.removeValue(forKey: id) else { return }
        end.isOpen = false
        sendEnding(from: end)
    }

    private func sendEnding(from end: End) {
        send(from: end) { [unowned self] far in happen(to: far.node) { $0.closed(far.id, fault: nil) } }
    }

    private func send(size: Int = 0, from end: End, _ deliver: @escaping (End) -> Void) {
        end.bytesInFlight += size
        end.pending.append((size, deliver))
        if end.pending.count == 1 { transmit(from: end, after: latency) }
    }

    private func transmit(from end: End, after delay: Duration) {
        schedule(in: delay) { [unowned self] in
            guard let far = end.other, let (size, deliver) = end.pending.first else { return }
            guard carries(end.node, far.node) else {
                defer { end.retry = min(end.retry * 2, .seconds(120)) }
                return transmit(from: end, after: end.retry)
            }
            end.retry = .milliseconds(200)
            end.pending.popFirst()
            if !end.pending.isEmpty { transmit(from: end, after: latency) }
            let wasFull = end.bytesInFlight >= 256 << 10
            end.bytesInFlight -= size
            if far.isOpen { deliver(far) } else if !end.isOpen, end.pending.isEmpty { end.other = nil }
            if wasFull { happen(to: end.node) { [unowned self] _ in flush(end.id, of: end.node) } }
        }
    }
}

/// A heap of what is to happen. Work at equal times keeps its order.
private struct Agenda {
    private var heap: [(key: Int128, work: () -> Void)] = []
    private var serial: Int128 = 0

    mutating func add(at time: Instant, _ work: @escaping () -> Void) {
        serial += 1
        heap.append((time.attoseconds << 40 | serial, work))
        var child = heap.count - 1
        while child > 0, heap[child].key < heap[(child - 1) / 2].key {
            heap.swapAt(child, (child - 1) / 2)
            child = (child - 1) / 2
        }
    }

    mutating func popFirst(notAfter limit: Instant) -> (Instant, () -> Void)? {
        guard !heap.isEmpty, heap[0].key >> 40 <= limit.attoseconds else { return nil }
        heap.swapAt(0, heap.count - 1)
        let first = heap.removeLast()
        var parent = 0
        while 2 * parent + 1 < heap.count {
            var child = 2 * parent + 1
            if child + 1 < heap.count, heap[child + 1].key < heap[child].key { child += 1 }
            guard heap[child].key < heap[parent].key else { break }
            heap.swapAt(parent, child)
            parent = child
        }
        return (Duration(attoseconds: first.key >> 40), first.work)
    }
}
