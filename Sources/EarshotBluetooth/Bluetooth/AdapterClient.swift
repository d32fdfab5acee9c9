import EarshotBus

/// Brings one adapter's scan and our advertisement on it into line with what is wanted, one call at a time for each.
final class AdapterClient {
    private struct Registration {
        var path: String
        var announcement: Announcement
    }

    private let bus: Bus
    private let adapter: BlueZ.Adapter
    private let objectPrefix: String
    private var serial = 0
    private var registration: Registration?
    private var isScanning = false
    private var isChangingScan = false
    private var isChangingAdvertisement = false
    private(set) var scanFailure: BusError?
    private(set) var advertisingFailure: BusError?
    /// Called when either failure has come or gone.
    var onFailureChange: (() -> Void)?

    var wantsScan = false { didSet { if wantsScan != oldValue { settleScan() } } }
    var announcement: Announcement? { didSet { if announcement != oldValue { settleAdvertisement() } } }

    /// - Parameter generation: Keeps its objects apart from those of an earlier client, which may still be leaving.
    init(bus: Bus, adapter: BlueZ.Adapter, generation: Int) {
        self.bus = bus
        self.adapter = adapter
        objectPrefix = "/earshot/advertisement\(generation)_"
        bus.onCall = { [weak self] in self?.answer($0) }
    }

    /// Tries again what has failed.
    func retry() {
        settleScan()
        settleAdvertisement()
    }

    /// Undoes both at once. BlueZ takes calls in order, so a later client's come after these.
    func withdraw() {
        onFailureChange = nil
        if isScanning || isChangingScan { bus.call(call("StopDiscovery")) }
        if let registration { bus.call(advertisingCall("UnregisterAdvertisement", .path(registration.path))) }
    }

    private func settleScan() {
        guard !isChangingScan else { return }
        guard wantsScan != isScanning else { return set(\.scanFailure, nil) }
        isChangingScan = true
        let starts = wantsScan
        if starts {
            // Repeats are what tells that a device is still there. A filter by UUID crashes BlueZ 5.87.
            let filter = BusValue.properties(["Transport": .string("le"), "DuplicateData": .bool(true)])
            bus.call(call("SetDiscoveryFilter", filter))
        }
        bus.call(call(starts ? "StartDiscovery" : "StopDiscovery")) { [weak self] result in
            guard let self else { return }
            isChangingScan = false
            if starts, wantsScan, case .failure(let error) = result {
                // BlueZ may count us as scanning all the same, and would then refuse the next try.
                bus.call(call("StopDiscovery"))
                return set(\.scanFailure, error)
            }
            isScanning = starts
            settleScan()
        }
    }

    private func settleAdvertisement() {
        guard !isChangingAdvertisement else { return }
        guard announcement != registration?.announcement else { return set(\.advertisingFailure, nil) }
        let change: BusCall
        if let old = registration.take() {
            change = advertisingCall("UnregisterAdvertisement", .path(old.path))
        } else if let announcement {
            serial += 1
            let path = "\(objectPrefix)\(serial)"
            registration = Registration(path: path, announcement: announcement)
            change = advertisingCall("RegisterAdvertisement", .path(path), .properties([:]))
        } else {
            return
        }
        isChangingAdvertisement = true
        bus.call(change) { [weak self] result in
            guard let self else { return }
            isChangingAdvertisement = false
            if case .failure(let error) = result, registration.take() != nil, announcement != nil {
                return set(\.advertisingFailure, error)
            }
            settleAdvertisement()
        }
    }

    private func answer(_ call: BusMessage) -> [BusValue]? {
        guard call.sender == adapter.owner, let registration, call.path == registration.path else { return nil }
        if call.member == "GetAll" { return [registration.announcement.properties] }
        guard call.member == "Release" else { return nil }
        // The next retry registers it again.
        self.registration = nil
        return []
    }

    private func set(_ failure: ReferenceWritableKeyPath<AdapterClient, BusError?>, _ error: BusError?) {
        if exchange(&self[keyPath: failure], with: error) != error { onFailureChange?() }
    }

    private func call(_ member: String, _ arguments: BusValue...) -> BusCall {
        BusCall(
            service: adapter.owner, path: adapter.path, interface: BlueZ.adapterInterface, member: member,
            arguments: arguments)
    }

    private func advertisingCall(_ member: String, _ arguments: BusValue...) -> BusCall {
        BusCall(
            service: adapter.owner, path: adapter.path, interface: BlueZ.advertisingInterface, member: member,
            arguments: arguments)
    }
}
