import Earshot

/// A Wi-Fi interface that NetworkManager manages, as it was when it was looked at.
struct WiFiDevice: Sendable {
    /// NetworkManager's `NMDeviceState`.
    enum State {
        static let disconnected: UInt32 = 30
        static let activated: UInt32 = 100
        static let deactivating: UInt32 = 110
        static let failed: UInt32 = 120
    }

    private static let wifiType: UInt32 = 2
    private static let accessPointCapability: UInt32 = 0x40

    let path: String
    let interface: String
    /// The path of the profile that is in use.
    let profile: String?
    /// Why it cannot host, if so.
    let hostingObstacle: EarshotError?
    /// Whether checkpoints can be made with no request for a password.
    let mayCheckpoint: Bool

    /// The best one for a temporary network: one that can host, and of those one that is idle.
    /// - Throws: If there is none, or this user could not even join a network with it.
    static func choose(through manager: NetworkManager) async throws -> WiFiDevice {
        let root = try await manager.properties()
        let permissions = try await manager.call("GetPermissions")[0]
        let permission = { (name: String) in permissions["\(NetworkManager.service).\(name)"]?.text }
        let mayTry = { (name: String) in permission(name) == "yes" || permission(name) == "auth" }
        var (usable, hasWiFi) = ([WiFiDevice](), false)
        for path in root["Devices"]?.elements.compactMap(\.text) ?? [] {
            guard let device = try await manager.propertiesIfPresent(of: path, interface: ".Device"),
                device["DeviceType"]?.number == wifiType, let interface = device["Interface"]?.text
            else { continue }
            hasWiFi = true
            guard device["State"]?.number ?? 0 >= State.disconnected else { continue }
            let active = try await manager.propertiesIfPresent(
                of: device["ActiveConnection"]?.text, interface: ".Connection.Active")
            if active?["Id"]?.text?.hasPrefix(WiFiNetwork.prefix) == true {
                throw EarshotError(.busy, "The Wi-Fi is in use for another of Earshot's temporary networks.")
            }
            let wireless = try await manager.propertiesIfPresent(of: path, interface: ".Device.Wireless")
            var obstacle = mayTry("wifi.share.protected") ? nil : EarshotError.notPermittedToChangeWiFi
            if (wireless?["WirelessCapabilities"]?.number ?? 0) & accessPointCapability == 0 {
                obstacle = EarshotError(
                    .unavailable, "The Wi-Fi chip of \(interface.escapedForDisplay) cannot host a network.")
            }
            usable.append(
                WiFiDevice(
                    path: path, interface: interface, profile: active?["Connection"]?.text, hostingObstacle: obstacle,
                    mayCheckpoint: permission("checkpoint-rollback") == "yes"))
        }
        guard let best = usable.min(by: { $0.rank < $1.rank }) else {
            throw absence(hasWiFi: hasWiFi, isOn: root["WirelessEnabled"]?.isTrue == true)
        }
        guard mayTry("network-control"), mayTry("settings.modify.system") else {
            throw EarshotError.notPermittedToChangeWiFi
        }
        return best
    }

    /// Looks, and changes nothing.
    static func survey() async throws -> WiFiDevice {
        let manager = try await NetworkManager.connect()
        defer { manager.close() }
        return try await choose(through: manager)
    }

    private var rank: Int { (hostingObstacle == nil ? 0 : 2) + (profile == nil ? 0 : 1) }

    private static func absence(hasWiFi: Bool, isOn: Bool) -> EarshotError {
        guard hasWiFi else { return EarshotError(.unavailable, "NetworkManager knows of no Wi-Fi on this device.") }
        guard isOn else {
            return EarshotError(.unavailable, "Wi-Fi is switched off. Switch it on with: nmcli radio wifi on")
        }
        return EarshotError(.unavailable, "NetworkManager cannot use the Wi-Fi. See why with: nmcli device")
    }
}
