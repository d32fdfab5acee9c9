import EarshotBus
import EarshotPOSIX
import EarshotPlatform
import Glibc

struct BluetoothRadioSource: RadioSource {
    func openRadio(on platform: any Platform, delegate: any RadioDelegate) -> (any Radio)? {
        guard let platform = platform as? POSIXPlatform else { return nil }
        let variable = getenv("EARSHOT_BLUETOOTH_ADAPTER").map { String(cString: $0) }
        let wanted = variable.flatMap { $0.isEmpty ? nil : $0 }
        return try? BluetoothRadio(platform: platform, wantedAdapter: wanted, delegate: delegate)
    }
}

/// Bluetooth LE: BlueZ advertises and scans, and the kernel's L2CAP channels carry the streams.
///
/// Its methods only note what is wanted. `settle()` does the rest from the loop, so that they never call the delegate.
private final class BluetoothRadio: Radio {
    /// For what no signal announces the end of: no bus, or a call that failed.
    private static let retryInterval = Duration.seconds(5)

    private let loop: EventLoop
    private let wantedAdapter: String?
    private let channels: Channels
    private var delegate: (any RadioDelegate)?
    private var alarm: Alarm?
    private var blueZ: BlueZ?
    private var client: AdapterClient?
    private var clientsMade = 0
    private var table = BeaconTable()
    private var pause = ScanPause()
    private var nextRetry = Duration.zero

    private var token: UInt32?
    private var wantsScan = false
    private var state: RadioState?
    private var reportedState: RadioState?
    private var reportedBeacons: [Beacon] = []

    init(platform: POSIXPlatform, wantedAdapter: String?, delegate: any RadioDelegate) throws(PlatformError) {
        loop = platform.loop
        self.wantedAdapter = wantedAdapter
        self.delegate = delegate
        channels = Channels(platform: platform)
        alarm = try Alarm(on: loop) { self.settle() }
        channels.onEvent = { [weak self] id, event in
            switch event {
            case .reached, .closed: self?.settleSoon()
            default: break
            }
            self?.delegate?.stream(id, did: event)
        }
        settleSoon()
    }

    func advertise(token: UInt32?) {
        if exchange(&self.token, with: token) != token { settleSoon() }
    }

    func scan(_ isOn: Bool) {
        if exchange(&wantsScan, with: isOn) != isOn { settleSoon() }
    }

    func dial(_ id: Int, _ target: DialTarget) -> StreamFault? {
        settleSoon()
        return channels.dial(id, target)
    }

    func hasRoom(_ id: Int) -> Bool { channels[id]?.hasRoom ?? false }
    func write(_ bytes: [UInt8], to id: Int) { channels[id]?.write(bytes) }
    func finish(_ id: Int) { channels[id]?.finish() }

    func close(_ id: Int) {
        channels.close(id)
        settleSoon()
    }

    /// BlueZ ends the scan and the advertisement of a client that has left the bus.
    func close() {
        (delegate, client) = (nil, nil)
        alarm.take()?.close()
        blueZ.take()?.bus.close()
        channels.closeAll()
    }

    private func settleSoon() { alarm?.set(to: .zero) }

    private func settle() {
        let now = loop.now
        if now >= nextRetry {
            nextRetry = now + Self.retryInterval
            retry()
        }
        let (isPaused, pauseChange) = pause.update(isDialling: !channels.dialling.isEmpty, now: now)
        client?.wantsScan = wantsScan && !isPaused
        if case .listening(_, let psm) = state {
            client?.announcement = token.map { Announcement(psm: psm, token: $0) }
        }
        table.expire(now: now)
        alarm?.set(to: [nextRetry, pauseChange, table.nextExpiry].compactMap(\.self).min())

        // The delegate comes last, since it may call back.
        if let state = stateToReport, exchange(&reportedState, with: state) != state {
            delegate?.radioChanged(to: state)
        }
        let beacons = wantsScan ? table.beacons : []
        if exchange(&reportedBeacons, with: beacons) != beacons { delegate?.radioSaw(beacons) }
    }

    private var stateToReport: RadioState? {
        if let failure = client?.advertisingFailure {
            return .unavailable("BlueZ does not advertise this device, so others cannot find it: \(failure.message)")
        }
        return client?.scanFailure.map { .unavailable("BlueZ does not scan for devices: \($0.message)") } ?? state
    }

    private func retry() {
        channels.resumeListening()
        client?.retry()
        blueZ?.retry()
        guard blueZ == nil else { return }
        do {
            let bus = try Bus(on: loop)
            bus.onLoss = { [weak self] in
                self?.blueZ = nil
                self?.handle(.unavailable("The system's D-Bus, through which BlueZ is reached, has gone."))
            }
            blueZ = BlueZ(bus: bus, wantedAdapter: wantedAdapter) { [weak self] in self?.handle($0) }
        } catch {
            state = .unavailable("There is no system D-Bus, through which BlueZ is reached (\(error.message)).")
        }
    }

    private func handle(_ event: BlueZ.Event) {
        let before = table.beacons
        switch event {
        case .adapter(let adapter): use(adapter)
        case .unavailable(let reason):
            dropAdapter()
            state = .unavailable(reason)
        case .added(let path, let properties): table.add(device: path, properties, now: loop.now)
        case .changed(let path, let properties): table.change(device: path, properties, now: loop.now)
        case .removed(let path): table.remove(device: path)
        }
        if state != reportedState || table.beacons != before { settleSoon() }
    }

    private func use(_ adapter: BlueZ.Adapter) {
        guard let blueZ else { return }
        dropAdapter()
        settleSoon()
        do {
            state = .listening(host: adapter.address.host, port: try channels.listen(at: adapter.address))
        } catch {
            return blueZ.lose("Earshot \(error). A container needs the host's network for Bluetooth.", retrying: true)
        }
        clientsMade += 1
        client = AdapterClient(bus: blueZ.bus, adapter: adapter, generation: clientsMade)
        client?.onFailureChange = { [weak self] in self?.settleSoon() }
    }

    private func dropAdapter() {
        client.take()?.withdraw()
        channels.stopListening()
        table = BeaconTable()
    }
}
