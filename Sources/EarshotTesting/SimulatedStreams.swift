import EarshotLocking
import EarshotPlatform

/// Connections as TCP and TLS make them appear: in order, late when packets are lost, and with a bounded buffer.
final class SimulatedStreams: SecureStreams {
    /// Packets that would wait longer for the bandwidth are dropped.
    private static let longestPacketQueue = Duration.milliseconds(200)

    private unowned let network: SimulatedNetwork
    fileprivate let isRadio: Bool
    private var ends: [Int: StreamEnd] = [:]
    private var lastAccepted = 0
    private(set) var port: UInt16?

    init(network: SimulatedNetwork, isRadio: Bool = false) {
        self.network = network
        self.isRadio = isRadio
    }

    private func twin(on other: SimulatedNetwork) -> SimulatedStreams? {
        isRadio ? other.radio?.streams : other.ownStreams
    }
    private func host(of machine: Machine) -> String { isRadio ? machine.radioHost : machine.host }

    fileprivate func carries(from source: Machine, to destination: Machine, in world: World) -> Bool {
        isRadio ? source.faults.isOnAir && destination.faults.isOnAir : world.carries(from: source, to: destination)
    }

    func listen(port wanted: UInt16) throws(PlatformError) -> UInt16 {
        let taken = network.machine.networks.compactMap { twin(on: $0)?.port }
        let candidates = wanted == 0 ? 40_000...60_000 : wanted...wanted
        guard let free = candidates.first(where: { !taken.contains($0) }) else {
            throw PlatformError("cannot listen on port \(wanted): address already in use", kind: .addressInUse)
        }
        port = free
        return free
    }

    func stopListening() { port = nil }

    func send(packet: [UInt8], host: String, port: UInt16) {
        let (world, source) = (network.world, network.machine)
        guard network.isAlive else { return }
        guard let machine = world.machines.first(where: { $0.host == host }),
            source.busyUntil[machine.number] ?? .zero < world.loop.now + Self.longestPacketQueue
        else { return }
        let wait = world.departureTime(of: packet.count, from: source, to: machine) - world.loop.now
        world.schedule(at: world.arrivalTime(from: source, to: machine) + wait) {
            guard machine.host == host, !machine.faults.blocksPackets, world.carries(from: source, to: machine) else {
                return
            }
            machine.networks.first { $0.ownStreams.port == port }?.delegate?.received(packet: packet)
        }
    }

    func dial(_ id: Int, _ target: DialTarget) -> StreamFault? {
        guard network.isAlive else { return .unreachable("the node was killed") }
        let end = StreamEnd(id: id, network: network, streams: self)
        ends[id] = end
        connect(end, to: target, retryAfter: .seconds(1))
        return nil
    }

    func hasRoom(_ id: Int) -> Bool { ends[id]?.hasRoom ?? false }
    func write(_ bytes: [UInt8], to id: Int) { ends[id]?.send(.received(bytes)) }
    func finish(_ id: Int) { ends[id]?.send(.closed(nil)) }
    func close(_ id: Int) { ends.removeValue(forKey: id)?.close() }

    func breakAll() {
        for id in ends.keys.sorted() { ends[id]?.report(.closed(.broken("the connection was reset"))) }
    }

    private func connect(_ end: StreamEnd, to target: DialTarget, retryAfter delay: Duration) {
        let (world, source) = (network.world, network.machine)
        let destination = world.machines.first { $0.host == target.host }
        world.schedule(at: world.arrivalTime(from: source, to: destination)) { [self] in
            guard end.isOpen else { return }
            guard let machine = world.machines.first(where: { self.host(of: $0) == target.host }),
                isRadio || !machine.faults.blocksConnections || machine === source,
                carries(from: source, to: machine, in: world)
            else {
                return world.schedule(at: world.loop.now + delay) {
                    if end.isOpen { end.streams.connect(end, to: target, retryAfter: delay * 2) }
                }
            }
            guard let listener = machine.networks.compactMap(twin).first(where: { $0.port == target.port }) else {
                return end.report(.closed(.refused))
            }
            let key = listener.network.keyDigest
            if listener.network.isHidden.withLock(\.self), target.keyDigest != key { return end.report(.closed(nil)) }
            guard target.keyDigest ?? key == key else { return end.report(.closed(.wrongKey(key))) }
            listener.accept(end)
        }
    }

