/// Tries a peer's addresses in order, each with a short head start, and remembers the most telling failure.
struct AddressRace {
    private var untried: ArraySlice<Address>
    /// Addresses that lost only because another was quicker.
    private var overtaken: [Address] = []
    private(set) var nextStart: Instant
    private(set) var running: [(connection: ConnectionID, address: Address)] = []
    private(set) var failure = Failure(.transport(.unreachable("it has no address that can be dialled")))
    private var hasFailed = false
    private var answered: [ConnectionID] = []

    init(_ addresses: [Address], now: Instant) {
        let all = addresses.uniqued().prefix(Limits.addressesRaced)
        untried = all.sorted { $0.carrier < $1.carrier }[...]
        nextStart = now
    }

    /// A relay costs a third node, so it waits for a direct handshake to end, however slow that is.
    var hasUntried: Bool { untried.first.map { $0.carrier != .relay || answered.isEmpty } ?? false }
    var isLost: Bool { untried.isEmpty && running.isEmpty }

    /// Gives the next address to `dial`, if there is one.
    mutating func start(now: Instant, dial: (Address) -> ConnectionID) {
        guard let address = untried.popFirst() else { return }
        running.append((dial(address), address))
        nextStart = now + (untried.first?.carrier ?? .best).handicap
    }

    mutating func wasAnswered(on connection: ConnectionID, holdingOthersUntil time: Instant) {
        answered.append(connection)
        nextStart = time
    }

    /// Dials an address once more, beside the connection that it has.
    mutating func repeatNow(_ address: Address, now: Instant) {
        untried.insert(address, at: untried.startIndex)
        nextStart = now
    }

    mutating func lost(_ connection: ConnectionID, to newFailure: Failure, now: Instant) {
        running.removeAll { $0.connection == connection }
        answered.removeAll { $0 == connection }
        if running.isEmpty || untried.first?.carrier ?? .best == .best { nextStart = now }
        if !hasFailed || Self.weight(of: newFailure) > Self.weight(of: failure) { failure = newFailure }
        hasFailed = true
    }

    /// Gives the connections to close.
    mutating func won(by winner: ConnectionID) -> [ConnectionID] {
        let losers = running.filter { $0.connection != winner }
        overtaken = losers.map(\.address) + untried
        untried = []
        (running, answered) = ([], [])
        return losers.map(\.connection)
    }

    /// The winner was the right device but the wrong listener, so the other ports get their turn.
    mutating func reopen(avoiding port: UInt16) {
        untried = overtaken.filter { $0.port != port }[...]
        overtaken = []
    }

    private static func weight(of failure: Failure) -> Int {
        switch failure.cause {
        case .peer: 5
        // Why the peer cannot be reached directly says more than that nobody relays to it.
        case .transport where failure.address?.carrier == .relay: 0
        case .wrongIdentity, .transport(.incompatible): 4
        case .transport(.broken), .transport(.hungUp), .local: 3
        case .transport(.refused), .reachedSelf: 2
        default: 1
        }
    }
}
