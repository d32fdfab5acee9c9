import EarshotLocking
import EarshotMulticast
import EarshotPlatform

struct SimulatedPlatform: Platform {
    let world: World
    let host: Int
    let keyDigest: [UInt8]
    let isHidden = Lock(false)

    var scheduler: any Scheduler { world.loop }
    var cryptography: any Cryptography { world }

    var hostTime: HostTime {
        (world.settings.withLock { $0.hosts[host]?.clocks } ?? HostClocks()).time(at: world.loop.now, onHost: host)
    }

    func openNetwork(delegate: any NetworkDelegate) -> any Network {
        let network = SimulatedNetwork(
            world: world, machine: world.machine(host), keyDigest: keyDigest, isHidden: isHidden, delegate: delegate)
        network.machine.networks.append(network)
        return network
    }

    func makeSecureSession(dialling key: [UInt8]?) -> any SecureSession {
        SimulatedHandshake(ownKey: keyDigest, meantKey: key, world: world)
    }

    func setHidden(_ isOn: Bool) { isHidden.withLock { $0 = isOn } }
    func resolve(host: String) -> [String] { [host] }
    func interface(towards address: IPAddress) -> Int? { 1 }
}

/// One node's sockets and alarm on a simulated machine.
final class SimulatedNetwork: Network, MulticastSockets {
    private static let groupPort: UInt16 = 5353

    let world: World
    let machine: Machine
    let keyDigest: [UInt8]
    let isHidden: Lock<Bool>
    private(set) var delegate: (any NetworkDelegate)?
    private(set) lazy var ownStreams = SimulatedStreams(network: self)
    var radio: SimulatedRadio?
    private(set) var isAlive = true
    private lazy var alarm = SimulatedAlarm(world: world, machine: machine) { [weak self] in self?.delegate?.alarmRang()
    }
    private lazy var discoveryAlarm = SimulatedAlarm(world: world, machine: machine) { [weak self] in
        self?.multicast?.alarmRang()
    }
    /// Nil once the network is closed.
    private var multicast: MulticastDiscovery?
    private var guestAlarms: [SimulatedAlarm] = []
    private var isInGroup = false
    private let oneShotPort: UInt16

    init(world: World, machine: Machine, keyDigest: [UInt8], isHidden: Lock<Bool>, delegate: any NetworkDelegate) {
        self.world = world
        self.machine = machine
        self.keyDigest = keyDigest
        self.isHidden = isHidden
        self.delegate = delegate
        oneShotPort = (machine.networks.map(\.oneShotPort).max() ?? 10_000) + 1
        multicast = makeDiscovery()
    }

    private func makeDiscovery() -> MulticastDiscovery {
        MulticastDiscovery(
            sockets: self, scheduler: world.loop, seed: world.random(count: 32), interfaces: { self.interfaces },
            setAlarm: discoveryAlarm.set, report: { self.delegate?.discovered($0) })
    }

    var interfaces: [NetworkInterface] {
        let subnet = NetworkInterface.Subnet(address: machine.address, prefixLength: 15)
        return [NetworkInterface(name: "sim0", index: 1, status: .usable, isLoopback: false, subnets: [subnet])]
    }

    var streams: any SecureStreams { ownStreams }
    var discovery: any ServiceDiscovery { multicast ?? makeDiscovery() }

    func setAlarm(at time: Duration?) { alarm.set(to: time) }

    func makeAlarm(ring: @escaping () -> Void) -> any NetworkAlarm {
        let alarm = SimulatedAlarm(world: world, machine: machine) { [weak self] in if self?.isAlive == true { ring() }
        }
        guestAlarms = guestAlarms.filter { !$0.isClosed } + [alarm]
        return alarm
    }

    func close() {
        kill()
        (delegate, multicast) = (nil, nil)
    }

    // MARK: Faults

    func kill() {
        isAlive = false
        machine.networks.removeAll { $0 === self }
        for streams in [ownStreams, radio?.streams] {
            streams?.stopListening()
            streams?.breakAll()
        }
        radio?.advertise(token: nil)
    }

    func wakeUp() {
        delegate?.systemWokeUp()
        for each in [alarm, discoveryAlarm] + guestAlarms { each.wakeUp() }
    }

    func addressChanged() {
        delegate?.interfacesChanged()
        multicast?.interfacesChanged()
        ownStreams.breakAll()
    }

    // MARK: Multicast

    func use(_ interfaces: [NetworkInterface]) { isInGroup = !interfaces.isEmpty }

    func send(_ datagram: Datagram) -> String? {
        guard isAlive else { return nil }
        let source = (address: machine.address, port: datagram.usesGroupPort ? Self.groupPort : oneShotPort)
        let copy = Datagram(
            bytes: datagram.bytes, interface: 1, isIPv6: false, usesGroupPort: datagram.peer == nil, peer: source)
        let deliver = { [self] (hosts: [Machine]) in
            for other in hosts.flatMap(\.networks) where other.hears(datagram, from: machine) {
                other.multicast?.receive(copy)
            }
        }
        let isApart = { [self] in world.conditions(from: machine, to: $0) != nil }
        world.schedule(at: world.arrivalTime()) { [world] in deliver(world.machines.filter { !isApart($0) }) }
        for other in world.machines.filter(isApart) {
            world.schedule(at: world.arrivalTime(from: machine, to: other)) { deliver([other]) }
        }
        return nil
    }

    private func hears(_ datagram: Datagram, from source: Machine) -> Bool {
        guard isInGroup else { return false }
        if let peer = datagram.peer {
            guard peer == (machine.address, oneShotPort) else { return false }
        } else if machine.faults.blocksMulticast || (world.faults.dropsMulticast && source !== machine) {
            return false
        }
        return world.carries(from: source, to: machine)
    }
}

/// A timer in virtual time. It does not ring while its machine sleeps.
private final class SimulatedAlarm: NetworkAlarm {
    private let world: World
    private let machine: Machine
    /// Nil once it is closed.
    private var ring: (() -> Void)?
    private var time: Duration?

    init(world: World, machine: Machine, ring: @escaping () -> Void) {
        self.world = world
        self.machine = machine
        self.ring = ring
    }

    func set(to new: Duration?) {
        time = new
        guard let new else { return }
        world.schedule(at: new) { [self] in
            guard time == new, !machine.faults.isAsleep else { return }
            time = nil
            ring?()
        }
    }

    var isClosed: Bool { ring == nil }
    func close() { ring = nil }

    func wakeUp() { set(to: time) }
}
