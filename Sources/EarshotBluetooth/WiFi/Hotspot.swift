import Earshot

/// A temporary WPA2 network that this device hosts, through NetworkManager.
///
/// It usually takes the device off its Wi-Fi, which ``stop()`` rejoins. Guests reach this device and each other, and
/// none of its other networks. No profile is stored: if the process dies, or releases this object,
/// NetworkManager ends the hotspot.
public final class Hotspot: Sendable, CustomStringConvertible {
    private let network: WiFiNetwork
    private let activation: Activation

    private init(network: WiFiNetwork, activation: Activation) {
        self.network = network
        self.activation = activation
    }

    /// The generated SSID.
    public var name: String { network.name }
    /// The generated WPA2 key. No description contains it.
    public var key: String { network.key }
    /// What a QR code must hold for a phone's camera to offer joining. It contains the key.
    public var qrCodeText: String { network.qrCodeText }
    /// The Wi-Fi interface that hosts it.
    public var interface: String { activation.device.interface }
    /// This device's address on it. Nil where NetworkManager cannot give out addresses, as without dnsmasq:
    /// computers can then still join, with IPv6 link-local addresses, but phones give up.
    public var ipv4Address: String? { activation.ipv4Address }
    /// After ``stop()``: whether IPv4 forwarding, which NetworkManager switched on for this, is still on.
    /// Only root can switch it off, and it is left on for a container or virtual machine that has started meanwhile.
    public var leftForwardingOn: Bool { activation.leftForwardingOn }
    /// Its name.
    public var description: String { name }

    /// Returns once others can join. After a failure, or cancelling, the earlier network is rejoined first,
    /// which can take two minutes.
    /// - Throws: `unavailable` with no NetworkManager or no chip that can host; `notPermitted`; `busy` while another
    ///   temporary network is in use; `system` if NetworkManager fails; or `unreachable` if the start failed and the
    ///   earlier network could not be rejoined.
    public static func start() async throws -> Hotspot {
        let network = WiFiNetwork.random()
        let activation = try await Activation.start(network, as: .hostWithAddresses) { throw $0 }
        return Hotspot(network: network, activation: activation)
    }

    /// Returns when the hotspot has ended, as when someone has switched Wi-Fi off. Cancelling ends only the wait.
    ///
    /// Call ``stop()`` afterwards all the same: that is what rejoins the earlier network.
    public func waitUntilEnded() async throws { try await activation.waitUntilDown() }

    /// Ends the hotspot, and returns once the earlier network and its VPNs are back. Cancelling does not cut that short.
    /// - Throws: `unreachable` if one of those did not come back. The hotspot has ended all the same.
    public func stop() async throws { try await activation.end() }
}

/// Runs `body` with a hotspot, and stops it afterwards, also after an error or cancelling.
///
/// - Throws: What ``Hotspot/start()`` or `body` throws, or else what ``Hotspot/stop()`` does.
public func withHotspot<Result>(_ body: (Hotspot) async throws -> Result) async throws -> Result {
    let hotspot = try await Hotspot.start()
    let result: Result
    do { result = try await body(hotspot) } catch {
        try? await hotspot.stop()
        throw error
    }
    try await hotspot.stop()
    return result
}
