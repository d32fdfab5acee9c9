import Earshot
import EarshotBus
import EarshotLocking

/// This device's time on a temporary network, from leaving its earlier one to being back there.
///
/// The profile is in NetworkManager's memory only, and bound to our connection to the bus. So even if this process is
/// killed, NetworkManager takes it down and forgets it, and then joins what it would by itself. For an earlier network
/// that it would not, a checkpoint rolls back unless it is put off again and again.
final class Activation: Sendable {
    private struct State {
        var active: String?
        var ipv4Address: String?
        var takeoversAtStart: Int?
        var checkpoint: (path: String, keeper: Task<Void, Never>)?
        var ending: Task<Void, any Error>?
        var tunnels: Tunnels?
        var forwarding: Forwarding?
        var leftForwardingOn = false
    }

    /// `NMActiveConnectionState`.
    private static let activated: UInt32 = 2
    /// The `NMDeviceStateReason`s of a shared mode that did not start: no dnsmasq, or its ports are taken.
    private static let sharingFailures: Set<UInt32> = [5, 18, 19]
    private static let activationTime = Duration.seconds(60)
    private static let rollbackSeconds: UInt32 = 12

    let device: WiFiDevice
    private let manager: NetworkManager
    private let watch: DeviceWatch
    private let state = Lock(State())

    /// Returns once the network is up. After a failure, or cancelling, the earlier network is restored first.
    /// - Parameter ifStranded: Told if that restoring fails too, along with the first failure.
    static func start(
        _ network: WiFiNetwork, as role: WiFiProfile.Role, ifStranded: (EarshotError) throws -> Void
    ) async throws -> Activation {
        let watch = DeviceWatch()
        let manager = try await NetworkManager.connect(onSignal: watch.received)
        let activation: Activation
        do {
            let device = try await WiFiDevice.choose(through: manager)
            if role != .guest, let obstacle = device.hostingObstacle { throw obstacle }
            watch.trust(try await manager.subscribe(toDevice: device.path))
            activation = Activation(device: device, manager: manager, watch: watch)
        } catch {
            manager.close()
            throw error
        }
        do { try await activation.bringUp(network, as: role) } catch {
            let cause = (error as? EarshotError).map { "\($0.message) " } ?? ""
            do { try await activation.end() } catch let stranded as EarshotError {
                try ifStranded(EarshotError(stranded.code, cause + stranded.message, cause: error))
            }
            throw error
        }
        return activation
    }

    private init(device: WiFiDevice, manager: NetworkManager, watch: DeviceWatch) {
        self.device = device
        self.manager = manager
        self.watch = watch
    }

    deinit {
        state.withLock(\.checkpoint)?.keeper.cancel()
        manager.close()
    }

    var ipv4Address: String? { state.withLock(\.ipv4Address) }

    var leftForwardingOn: Bool { state.withLock(\.leftForwardingOn) }

    var isUp: Bool {
        get async { (try? await phase(of: state.withLock(\.active))) == Self.activated }
    }

    private func lookUpIPv4Address() async throws -> String? {
        let active = try await manager.propertiesIfPresent(
            of: state.withLock(\.active), interface: ".Connection.Active")
        let settings = try await manager.propertiesIfPresent(of: active?["Ip4Config"]?.text, interface: ".IP4Config")
        return settings?["AddressData"]?.elements.first?["address"]?.text
    }

    /// Returns when the network has gone, by anyone's doing.
    func waitUntilDown() async throws {
        _ = try await watch.wait { await isUp ? nil : () }
        try Task.checkCancellation()
    }

    /// Returns once the earlier network and its VPNs are back. It runs once, and cancelling does not cut it short.
    func end() async throws {
        let ending = state.withLock { state in
            let task = state.ending ?? Task { try await restore() }
            state.ending = task
            return task
        }
        try await ending.value
    }

    private func bringUp(_ network: WiFiNetwork, as role: WiFiProfile.Role) async throws {
        let tunnels = try await Tunnels(runningIn: manager)
        let forwarding = role == .hostWithAddresses ? Forwarding() : nil
        state.withLock { ($0.tunnels, $0.forwarding) = (tunnels, forwarding) }
        try await guardEarlierNetwork()
        var isUp = try await activate(WiFiProfile(network: network, role: role, interface: device.interface))
        if !isUp, role == .hostWithAddresses, watch.failure.map(Self.sharingFailures.contains) == true {
            isUp = try await activate(WiFiProfile(network: network, role: .host, interface: device.interface))
        }
        guard isUp else {
            let job = role == .guest ? "join the other device's network" : "host a network"
            let reason = watch.failure.map { "NetworkManager's reason \($0)" } ?? "it did not come up"
            throw EarshotError(
                role == .guest ? .unreachable : .unavailable,
                "\(device.interface.escapedForDisplay) could not \(job) (\(reason)). See: journalctl -u NetworkManager")
        }
        state.withLock { $0.takeoversAtStart = watch.takeovers }
        let address = try await lookUpIPv4Address()
        state.withLock { $0.ipv4Address = address }
    }

