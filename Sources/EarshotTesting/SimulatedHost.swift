import Earshot
import EarshotPlatform

/// A machine in a simulation: an address, and the identities and paired devices that its nodes have stored.
public struct SimulatedHost: Hashable, Sendable {
    let world: World
    let number: Int

    /// Nodes that start inside `body` run on this machine. Those with the same home share an identity, in memory.
    public func run<Result>(_ body: () async throws -> Result) async rethrows -> Result {
        try await Surroundings.$current.withValue(Surroundings { surroundings($0, $1) }) { try await body() }
    }

    /// While it is cut off, its packets vanish and nothing tells it so.
    public func setCutOff(_ isCutOff: Bool) { change { $0.isCutOff = isCutOff } }

    /// While it is out of range, ``Earshot/Transport/simulatedBluetooth`` neither hears nor reaches it.
    public func setInRadioRange(_ isInRange: Bool) {
        change { $0.isInRadioRange = isInRange }
        world.change { SimulatedRadio.airChanged(in: $0) }
    }

    /// A firewall that silently drops connections to this machine.
    public func setBlocksIncomingConnections(_ blocks: Bool) { change { $0.blocksConnections = blocks } }

    /// A firewall that drops multicast to this machine.
    public func setBlocksIncomingMulticast(_ blocks: Bool) { change { $0.blocksMulticast = blocks } }

    /// A firewall that drops the UDP packets of datagrams, which then go over their connections.
    public func setBlocksIncomingDatagrams(_ blocks: Bool) { change { $0.blocksPackets = blocks } }

    /// While it sleeps it is cut off, and its nodes' timers stand still.
    public func setAsleep(_ isAsleep: Bool) {
        change { machine in
            guard exchange(&machine.isAsleep, with: isAsleep), !isAsleep else { return }
            for network in machine.networks { network.wakeUp() }
        }
        world.change { SimulatedRadio.airChanged(in: $0) }
    }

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

    private func change(_ body: @escaping @Sendable (Machine) -> Void) { world.change { body($0.machine(number)) } }
}
