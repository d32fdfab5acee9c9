import Earshot

/// The VPNs that NetworkManager ran at one moment. It ends those whose network goes, and starts none again by itself.
struct Tunnels: Sendable {
    private struct Tunnel: Sendable {
        let name: String
        let profile: String
        let active: String
    }

    /// The last `NMActiveConnectionState` in which a connection is wanted: later ones are on their way out.
    private static let activated: UInt32 = 2

    private let tunnels: [Tunnel]

    init(runningIn manager: NetworkManager) async throws {
        var tunnels: [Tunnel] = []
        for path in try await manager.properties()["ActiveConnections"]?.elements.compactMap(\.text) ?? [] {
            guard let active = try await manager.propertiesIfPresent(of: path, interface: ".Connection.Active"),
                ["vpn", "wireguard"].contains(active["Type"]?.text), active["State"]?.number ?? .max <= Self.activated,
                let profile = active["Connection"]?.text
            else { continue }
            tunnels.append(Tunnel(name: active["Id"]?.text ?? "", profile: profile, active: path))
        }
        self.tunnels = tunnels
    }

    /// Starts those that have ended since, and gives the names of those that did not come up.
    func restart(through manager: NetworkManager, comesUp: (String?) async throws -> Bool) async -> [String] {
        var failed: [String] = []
        for tunnel in tunnels {
            do {
                // One may have survived, or be started along with the network.
                var active = try await Tunnels(runningIn: manager).tunnels.first { $0.profile == tunnel.profile }?
                    .active
                if active == nil {
                    active = try await manager.call(
                        "ActivateConnection", .path(tunnel.profile), .path("/"), .path("/"))[0].text
                }
                if try await comesUp(active) { continue }
            } catch {}
            failed.append(tunnel.name)
        }
        return failed
    }

    var isEmpty: Bool { tunnels.isEmpty }
}
