import EarshotProtocol

/// Six digits for two people to compare. If they are the same on both screens, nobody is in between.
public struct PairingCode: Hashable, Sendable {
    /// The other device. Its name is its own word.
    public let peer: Peer
    /// Six decimal digits.
    public let digits: String
}

extension Node {
    /// Shows the code to the user and says whether the other screen has the same. Its task is cancelled if the other
    /// side gives up first, and it must then return.
    public typealias PairingConfirmation = @Sendable (PairingCode) async -> Bool

    /// The devices that this node trusts. It follows the trust store, whichever process changes that.
    public var pairedDevices: Latest<[PairedDevice]> { Latest(engine: engine, signal: .node) { $0.trust.devices } }

    /// Whether a device is paired, or has this node's own identity.
    public func isPaired(_ id: PeerID) -> Bool { engine.update { $0.trust.isPaired(id) } }

    /// Pairs with a device that is waiting in ``acceptPairing(confirming:)``, and stores it once both people confirm.
    ///
    /// The people have two minutes. After five attempts that failed, pairing is closed for ten minutes. Cancelling
    /// stores nothing.
    /// - Parameters:
    ///   - peer: Whom to dial.
    ///   - timeout: For reaching the peer.
    ///   - confirm: Asks the user.
    @discardableResult
    public func pair(
        with peer: some Dialable, timeout: Duration = .seconds(30), confirming confirm: @escaping PairingConfirmation
    ) async throws -> PairedDevice {
        let (destination, timeout) = try await engine.resolve(peer, within: timeout)
        let outcome = try await engine.perform { state in
            state.core.pair(
                with: destination.target, expecting: destination.expected, service: destination.service ?? service,
                timeout: timeout)
        }
        return try await finishPairing(outcome, confirm)
    }

    /// Waits for one device to pair with this one. Pairing is possible only while this call runs.
    ///
    /// Cancelling stores nothing.
    @discardableResult
    public func acceptPairing(confirming confirm: @escaping PairingConfirmation) async throws -> PairedDevice {
        try await finishPairing(try await engine.perform { $0.core.awaitPairing() }, confirm)
    }

    /// Trusts a device whose ID has come by a safe way. It holds as soon as this returns.
    ///
    /// Cancelling does not stop it, unless your own ``TrustStore`` does.
    public func trust(_ device: PairedDevice) async throws {
        try await engine.trustStore.add(device)
        try await engine.reloadTrust()
    }

    /// Trusts a device no longer. Sessions that admit `.paired` let it go.
    ///
    /// Cancelling does not stop it, unless your own ``TrustStore`` does.
    public func forget(_ id: PeerID) async throws {
        try await engine.trustStore.remove(id)
        try await engine.reloadTrust()
    }

    private func finishPairing(_ start: Outcome, _ confirm: @escaping PairingConfirmation) async throws -> PairedDevice
    {
        guard case .digits(let digits, let peer, let rest) = start else { throw EarshotError.closed }
        let outcome = try await withThrowingTaskGroup { [engine] group in
            group.addTask {
                let digitsMatch = await confirm(PairingCode(peer: Peer(peer), digits: digits))
                engine.update { $0.core.answerPairing(rest, digitsMatch: digitsMatch && !Task.isCancelled) }
            }
            defer { group.cancelAll() }
            return try await engine.outcome(of: rest)
        }
        guard case .paired(let contact) = outcome else { throw EarshotError.closed }
        let device = PairedDevice(id: PeerID(contact.key), name: contact.name).seen(as: contact)
        try await trust(device)
        return device
    }
}
