import Earshot

extension Output {
    /// Tells when a member's link moves, until it is cancelled. Starting on the network goes without saying.
    func reportPaths(of session: Session) async {
        async let _ = reportRelays(of: session)
        var known: [Peer: LinkPath] = [:]
        for await paths in session.paths {
            for (peer, path) in paths where path != known[peer, default: .network] && path != .relay {
                status(
                    "path", ["peer": .peer(peer), "path": .string(path.rawValue)],
                    text: "\(peer) is reached over \(path == .bluetooth ? "Bluetooth" : "the network").")
            }
            known = paths
        }
    }

    private func reportRelays(of session: Session) async {
        var known: [Peer: Peer] = [:]
        for await relays in session.relays {
            for (peer, relay) in relays where relay != known[peer] {
                status(
                    "path", ["peer": .peer(peer), "path": .string(LinkPath.relay.rawValue), "via": .peer(relay)],
                    text: "\(peer) is reached through \(relay), which cannot read what it passes on.")
            }
            known = relays
        }
    }

    func movingToWiFi(with peer: Peer) {
        status("direct", ["peer": .peer(peer)], text: "Setting up direct Wi-Fi with \(peer)…")
    }
}
