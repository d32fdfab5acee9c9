/// Commit, exchange, reveal, confirm (RFC 6189, 4.4.1.1).
///
/// The dialler is bound to its nonce before it sees the listener's, and the listener chooses before it sees the
/// dialler's. So someone in the middle cannot search for two connections with equal digits: each try is one guess.
struct Pairing {
    private enum State {
        case awaitingNonce
        case awaitingReveal(commitment: [UInt8])
        case comparing
    }

    private var state: State
    private let nonce: [UInt8]
    private let exporter: [UInt8]
    private let keys: [UInt8]
    private var isConfirmedHere = false
    private var confirmedAddresses: [Address]?
    private(set) var digits: String?

    /// The peer's addresses, once both people have confirmed.
    var result: [Address]? { isConfirmedHere ? confirmedAddresses : nil }

    /// Starts as the dialler, or as the listener when given the dialler's commitment.
    static func start(
        commitment: [UInt8]?, dialler: KeyID, listener: KeyID, exporter: [UInt8], crypto: Crypto
    ) -> (Pairing, first: Frame) {
        let nonce = crypto.random(32)
        let state = commitment.map(State.awaitingReveal) ?? .awaitingNonce
        let pairing = Pairing(state: state, nonce: nonce, exporter: exporter, keys: dialler.bytes + listener.bytes)
        return (pairing, commitment == nil ? .pairCommit(pairing.commitment(to: nonce, crypto)) : .pairNonce(nonce))
    }

    /// Gives the reply, if there is one.
    mutating func receive(_ frame: Frame, crypto: Crypto) throws(Violation) -> Frame? {
        switch (state, frame) {
        case (.awaitingNonce, .pairNonce(let theirs)):
            compare(nonces: nonce + theirs, crypto)
            return .pairReveal(nonce)
        case (.awaitingReveal(let promised), .pairReveal(let theirs)):
            guard commitment(to: theirs, crypto) == promised else { throw Violation("it broke its commitment") }
            compare(nonces: theirs + nonce, crypto)
        case (.comparing, .pairConfirm(let addresses)) where confirmedAddresses == nil:
            confirmedAddresses = addresses
        default:
            throw Violation("a frame out of turn in pairing")
        }
        return nil
    }

    /// Says whether the peer is now to be told.
    mutating func confirm() -> Bool {
        guard digits != nil, !isConfirmedHere else { return false }
        isConfirmedHere = true
        return true
    }

    private func commitment(to nonce: [UInt8], _ crypto: Crypto) -> [UInt8] {
        crypto.sha256(Array("earshot pairing commitment".utf8) + exporter + nonce)
    }

    private mutating func compare(nonces: [UInt8], _ crypto: Crypto) {
        let mac = crypto.hmac(exporter, Array("earshot pairing digits".utf8) + keys + nonces)
        let number = mac.prefix(8).reduce(UInt64(0)) { $0 << 8 | UInt64($1) }
        digits = String(String(1_000_000 + number % 1_000_000).dropFirst())
        state = .comparing
    }
}

/// Counts pairing attempts for the whole node, since a new identity costs an attacker nothing.
struct PairingAllowance {
    private var attempts: [Instant] = []

    mutating func isUsedUp(now: Instant) -> Bool {
        attempts.removeAll { $0 + Timing.pairingAttemptWindow <= now }
        return attempts.count >= Limits.pairingAttempts
    }

    mutating func began(now: Instant) { attempts.append(now) }
    mutating func succeeded() { _ = attempts.popLast() }
}
