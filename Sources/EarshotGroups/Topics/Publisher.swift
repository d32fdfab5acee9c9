import Earshot
import EarshotLocking

/// The publishing side of all of a group's topics. A member subscribes by opening a stream, and stays until that ends.
final class Publisher: Sendable {
    static let protocolName = "earshot.topic.1"

    /// Unchecked because it is used only under the lock.
    private final class Subscriber: @unchecked Sendable {
        let keeping: Keeping
        let writer: StreamFrameWriter
        var pacer = Pacer()
        /// For one that keeps the newest, the frame that is to go next.
        var waiting: [UInt8]?
        var lastReceipt: Receipt?
        var missed: UInt64 = 0

        var peer: Peer { writer.stream.peer }

        init(keeping: Keeping, writer: StreamFrameWriter) { (self.keeping, self.writer) = (keeping, writer) }
    }

    private struct State {
        var subscribers: [String: [Subscriber]] = [:]
        var latest: [String: [UInt8]] = [:]
        var signals: [String: Signal] = [:]
        var isPacing = true
        var hasEnded = false
    }

    private let session: Session
    private let incoming: Incoming<ByteStream>
    private let state = Lock(State())

    init(_ session: Session) {
        (self.session, incoming) = (session, session.incomingStreams(ofProtocol: Self.protocolName))
    }

    /// What waits for one subscriber that keeps all. A guest is a stranger, and what it publishes fills its host's memory.
    private var backlog: Int { session.node.peer.host == nil ? Session.largestMessage : 4 << 20 }

    func subscribers(of kind: String) -> [Peer] {
        Set(state.withLock { $0.subscribers[kind]?.map(\.peer) ?? [] }).sorted()
    }

    func signal(for kind: String) -> Signal {
        state.withLock { state in
            let signal = state.signals[kind] ?? Signal()
            state.signals[kind] = signal
            if state.hasEnded { signal.end() }
            return signal
        }
    }

    // MARK: Publishing

    /// Gives those who miss it.
    func publish<Value: Message>(_ value: Value, to name: String, isKept: Bool) throws -> [Peer] {
        let message = try Published.value(value).encoded(for: name)
        guard message.bytes.count <= Session.largestMessage else {
            throw EarshotError(.tooLarge, "A topic's message must be smaller than 64 MiB.")
        }
        lazy var frame = Framing.bytes(of: UInt32(message.bytes.count - 1)) + message.bytes.dropLast()
        return try state.withLock { state in
            guard !state.hasEnded else { throw EarshotError.sessionEnded }
            state.latest[name] = isKept ? frame : nil
            var (served, missed) = (Set<Peer>(), [Peer]())
            for subscriber in state.subscribers[name] ?? [] {
                if subscriber.keeping == .newest {
                    subscriber.waiting = frame
                    flush(subscriber, in: state)
                } else if served.insert(subscriber.peer).inserted,
                    try !send(message, of: Value.self, named: name, to: subscriber)
                {
                    missed.append(subscriber.peer)
                }
            }
            return missed
        }
    }

    /// For a node that is leaving, whose messages will be followed by no newer ones.
    func stopPacing() {
        state.withLock { state in
            state.isPacing = false
            for (_, subscribers) in state.subscribers.sorted(by: { $0.key < $1.key }) {
                for subscriber in subscribers { flush(subscriber, in: state) }
            }
        }
    }

    var hasSentAll: Bool {
        let busy = state.withLock { $0.subscribers.values.joined().filter { !$0.writer.hasRoom }.map(\.peer) }
        return !busy.contains { session.state(of: $0) == .connected }
    }

    private func flush(_ subscriber: Subscriber, in state: State) {
        guard subscriber.writer.hasRoom,
            !state.isPacing || subscriber.pacer.hasRoom(now: session.node.clock.now.offset),
            let frame = subscriber.waiting.take()
        else { return }
        subscriber.pacer.didSend(frame.count)
        subscriber.writer.write(frame: frame)
        guard let link = session.statistics(of: subscriber.peer), let roundTrip = link.roundTrip else { return }
        subscriber.pacer.measure(roundTrip: roundTrip, onConnection: link.reconnections)
    }

    /// False if the subscriber is too far behind. It then gets nothing until it has taken all before, so it has one gap.
    private func send<Value: Message>(
        _ message: EncodedMessage, of type: Value.Type, named name: String, to subscriber: Subscriber
    ) throws -> Bool {
        if subscriber.missed == 0 {
            do {
                subscriber.lastReceipt = try session.sendWithReceipt(
                    message, to: subscriber.peer, backlog: backlog)
                return true
            } catch EarshotError.Code.notMember {
                return true
            } catch EarshotError.Code.busy {
                session.node.log(
                    .error, "\(subscriber.peer) is \(backlog >> 20) MiB behind, and misses messages of \"\(name)\".")
                Task.detached { [self, receipt = subscriber.lastReceipt] in
                    try? await receipt?.waitUntilConfirmed()
                    state.withLock { _ in
                        let gap = Published<Value>.gap(exchange(&subscriber.missed, with: 0))
                        subscriber.lastReceipt = try? session.sendWithReceipt(
                            gap.encoded(for: name), to: subscriber.peer, backlog: .max)
                    }
                }
            }
        }
        subscriber.missed += 1
        return false
    }

    // MARK: Subscribers

    /// Runs until the session is left, or it is cancelled.
    func run() async {
        await withDiscardingTaskGroup { tasks in
            for await stream in incoming { tasks.addTask { try? await self.serve(stream) } }
            tasks.cancelAll()
        }
        let signals = state.withLock { state in
            state.hasEnded = true
            return state.signals
        }
        for (_, signal) in signals.sorted(by: { $0.key < $1.key }) { signal.end() }
    }

    private func serve(_ stream: ByteStream) async throws {
        defer { stream.close() }
        var reader = StreamFrameReader(stream, limit: 256)
        let request = try await reader.next()
        guard let keeping = request.first.flatMap(Keeping.init) else { return }
        let kind = String(decoding: request.dropFirst(), as: UTF8.self)
        let writer = StreamFrameWriter(stream) { [self] writer in
            state.withLock { state in
                if let subscriber = state.subscribers[kind]?.first(where: { $0.writer === writer }) {
                    flush(subscriber, in: state)
                }
            }
        }
        let subscriber = Subscriber(keeping: keeping, writer: writer)
        change(kind) { state in
            state.subscribers[kind, default: []].append(subscriber)
            subscriber.waiting = keeping == .newest ? state.latest[kind] : nil
            flush(subscriber, in: state)
        }
        defer {
            change(kind) { state in
                let rest = state.subscribers[kind, default: []].filter { $0 !== subscriber }
                state.subscribers[kind] = rest.isEmpty ? nil : rest
            }
        }
        while true {
            let total = Int(clamping: Framing.number(from: try await reader.next()))
            state.withLock { state in
                subscriber.pacer.acknowledge(total, now: session.node.clock.now.offset)
                flush(subscriber, in: state)
            }
        }
    }

    private func change(_ kind: String, _ body: (inout State) -> Void) {
        state.withLock { state in
            body(&state)
            return state.signals[kind]
        }?.raise()
    }
}
