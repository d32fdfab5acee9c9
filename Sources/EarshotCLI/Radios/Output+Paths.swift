import Earshot

extension Output {
    /// Tells when a member's link moves, until it is cancelled. Starting on the network goes without saying.
    func reportPaths(of session: Session) async {
        var known: [Peer: LinkPath] = [:]
        for await paths in session.paths {
            for (peer, path) in paths where path != known[peer, default: .network] {
                status(
                    "path", ["peer": .peer(peer), "path": .string(path.rawValue)],
                    text: "\(peer) is reached over \(path == .bluetooth ? "Bluetooth" : "the network").")
            }
            known = paths
        }
    }

    func movingToWiFi(with peer: Peer) {
        status("direct", ["peer": .peer(peer)], text: "Setting up direct Wi-Fi with \(peer)…")
    }
}
