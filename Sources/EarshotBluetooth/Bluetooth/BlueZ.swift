import EarshotBus
import EarshotPOSIX
import EarshotSystem

/// Follows BlueZ as it comes and goes, and picks the adapter to use.
final class BlueZ {
    static let service = "org.bluez"
    static let adapterInterface = "org.bluez.Adapter1"
    static let advertisingInterface = "org.bluez.LEAdvertisingManager1"
    private static let deviceInterface = "org.bluez.Device1"
    private static let objectManager = "org.freedesktop.DBus.ObjectManager"
    private static let notRunning = "BlueZ is not running. Install it, and start it with: systemctl start bluetooth"

    struct Adapter: Equatable {
        /// BlueZ's unique name on the bus, so that a new run of it gives a new adapter.
        var owner: String
        var path: String
        var address: DeviceAddress
    }

    enum Event {
        /// The devices that BlueZ knows follow, if the adapter is a new one.
        case adapter(Adapter)
        case unavailable(String)
        case added(device: String, BusValue)
        case changed(device: String, BusValue)
        case removed(device: String)
    }

    let bus: Bus
    private let wantedAdapter: String?
    private let report: (Event) -> Void
    private var owner: String?
    private var adapter: Adapter?
    private var needsSurvey = false

    init(bus: Bus, wantedAdapter: String?, report: @escaping (Event) -> Void) {
        self.bus = bus
        self.wantedAdapter = wantedAdapter
        self.report = report
        bus.onSignal = { [weak self] in self?.received($0) }
        bus.subscribe(to: "sender='\(BusCall.busName)',member='NameOwnerChanged',arg0='\(Self.service)'")
        bus.subscribe(to: "sender='\(Self.service)',interface='\(Self.objectManager)'")
        for interface in [Self.adapterInterface, Self.deviceInterface] {
            bus.subscribe(to: "sender='\(Self.service)',member='PropertiesChanged',arg0='\(interface)'")
        }
        survey()
    }

    /// Looks again after a failure whose end no signal announces.
    func retry() {
        if exchange(&needsSurvey, with: false) { survey() }
    }

    /// Adapters seldom change, so each change is met by asking for everything again.
    private func survey() {
        let call = BusCall(service: Self.service, path: "/", interface: Self.objectManager, member: "GetManagedObjects")
        bus.call(call) { [weak self] result in
            switch result {
            case .success(let reply): self?.surveyed(reply)
            case .failure(let error):
                self?.lose(Self.explain(error), retrying: !error.isServiceMissing && !error.isDenial)
            }
        }
    }

    /// The first adapter that can do the job, or why there is none.
    static func choose(among objects: BusValue, wanted: String?) -> Result<(String, DeviceAddress), Obstacle> {
        let adapters = objects.entries.compactMap { path, interfaces in
            path.text.flatMap { path in interfaces[adapterInterface].map { (path, interfaces, $0) } }
        }
        .filter { path, _, _ in wanted.map { path.hasSuffix("/\($0)") } ?? true }
        .sorted { ($0.0.count, $0.0) < ($1.0.count, $1.0) }
        guard !adapters.isEmpty else {
            let named = wanted.map { " named \"\($0)\", which EARSHOT_BLUETOOTH_ADAPTER asks for" } ?? ""
            return .failure(Obstacle(text: "This device has no Bluetooth adapter\(named)."))
        }
        let powered = adapters.filter { $0.2["Powered"]?.isTrue == true }
        guard !powered.isEmpty else {
            return .failure(Obstacle(text: "Bluetooth is switched off. Switch it on with: bluetoothctl power on"))
        }
        for (path, interfaces, properties) in powered where interfaces[advertisingInterface] != nil {
            if let address = DeviceAddress(properties: properties) { return .success((path, address)) }
        }
        return .failure(Obstacle(text: "The Bluetooth adapter has no Low Energy, which came with Bluetooth 4.0."))
    }

    struct Obstacle: Error, Equatable {
        var text: String
    }

    private static func explain(_ error: BusError) -> String {
        if error.isServiceMissing { return notRunning }
        if error.isDenial { return "This user may not use BlueZ. On many systems, joining the group bluetooth helps." }
        return "BlueZ does not answer: \(error.message)"
    }

    private func surveyed(_ reply: BusMessage) {
        owner = reply.sender
        switch Self.choose(among: reply[0], wanted: wantedAdapter) {
        case .failure(let obstacle): lose(obstacle.text)
        case .success(let (path, address)):
            let chosen = Adapter(owner: reply.sender, path: path, address: address)
            guard exchange(&adapter, with: chosen) != chosen else { return }
            report(.adapter(chosen))
            for (path, interfaces) in reply[0].entries { added(path.text ?? "", interfaces) }
        }
    }

    /// Lets go of the adapter, until a survey finds it again.
    func lose(_ reason: String, retrying: Bool = false) {
        (adapter, needsSurvey) = (nil, retrying)
        report(.unavailable(reason))
    }

    private func received(_ signal: BusMessage) {
        if signal.sender == BusCall.busName, signal.member == "NameOwnerChanged" {
            owner = nil
            return signal[2].text == "" ? lose(Self.notRunning) : survey()
        }
        guard signal.sender == owner else { return }
        let adapterParts = [Self.adapterInterface, Self.advertisingInterface]
        switch signal.member {
        case "InterfacesAdded":
            if adapterParts.contains(where: { signal[1][$0] != nil }) { survey() }
            added(signal[0].text ?? "", signal[1])
        case "InterfacesRemoved":
            let (path, interfaces) = (signal[0].text ?? "", signal[1].elements.compactMap(\.text))
            if interfaces.contains(Self.deviceInterface) { report(.removed(device: path)) }
            if interfaces.contains(where: adapterParts.contains) { adapterChanged(path, isUsable: false) }
        case "PropertiesChanged" where signal[0].text == Self.adapterInterface:
            if let powered = signal[1]["Powered"] { adapterChanged(signal.path, isUsable: powered.isTrue) }
        case "PropertiesChanged" where signal[0].text == Self.deviceInterface:
            report(.changed(device: signal.path, signal[1]))
        default: break
        }
    }

    private func adapterChanged(_ path: String, isUsable: Bool) {
        // It may be back by the time of the survey, but with no scan and no advertisement of ours.
        if !isUsable, path == adapter?.path { adapter = nil }
        survey()
    }

    private func added(_ path: String, _ interfaces: BusValue) {
        guard let adapter, let device = interfaces[Self.deviceInterface], device["Adapter"]?.text == adapter.path
        else { return }
        report(.added(device: path, device))
    }
}
