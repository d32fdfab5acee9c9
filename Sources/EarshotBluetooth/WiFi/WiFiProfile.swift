import EarshotBus

/// NetworkManager's settings for one end of a temporary network.
struct WiFiProfile {
    enum Role {
        /// With IPv6 link-local addresses only, as for `guest`: no routes, no name server, no forwarding.
        case host
        /// Also gives out IPv4 addresses, which phones insist on.
        case hostWithAddresses
        case guest
    }

    private static let prohibit: UInt8 = 8
    private static let ipv4: Int32 = 2
    /// After the rule for this device's own addresses, and before any that could route.
    private static let rulePriority: UInt32 = 1
    private static let noWPS: UInt32 = 1
    private static let defaultFrameProtection: Int32 = 0
    /// Some chips are reported to host a network that nobody can join if protected management frames are offered.
    private static let noFrameProtection: Int32 = 1
    /// Allowed everywhere. Left to itself, NetworkManager may pick 13, where many chips and countries forbid hosting.
    private static let channels: [UInt32] = [1, 6, 11]

    let network: WiFiNetwork
    let role: Role
    let interface: String

    /// An `a{sa{sv}}`.
    var settings: BusValue {
        let groups: KeyValuePairs<String, BusValue> = [
            "connection": .properties([
                "id": .string(network.name), "type": .string("802-11-wireless"), "autoconnect": .bool(false),
            ]),
            "802-11-wireless": wireless,
            "802-11-wireless-security": .properties([
                "key-mgmt": .string("wpa-psk"), "psk": .string(network.key), "proto": .strings("rsn"),
                "pairwise": .strings("ccmp"), "group": .strings("ccmp"), "wps-method": .uint32(Self.noWPS),
                "pmf": .int32(role == .guest ? Self.defaultFrameProtection : Self.noFrameProtection),
            ]),
            "ipv4": role == .hostWithAddresses ? sharedIPv4 : .properties(["method": .string("disabled")]),
            "ipv6": .properties(["method": .string("link-local")]),
        ]
        return .array(of: "{sa{sv}}", groups.map { .entry(.string($0), $1) })
    }

    private var wireless: BusValue {
        let name = BusValue.bytes(network.name.utf8)
        let channel = BusValue.uint32(Self.channels[.random(in: Self.channels.indices)])
        // Every chip has 2.4 GHz. A guest probes as for a hidden network, since no scan has seen this one yet.
        return role == .guest
            ? .properties(["ssid": name, "mode": .string("infrastructure"), "hidden": .bool(true)])
            : .properties(["ssid": name, "mode": .string("ap"), "band": .string("bg"), "channel": channel])
    }

    /// Shared mode would also pass guests on to this device's other networks, so a rule refuses to route for them.
    private var sharedIPv4: BusValue {
        let rule = BusValue.properties([
            "family": .int32(Self.ipv4), "priority": .uint32(Self.rulePriority), "iifname": .string(interface),
            "action": .byte(Self.prohibit),
        ])
        return .properties([
            "method": .string("shared"), "may-fail": .bool(false), "routing-rules": .array(of: "a{sv}", [rule]),
        ])
    }
}
