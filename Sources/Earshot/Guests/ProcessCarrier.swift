import EarshotPlatform
import EarshotProtocol

/// Connects a host and its guests, which share a loop, through memory and with no TLS. Use it on the loop only.
final class ProcessCarrier {
    /// One node's end of a connection.
    fileprivate final class End {
        let carrier: ProcessCarrier
        let number: Int
        weak var other: End?
        /// What it has written, and the other has not been given yet.
        var bytesOnTheWay = 0

        init(of carrier: ProcessCarrier, number: Int) { (self.carrier, self.number) = (carrier, number) }
    }

    /// Unchecked because it is used on the loop only.
    final class Exchange: @unchecked Sendable {
        /// By the hosts of their addresses.
        fileprivate var carriers: [String: ProcessCarrier] = [:]
        private var events: [(end: End, event: StreamEvent)] = []
        private let scheduler: any Scheduler

        init(scheduler: any Scheduler) { self.scheduler = scheduler }

        /// Later, since a carrier never reports from within one of its own methods.
        fileprivate func post(_ event: StreamEvent, to end: End?) {
            guard let end else { return }
            if events.isEmpty { scheduler.submit(deliver) }
            events.append((end, event))
        }

        @Sendable private func deliver() {
            for (end, event) in Swift.exchange(&events, with: []) { end.carrier.take(event, at: end) }
        }
    }

    private static let room = 256 << 10

    let exchange: Exchange
    private let engine: Engine
    private let address: EarshotProtocol.Address
    private let report: (ConnectionID, StreamEvent) -> Void
    private var ends: [Int: End] = [:]
    private var lastAccepted = 0

    init(engine: Engine, on exchange: Exchange, report: @escaping (ConnectionID, StreamEvent) -> Void) {
        (self.engine, self.exchange, self.report) = (engine, exchange, report)
        address = EarshotProtocol.Address(inProcess: engine.me.node.id)
        exchange.carriers[address.host] = self
    }

    func closeAll() {
        exchange.carriers[address.host] = nil
        ends.keys.sorted().forEach(close)
    }

    private func take(_ event: StreamEvent, at end: End) {
        guard ends[end.number] === end else { return }
        let id = ConnectionID(carrier: .process, number: end.number)
        switch event {
        case .accepted:
            guard let address = end.other?.carrier.address else { return }
            return engine.update { $0.core.accepted(id, from: address) }
        case .received(let bytes):
            if let writer = end.other, case let wasFull = writer.bytesOnTheWay >= Self.room {
                writer.bytesOnTheWay -= bytes.count
                if wasFull, writer.bytesOnTheWay < Self.room { exchange.post(.drained, to: writer) }
            }
        default: break
        }
        report(id, event)
    }
}

extension ProcessCarrier: ByteStreams {
    func dial(_ id: Int, _ target: DialTarget) -> StreamFault? {
        guard let listener = exchange.carriers[target.host] else { return .refused }
        listener.lastAccepted -= 1
        let (ours, theirs) = (End(of: self, number: id), End(of: listener, number: listener.lastAccepted))
        (ours.other, theirs.other, ends[id], listener.ends[theirs.number]) = (theirs, ours, ours, theirs)
        // Both ends have the host's key. Their hellos say which is which guest.
        let secured = StreamEvent.secured(
            keyDigest: engine.platform.keyDigest, exporter: engine.platform.cryptography.random(count: 32))
        exchange.post(.accepted(host: address.host, port: 0), to: theirs)
        exchange.post(.reached, to: ours)
        for end in [theirs, ours] { exchange.post(secured, to: end) }
        return nil
    }

    func hasRoom(_ id: Int) -> Bool { ends[id].map { $0.bytesOnTheWay < Self.room } ?? false }

    func write(_ bytes: [UInt8], to id: Int) {
        ends[id]?.bytesOnTheWay += bytes.count
        exchange.post(.received(bytes), to: ends[id]?.other)
    }

    func finish(_ id: Int) { exchange.post(.closed(nil), to: ends[id]?.other) }
    func close(_ id: Int) { exchange.post(.closed(nil), to: ends.removeValue(forKey: id)?.other) }
}
