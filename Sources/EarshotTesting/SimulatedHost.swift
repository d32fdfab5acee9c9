import Earshot
import EarshotPlatform

/// A machine in a simulation: an address, and the identities and paired devices that its nodes have stored.
public struct SimulatedHost: Hashable, Sendable {
    let world: World
    let number: Int

    /// Nodes that start inside `body` run on this machine. Those with the same home share an identity, in memory.
    ///
    /// Cancelling reaches `body`.
    public func run<Result>(_ body: () async throws -> Result) async rethrows -> Result {
        try await Surroundings.$current.withValue(Surroundings { surroundings($0, $1) }) { try await body() }
    }

    /// While it is cut off, its packets vanish and nothing tells it so.
    public var isCutOff: Bool {
        get { faults.isCutOff }
        nonmutating set { changeFaults { $0.isCutOff = newValue } }
    }

    /// While it is out of range, ``Earshot/Transport/simulatedBluetooth`` neither hears nor reaches it.
    public var isInRadioRange: Bool {
        get { faults.isInRadioRange }
        nonmutating set { changeFaults { $0.isInRadioRange = newValue } }
    }

    /// A firewall that silently drops connections to this machine.
    public var blocksIncomingConnections: Bool {
        get { faults.blocksConnections }
        nonmutating set { changeFaults { $0.blocksConnections = newValue } }
    }

    /// A firewall that drops multicast to this machine.
    public var blocksIncomingMulticast: Bool {
        get { faults.blocksMulticast }
        nonmutating set { changeFaults { $0.blocksMulticast = newValue } }
    }

    /// A firewall that drops the UDP packets of datagrams, which then go over their connections.
    public var blocksIncomingDatagrams: Bool {
        get { faults.blocksPackets }
        nonmutating set { changeFaults { $0.blocksPackets = newValue } }
    }

    /// While it sleeps it is cut off, and its nodes' timers stand still.
    public var isAsleep: Bool {
        get { faults.isAsleep }
        nonmutating set { changeFaults { $0.isAsleep = newValue } }
    }

    /// How much faster its nodes' `clock` runs than the simulation's, from -0.5 to 1: `50e-6` is a poor crystal.
    public var clockDrift: Double {
        get { faults.clocks.drift }
        nonmutating set {
            changeFaults { [now = world.loop.now] in $0.clocks.setDrift(min(1, max(-0.5, newValue)), at: now) }
        }
    }

    /// Sets its calendar forward or back, as a time server or a person would.
    public func moveWallClock(by time: Duration) { changeFaults { $0.clocks.wallOffset += time } }

    /// Gives it an address that it has not had before. Its connections break.
    public func changeAddress() {
        world.change { world in
            let machine = world.machine(number)
            machine.address = world.newAddress()
            for network in machine.networks { network.addressChanged() }
        }
    }

    /// Ends its running nodes as `kill -9` would, with no goodbye. Their values remain, cut off for good.
    public func killNodes() { change { for network in $0.networks { network.kill() } } }

    public static func == (lhs: Self, rhs: Self) -> Bool { lhs.world === rhs.world && lhs.number == rhs.number }
    public func hash(into hasher: inout Hasher) { hasher.combine(number) }

    func surroundings(_ service: String, _ options: Node.Options) -> (any Platform, any TrustStore) {
        let (key, store) = world.identity(on: number, home: options.home.path(service: service))
        return (SimulatedPlatform(world: world, host: number, keyDigest: key), store)
    }

    private var faults: HostFaults { world.settings.withLock { $0.hosts[number] } ?? HostFaults() }

    private func changeFaults(_ body: (inout HostFaults) -> Void) {
        world.settings.withLock { settings in
            body(&settings.hosts[number, default: HostFaults()])
            let faults = settings.hosts[number] ?? HostFaults()
            change { machine in
                let old = exchange(&machine.faults, with: faults)
                if old.isAsleep, !faults.isAsleep { for network in machine.networks { network.wakeUp() } }
                if old.isOnAir != faults.isOnAir { SimulatedRadio.airChanged(in: world) }
            }
        }
    }

    private func change(_ body: @escaping @Sendable (Machine) -> Void) { world.change { body($0.machine(number)) } }
}
