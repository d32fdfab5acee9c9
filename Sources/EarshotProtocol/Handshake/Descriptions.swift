/// What a node that was found by radio advertises: the strings of its TXT record.
package struct Description: Equatable, Sendable {
    /// As the handshake proved it.
    package let node: NamedNode
    package let service: String
    package let address: Address
    package let strings: [[UInt8]]
}

/// Asks the listeners that a radio hears what they advertise, and answers the same question.
///
/// A radio's advertisement has room only for where to dial. Its stage is `awaitingDescription`, and only `closing` follows.
final class Descriptions {
    private struct Key: Hashable {
        let address: Address
        let service: String
    }

    /// A listener that is in sight, as one that may advertise one service.
    private struct Listener {
        /// It changes whenever the answer would.
        var token: UInt32
        /// Nil once it has answered for this token.
        var nextTry: Instant?
        var backOff = Timing.redial
        var answer: Description?
    }

    private let context: Context
    private let connections: Connections
    private let dialler: Dialler
    private let alarm: Alarm
    private var listeners = OrderedTable<Key, Listener>()
    private var asking: [(dial: Dial, key: Key, token: UInt32)] = []

    init(_ context: Context, connections: Connections, dialler: Dialler) {
        self.context = context
        self.connections = connections
        self.dialler = dialler
        alarm = Alarm(context.deadlines)
        alarm.ring = { [unowned self] in askThoseDue() }
    }

    var all: [Description] { listeners.values.compactMap(\.answer) }

    /// Replaces those that are in sight, and the services to ask them about.
    func setBeacons(_ heard: [(address: Address, token: UInt32)], services: [String]) {
        let old = exchange(&listeners, with: OrderedTable())
        for (address, token) in heard.prefix(Limits.beacons) {
            for service in services {
                let key = Key(address: address, service: service)
                var listener = old[key] ?? Listener(token: token, nextTry: alarm.after(.zero))
                if exchange(&listener.token, with: token) != token {
                    listener.nextTry = listener.nextTry ?? alarm.after(.zero)
                }
                listeners[key] = listener
            }
        }
        if old.values.compactMap(\.answer) != all { context.signal(.descriptions) }
    }

    /// The node has been hidden, shown or resumed. Asking a listener shows it our key, so a hidden node asks none.
    func reconsider() {
        for (dial, _, _) in asking where context.isHidden { dialler.fail(dial, Failure(.cancelled)) }
        if !listeners.isEmpty { alarm.after(.zero) }
    }

    private func askThoseDue() {
        guard !context.isSuspended, !context.isHidden else { return }
        // The longest waiting first, so that some which keep changing cannot hold every turn.
        let due = zip(listeners.keys, listeners.values).filter { alarm.isDue($1.nextTry) }
            .sorted { $0.1.nextTry ?? .zero < $1.1.nextTry ?? .zero }
        for (key, listener) in due
        where asking.count < Limits.beaconsAsked && !asking.contains(where: { $0.key == key }) {
            let target = Target(key: nil, addresses: [key.address])
            asking.append(
                (dialler.start(.describe, to: target, service: key.service, timeout: Timing.step), key, listener.token))
        }
    }

    func handle(_ event: Dialler.Event, of dial: Dial) {
        switch event {
        case .answered(let connection, _):
            connection.enter(.awaitingDescription)
            connection.send(.describe)
        case .failed(let failure): asked(by: dial, .failure(failure))
        case .portClosed: break
        }
    }

    func receive(_ strings: [[UInt8]], from peer: NamedNode, on connection: Connection) {
        if let (dial, key, _) = asking.first(where: { $0.dial.winner === connection }) {
            dialler.finish(dial)
            asked(
                by: dial,
                .success(Description(node: peer, service: key.service, address: key.address, strings: strings)))
        }
        connections.close(connection)
    }

    /// A node says of itself only what it advertises anyway.
    func describe(_ service: String, on connection: Connection) {
        guard let strings = context.advertised[service] else { return connections.refuse(connection, .notListening) }
        connections.close(connection, after: .description(strings))
    }

    private func asked(by dial: Dial, _ result: Result<Description, Failure>) {
        guard let index = asking.firstIndex(where: { $0.dial === dial }) else { return }
        let (_, key, token) = asking.remove(at: index)
        // Another may be waiting for its turn.
        alarm.after(.zero)
        guard var listener = listeners[key] else { return }
        let before = listener.answer
        if case .failure(let failure) = result, ![.peer(.notListening), .reachedSelf].contains(failure.cause) {
            // It is still heard, so what it said last is the best that we know.
            listener.nextTry = alarm.after(listener.backOff)
            listener.backOff = min(listener.backOff * 2, Timing.longestBackOff)
        } else {
            listener.answer = try? result.get()
            (listener.nextTry, listener.backOff) = (listener.token == token ? nil : context.now, Timing.redial)
        }
        listeners[key] = listener
        if listener.answer != before { context.signal(.descriptions) }
    }
}
