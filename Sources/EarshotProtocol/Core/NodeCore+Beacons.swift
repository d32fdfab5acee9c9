/// A listener that a radio has heard, as one that may advertise one service.
struct Beacon {
    struct Key: Hashable {
        let address: Address
        let service: String
    }

    var token: UInt32
    /// Nil once it has answered for this token.
    var nextTry: Instant?
    var backOff = Timing.redial
    var answer: Description?
}

/// What a node that was found by radio advertises: the strings of its TXT record.
package struct Description: Equatable, Sendable {
    /// As the handshake proved it.
    package let node: NamedNode
    package let service: String
    package let address: Address
    package let strings: [[UInt8]]
}

// A radio's advertisement has room only for where to dial. The rest is fetched over a connection.
extension NodeCore {
    package var descriptions: [Description] { beacons.values.compactMap(\.answer) }

    /// Replaces those that are in sight, and the services to ask them about.
    package func setBeacons(_ heard: [(address: Address, token: UInt32)], services: [String]) {
        let old = exchange(&beacons, with: OrderedTable())
        for (address, token) in heard.prefix(Limits.beacons) {
            for service in services {
                let key = Beacon.Key(address: address, service: service)
                var beacon = old[key] ?? Beacon(token: token, nextTry: after(.zero))
                if exchange(&beacon.token, with: token) != token { beacon.nextTry = beacon.nextTry ?? after(.zero) }
                beacons[key] = beacon
            }
        }
        if old.values.compactMap(\.answer) != descriptions { signal(.descriptions) }
    }

    /// Asking a beacon shows it our key, so a hidden node asks none.
    package func setHidden(_ isOn: Bool) {
        isHidden = isOn
        for attempt in attempts.values where isOn && attempt.beacon != nil {
            finish(attempt, .failure(Failure(.cancelled)))
        }
        // A stranger could open a connection early, and shake hands afterwards.
        for connection in connections.values where isOn && !connection.isOutgoing {
            if case .securing = connection.phase { close(connection) }
        }
        wake(at: now)
    }

    func tickBeacons() {
        guard !isSuspended, !isHidden, beacons.count > 0 else { return }
        var asking = attempts.values.compactMap(\.beacon)
        // The longest waiting first, so that some which keep changing cannot hold every turn.
        let due = zip(beacons.keys, beacons.values).filter { isDue($1.nextTry) }
            .sorted { $0.1.nextTry ?? now < $1.1.nextTry ?? now }
        for (key, beacon) in due where !asking.contains(key) && asking.count < Limits.beaconsAsked {
            asking.append(key)
            start(
                .describe(key, token: beacon.token), to: Target(key: nil, addresses: [key.address]),
                service: key.service, timeout: Timing.step)
        }
    }

    /// A node says of itself only what it advertises anyway.
    func describe(to greeting: Greeting, on connection: Connection) {
        guard let strings = advertised[greeting.service] else { return refuse(connection, .notListening) }
        close(connection, after: .description(strings))
    }

    func asked(_ key: Beacon.Key, token: UInt32, _ result: Result<Outcome, Failure>) {
        // Another may be waiting for its turn.
        wake(at: now)
        guard var beacon = beacons[key] else { return }
        let before = beacon.answer.take()
        if case .success(.described(let node, let strings)) = result {
            beacon.answer = Description(node: node, service: key.service, address: key.address, strings: strings)
        }
        if case .failure(let failure) = result, ![.peer(.notListening), .reachedSelf].contains(failure.cause) {
            // It is still heard, so what it said last is the best that we know.
            beacon.answer = before
            beacon.nextTry = after(beacon.backOff)
            beacon.backOff = min(beacon.backOff * 2, Timing.longestBackOff)
        } else {
            (beacon.nextTry, beacon.backOff) = (beacon.token == token ? nil : now, Timing.redial)
        }
        beacons[key] = beacon
        if beacon.answer != before { signal(.descriptions) }
    }
}
