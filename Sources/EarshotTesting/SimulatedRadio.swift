import Earshot
import EarshotPlatform

extension Transport {
    /// A slow radio that reaches every simulated host that is in range, whatever the network does.
    public static var simulatedBluetooth: Transport { Transport(radio: SimulatedRadioSource()) }
}

private struct SimulatedRadioSource: RadioSource {
    func openRadio(on platform: any Platform, delegate: any RadioDelegate) -> (any Radio)? {
        // A node opens its radio right after its network.
        guard let platform = platform as? SimulatedPlatform,
            let network = platform.world.machine(platform.host).networks.last
        else { return nil }
        let radio = SimulatedRadio(network: network, delegate: delegate)
        network.radio = radio
        return radio
    }
}

/// One node's share of its machine's radio.
final class SimulatedRadio: Radio {
    static let bytesPerSecond = 100_000
    static let latency = Duration.milliseconds(15)
    private static let timeToBeHeard = Duration.milliseconds(100)

    let streams: SimulatedStreams
    private(set) var delegate: (any RadioDelegate)?
    private unowned let network: SimulatedNetwork
    private var token: UInt32?
    private var isScanning = false
    private var heard: [Beacon] = []

    init(network: SimulatedNetwork, delegate: any RadioDelegate) {
        self.network = network
        self.delegate = delegate
        streams = SimulatedStreams(network: network, isRadio: true)
        let listening = (try? streams.listen(port: 0)).map {
            RadioState.listening(host: network.machine.radioHost, port: $0)
        }
        network.world.schedule(at: network.world.loop.now + Self.latency) { [weak self] in
            self?.delegate?.radioChanged(to: listening ?? .unavailable("The radio has no channel free."))
        }
    }

    func advertise(token: UInt32?) {
        self.token = token
        Self.airChanged(in: network.world)
    }

    func scan(_ isOn: Bool) {
        (isScanning, heard) = (isOn, [])
        Self.airChanged(in: network.world)
    }

    func close() {
        delegate = nil
        streams.stopListening()
        streams.breakAll()
        advertise(token: nil)
    }

    func dial(_ id: Int, _ target: DialTarget) -> StreamFault? { streams.dial(id, target) }
    func hasRoom(_ id: Int) -> Bool { streams.hasRoom(id) }
    func write(_ bytes: [UInt8], to id: Int) { streams.write(bytes, to: id) }
    func finish(_ id: Int) { streams.finish(id) }
    func close(_ id: Int) { streams.close(id) }

    static func airChanged(in world: World) {
        world.schedule(at: world.loop.now + timeToBeHeard) {
            let radios = world.machines.flatMap(\.networks).compactMap(\.radio)
            for radio in radios where radio.isScanning { radio.listen(to: radios) }
        }
    }

    /// A radio does not hear its own machine.
    private func listen(to radios: [SimulatedRadio]) {
        let machine = network.machine
        let beacons = radios.compactMap { other -> Beacon? in
            let source = other.network.machine
            guard source !== machine, source.faults.isOnAir, machine.faults.isOnAir, let token = other.token,
                let port = other.streams.port
            else { return nil }
            return Beacon(host: source.radioHost, port: port, token: token)
        }
        if exchange(&heard, with: beacons) != beacons { delegate?.radioSaw(beacons) }
    }
}