    private func activate(_ profile: WiFiProfile) async throws -> Bool {
        try Task.checkCancellation()
        let options = BusValue.properties(["persist": .string("volatile"), "bind-activation": .string("dbus-client")])
        // In a task of its own: to undo the call, one must know its outcome.
        let adding = Task {
            try await manager.call(
                "AddAndActivateConnection2", profile.settings, .path(device.path), .path("/"), options)
        }
        let active = try await adding.value[1].text
        state.withLock { $0.active = active }
        return try await comesUp(active)
    }

    private func comesUp(_ active: String?) async throws -> Bool {
        let outcome = try await watch.wait(atMost: Self.activationTime) {
            let phase = try await phase(of: active) ?? .max
            return phase < Self.activated ? nil : phase == Self.activated
        }
        return outcome ?? false
    }

    private func phase(of active: String?) async throws -> UInt32? {
        try await manager.propertiesIfPresent(of: active, interface: ".Connection.Active")?["State"]?.number
    }

    /// A network that connects by itself gets no checkpoint, whose rollback would interrupt it a second time.
    private func guardEarlierNetwork() async throws {
        guard let profile = device.profile, device.mayCheckpoint,
            let settings = try? await manager.call("GetSettings", on: profile, interface: ".Settings.Connection")[0],
            settings["connection"]?["autoconnect"]?.isFalse == true
        else { return }
        let (devices, seconds) = (BusValue.array(of: "o", [.path(device.path)]), BusValue.uint32(Self.rollbackSeconds))
        // It fails if somebody else has one for this device, which then serves as well.
        let creating = Task { try? await manager.call("CheckpointCreate", devices, seconds, .uint32(0))[0].text }
        guard let path = await creating.value else { return }
        let keeper = Task { [manager] in
            while (try? await Task.sleep(for: .seconds(Self.rollbackSeconds) / 4)) != nil {
                _ = try? await manager.call("CheckpointAdjustRollbackTimeout", .path(path), seconds)
            }
        }
        state.withLock { $0.checkpoint = (path, keeper) }
    }

    private func restore() async throws {
        defer { manager.close() }
        let before = state.withLock(\.self)
        // If the person has chosen another network meanwhile, it stays.
        let isTakenOver = before.takeoversAtStart.map { watch.takeovers > $0 } ?? false
        let earlier = before.active != nil && !isTakenOver ? device.profile : nil
        var returning: Result<String?, any Error>?
        if let earlier {
            do {
                let reply = try await manager.call("ActivateConnection", .path(earlier), .path(device.path), .path("/"))
                returning = .success(reply[0].text)
            } catch { returning = .failure(error) }
        }
        if let (path, keeper) = before.checkpoint {
            keeper.cancel()
            _ = try? await manager.call("CheckpointDestroy", .path(path))
        }
        if let active = before.active {
            if (try? returning?.get()) == nil { _ = try? await manager.call("DeactivateConnection", .path(active)) }
            _ = try? await watch.wait(atMost: Self.activationTime) { try await phase(of: active) == nil ? () : nil }
        }
        let isForwardingOff = before.forwarding?.restore() ?? true
        state.withLock { $0.leftForwardingOn = !isForwardingOff }
        if let returning, (try? await comesUp(returning.get())) != true {
            let vpn = before.tunnels?.isEmpty == false ? ", and then start the VPN again" : ""
            throw EarshotError(
                .unreachable,
                "The temporary network has ended, but \(device.interface.escapedForDisplay) could not rejoin the earlier one. Rejoin it in the Wi-Fi settings\(vpn)."
            )
        }
        guard before.active != nil, let tunnels = before.tunnels, !tunnels.isEmpty else { return }
        if isTakenOver {
            let chosen = try? await manager.properties(of: device.path, interface: ".Device")["ActiveConnection"]?.text
            _ = try? await comesUp(chosen)
        }
        let failed = await tunnels.restart(through: manager, comesUp: comesUp)
        guard !failed.isEmpty else { return }
        let names = failed.map { "\"\($0.escapedForDisplay)\"" }.joined(separator: " and ")
        throw EarshotError(
            .unreachable,
            "The temporary network has ended, but the VPN \(names) did not start again, so traffic is outside it. Start it in the network settings."
        )
    }
}
