import Earshot

/// One side of one move to direct Wi-Fi, from the first question until the earlier network is back.
actor Move {
    let peer: Peer
    private var starting: Task<Activation, any Error>?
    private var activation: Activation?
    private var ending: Task<EarshotError?, Never>?
    private(set) var isAgreed = false

    init(peer: Peer) { self.peer = peer }

    var isOver: Bool { ending != nil }
    /// Whether its network was up, and has gone.
    var hasLostNetwork: Bool { get async { await activation?.isUp == false } }

    func agree() { isAgreed = true }

    /// After a failure it may be called again.
    func start(_ network: WiFiNetwork, as role: WiFiProfile.Role) async throws {
        guard network.isOurs else {
            throw EarshotError(.invalidData, "\(peer) named a network that is not a temporary one.", peers: [peer])
        }
        guard starting == nil, ending == nil else { throw EarshotError.moveHasEnded(with: peer) }
        let task = Task { try await Activation.start(network, as: role) }
        starting = task
        do {
            activation = try await withTaskCancellationHandler {
                try await task.value
            } onCancel: {
                task.cancel()
            }
        } catch {
            starting = nil
            throw error is CancellationError && !Task.isCancelled ? EarshotError.moveHasEnded(with: peer) : error
        }
    }

    /// Returns once the earlier network is back. The first caller is told if it is not.
    func end() async -> EarshotError? {
        if let ending {
            _ = await ending.value
            return nil
        }
        let task = Task { [starting] () -> EarshotError? in
            starting?.cancel()
            // A start that fails has restored the network, and has told its own caller.
            guard let activation = try? await starting?.value else { return nil }
            do { try await activation.end() } catch { return error as? EarshotError }
            return nil
        }
        ending = task
        return await task.value
    }
}

extension EarshotError {
    static func moveHasEnded(with peer: Peer) -> EarshotError {
        EarshotError(.disconnected, "The move to direct Wi-Fi with \(peer) has been called off.", peers: [peer])
    }
}