    private func accept(_ dialler: StreamEnd) {
        lastAccepted -= 1
        let end = StreamEnd(id: lastAccepted, network: network, streams: self)
        ends[end.id] = end
        (end.other, dialler.other) = (dialler, end)
        let exporter = network.world.random(count: 32)
        end.report(.accepted(host: host(of: dialler.network.machine), port: 0))
        dialler.send(.secured(keyDigest: dialler.network.keyDigest, exporter: exporter))
        end.send(.reached)
        end.send(.secured(keyDigest: network.keyDigest, exporter: exporter))
    }
}

/// One end of a connection, with what it has sent and the other has not got.
private final class StreamEnd {
    /// About what the kernel takes before a real socket has no room.
    private static let capacity = 512 << 10
    private static let radioCapacity = 16 << 10
    /// Connections take turns at a bandwidth with this much each.
    private static let turn = 8 << 10
    private static let firstRetry = Duration.milliseconds(200)
    private static let longestRetry = Duration.seconds(120)

    let id: Int
    let network: SimulatedNetwork
    let streams: SimulatedStreams
    var other: StreamEnd?
    private(set) var isOpen = true
    /// A connection cannot follow its host to another address.
    private let address: IPAddress
    /// What waits for the bandwidth. The first is leaving.
    private var unsent: ArraySlice<StreamEvent> = []
    private var inFlight: ArraySlice<(event: StreamEvent, due: Duration)> = []
    private var bytesInFlight = 0
    private var retryDelay = firstRetry

    init(id: Int, network: SimulatedNetwork, streams: SimulatedStreams) {
        self.streams = streams
        self.id = id
        self.network = network
        address = network.machine.address
    }

    var hasRoom: Bool { bytesInFlight < (streams.isRadio ? Self.radioCapacity : Self.capacity) }

    func send(_ event: StreamEvent) {
        guard let destination = other?.network.machine else { return }
        if case .received(let bytes) = event { bytesInFlight += bytes.count }
        let isLimited = network.world.conditions(from: network.machine, to: destination)?.bitsPerSecond != nil
        guard !streams.isRadio, isLimited || !unsent.isEmpty else { return launch(event) }
        let wasIdle = unsent.isEmpty
        if case .received(let bytes) = event {
            unsent += stride(from: 0, to: bytes.count, by: Self.turn).map {
                .received(Array(bytes[$0...].prefix(Self.turn)))
            }
        } else {
            unsent.append(event)
        }
        if wasIdle { takeTurn(towards: destination) }
    }

    private func takeTurn(towards destination: Machine) {
        guard let event = unsent.first else {
            unsent = []
            return
        }
        let size = if case .received(let bytes) = event { bytes.count } else { 0 }
        network.world.schedule(at: network.world.departureTime(of: size, from: network.machine, to: destination)) {
            [self] in
            launch(unsent.removeFirst())
            takeTurn(towards: destination)
        }
    }

    private func launch(_ event: StreamEvent) {
        let airTime = SimulatedRadio.latency + .seconds(1) * bytesInFlight / SimulatedRadio.bytesPerSecond
        let (world, destination) = (network.world, other?.network.machine)
        let due =
            streams.isRadio ? world.arrivalTime() + airTime : world.arrivalTime(from: network.machine, to: destination)
        inFlight.append((event, due))
        if inFlight.count == 1 { network.world.schedule(at: due, deliver) }
    }

    func close() {
        isOpen = false
        send(.closed(nil))
    }

    func report(_ event: StreamEvent) {
        guard isOpen else { return }
        if case .closed = event { streams.close(id) }
        let deliver = streams.isRadio ? network.radio?.delegate?.stream : network.delegate?.stream
        deliver?(id, event)
    }

    private func deliver() {
        let world = network.world
        while let (event, due) = inFlight.first, let other {
            guard due <= world.loop.now else { return world.schedule(at: due, deliver) }
            let hasMoved =
                !streams.isRadio
                && (address != network.machine.address || other.address != other.network.machine.address)
            guard !hasMoved, streams.carries(from: network.machine, to: other.network.machine, in: world) else {
                guard isOpen || (!hasMoved && retryDelay < Self.longestRetry) else {
                    self.other = nil
                    return
                }
                defer { retryDelay = min(retryDelay * 2, Self.longestRetry) }
                return world.schedule(at: world.loop.now + retryDelay, deliver)
            }
            retryDelay = Self.firstRetry
            let wasFull = !hasRoom
            if case .received(let bytes) = event { bytesInFlight -= bytes.count }
            if other.isOpen { other.report(event) } else { report(.closed(.broken("the connection was reset"))) }
            // The event leaves the queue last, so that a write from these reports starts no second delivery.
            if wasFull, hasRoom { report(.drained) }
            inFlight.removeFirst()
        }
        inFlight = []
        if !isOpen, unsent.isEmpty { other = nil }
    }
}
