import Earshot

/// One side of one move to direct Wi-Fi, from the first question until the earlier network is back.
actor Move {
    let peer: Peer
    private let onProblem: @Sendable (EarshotError) -> Void
    private var starting: Task<Activation, any Error>?
    private var activation: Activation?
    private var ending: Task<Void, Never>?
    private(set) var isAgreed = false
    private var hasMemberEnded = false

    /// - Parameter onProblem: Told if the earlier network does not come back, which no cancelled caller would hear.
    init(peer: Peer, onProblem: @escaping @Sendable (EarshotError) -> Void) {
        self.peer = peer
        self.onProblem = onProblem
    }

    var isOver: Bool { ending != nil }
    var hasNetwork: Bool { activation != nil }
    /// Whether its network was up, and has gone.
    var hasLostNetwork: Bool { get async { await activation?.isUp == false } }

    func agree() { isAgreed = true }
    /// True only the first time, so that a member cannot pile up tasks.
    func noteMembersEnd() -> Bool { !exchange(&hasMemberEnded, with: true) }

    /// After a failure it may be called again.
    func start(_ network: WiFiNetwork, as role: WiFiProfile.Role) async throws {
        guard network.isOurs else {
            throw EarshotError(.invalidData, "\(peer) named a network that is not a temporary one.", peers: [peer])
        }
        guard starting == nil, ending == nil else { throw EarshotError.moveHasEnded(with: peer) }
        let task = Task { try await Activation.start(network, as: role, ifStranded: onProblem) }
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

    /// Returns once the earlier network is back.
    func end() async {
        let task =
            ending
            ?? Task { [starting, onProblem] in
                starting?.cancel()
                // A start that fails has restored the network itself.
                guard let activation = try? await starting?.value else { return }
                do { try await activation.end() } catch { (error as? EarshotError).map(onProblem) }
            }
        ending = task
        await task.value
    }
}

extension EarshotError {
    static func moveHasEnded(with peer: Peer) -> EarshotError {
        EarshotError(.disconnected, "The move to direct Wi-Fi with \(peer) has been called off.", peers: [peer])
    }
}
