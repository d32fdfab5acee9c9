extension Node {
    /// Makes this node visible, or changes the info that it shows. Sessions are not touched.
    ///
    /// While it advertises, everyone on the network can see its name and peer ID.
    /// - Parameters:
    ///   - service: The node's own service type unless given.
    ///   - info: For browsers to see before they invite: at most 1,000 bytes in all, and 254 for a key with its value.
    public func advertise(service: String? = nil, info: [String: String] = [:]) throws {
        let service = try checked(service)
        try Validate.discoveryInfo(info)
        try engine.updateUnlessStopped { $0.discovery.advertise(service, info: info) }
    }

    /// Ends the advertisement. Sessions go on, and whoever has this node's address can still learn its name and invite it;
    /// ``isHidden`` stops that too.
    public func stopAdvertising(service: String? = nil) {
        engine.update { $0.discovery.advertise(service?.lowercased() ?? self.service, info: nil) }
    }

    /// Whether the node answers only those who know its ID: members, paired devices and holders of its ``link``.
    ///
    /// Anyone else finds an open port that closes with no word. While it is hidden, its advertisements rest, and it
    /// finds nobody by radio, since asking a device who it is would show it this one.
    public var isHidden: Bool {
        get { engine.update { $0.core.isHidden } }
        set {
            engine.update { state in
                engine.platform.setHidden(newValue)
                state.discovery.setHidden(newValue)
            }
        }
    }

    /// Whether others can find this node under a service type; by default the node's.
    public func isAdvertising(service: String? = nil) -> Bool {
        engine.update { !$0.core.isHidden && $0.discovery.isAdvertised(service?.lowercased() ?? self.service) }
    }

    /// Starts looking for nodes that advertise a service type, by default this node's own.
    public func browse(service: String? = nil) throws -> Browser {
        Browser(engine: engine, service: try checked(service))
    }

    package static func validated(service: String) throws -> String { try Validate.service(service) }

    func checked(_ service: String?) throws -> String { try service.map(Validate.service) ?? self.service }
}
