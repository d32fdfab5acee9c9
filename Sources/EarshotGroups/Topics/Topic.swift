import Earshot

/// What is kept for a subscriber that falls behind. Each subscriber chooses for itself, and a publisher that keeps the newest
/// also holds its last message for those who subscribe later.
public enum Keeping: UInt8, Hashable, Sendable {
    /// Every message, in order, as ordinary messages of the session. Up to 64 MiB wait for each subscriber.
    case all
    /// Only each publisher's latest, which a new subscriber gets too. Nothing waits in the network either, so it is fresh.
    case newest
}

/// Messages of one type, which go only to the members that subscribe. A node does not get its own.
///
/// Iterating it subscribes, for as long as the loop runs.
public struct Topic<Value: Message>: AsyncSequence, Sendable {
    public let name: String
    public let keeping: Keeping
    let hub: Hub

    /// Sends a message to those who subscribe now. It never waits, so a slow or dead subscriber delays nobody else.
    ///
    /// A subscriber that keeps all, and is 64 MiB behind, misses messages until it has caught up. Its loop then throws, and
    /// this node logs an error.
    /// - Returns: Those that miss this message for that reason.
    /// - Throws: `tooLarge` beyond 64 MiB, or `closed`.
    @discardableResult
    public func publish(_ value: Value) throws -> [Peer] {
        try hub.publisher.publish(value, to: name, isKept: keeping == .newest)
    }

    /// The members that subscribe. With none, a publisher can save itself the work.
    public var subscribers: Live<[Peer]> {
        Live(signal: hub.publisher.signal(for: name)) { [hub, name] in hub.publisher.subscribers(of: name) }
    }

    /// Subscribes now, for as long as the result lives.
    public func subscribe() -> Subscription<Value> { Subscription(name: name, keeping: keeping, hub: hub) }

    public func makeAsyncIterator() -> Subscription<Value>.Iterator { subscribe().makeAsyncIterator() }
}

/// The messages of a topic, with their publishers. Iteration ends with the session.
///
/// One that keeps all has one loop at a time on a node. That throws `incomplete` where messages are missing, since it has
/// fallen too far behind; iterate this same value again to go on. One that keeps the newest throws only when it is cancelled.
/// A message that does not decode is passed over. Its publisher is told if all are kept, and otherwise it is logged here.
public final class Subscription<Value: Message>: AsyncSequence, Sendable {
    public typealias Element = (message: Value, sender: Peer)

    private let name: String
    private let hub: Hub
    private let serial: Int
    /// Nil if it keeps all.
    private let inbox: NewestInbox?
    private let messages: (any AsyncSequence<(message: Published<Value>, sender: Peer), any Error> & Sendable)?
    private let earlierReader: Task<Void, Never>?

    init(name: String, keeping: Keeping, hub: Hub) {
        (self.name, self.hub) = (name, hub)
        inbox = keeping == .newest ? NewestInbox() : nil
        messages =
            keeping == .all ? hub.session.messages(of: Published<Value>.self, kind: Published<Value>.kind + name) : nil
        earlierReader = keeping == .all ? hub.subscriptions.beginReading(name) : nil
        serial = hub.subscriptions.add(name, into: inbox)
    }

    deinit {
        hub.subscriptions.remove(serial)
        if let messages { hub.subscriptions.endReading(name, from: messages) }
    }

    /// Throwing would let one member with another version of the app end the loop for all.
    private func complain() { hub.complainOfUndecodable("message of the topic \"\(name)\"") }

    public func makeAsyncIterator() -> Iterator { Iterator(source: self) }

    public struct Iterator: AsyncIteratorProtocol {
        let source: Subscription
        private var messages: (any AsyncIteratorProtocol<(message: Published<Value>, sender: Peer), any Error>)?

        init(source: Subscription) { self.source = source }

        public mutating func next(isolation actor: isolated (any Actor)?) async throws -> Element? {
            if let inbox = source.inbox { return try await inbox.next(as: Value.self, undecodable: source.complain) }
            if messages == nil {
                await source.earlierReader?.value
                messages = source.messages?.makeAsyncIterator()
            }
            if let (message, sender) = try await messages?.next(isolation: actor) {
                switch message {
                case .value(let value): return (value, sender)
                case .gap(let count):
                    throw EarshotError(
                        .incomplete,
                        "This node fell too far behind the topic \"\(source.name)\", and has missed \(count) of \(sender)'s messages. To go on with no further gap, keep what subscribe() gives, and iterate that again.",
                        peers: [sender])
                }
            }
            return nil
        }
    }
}

/// How a topic's message travels to a subscriber that keeps all: its bytes and a 0, or a count and a 1.
enum Published<Value: Message>: BinaryMessage {
    case value(Value)
    /// So many were left out here.
    case gap(UInt64)

    /// The topic's name follows it.
    static var kind: String { "earshot.topic." }

    init(messageBytes: [UInt8]) throws {
        let body = messageBytes.dropLast()
        if messageBytes.last == 1 {
            self = .gap(Framing.number(from: body))
        } else {
            do { self = .value(try Value.decoded(from: Array(body))) } catch {
                throw Refusal("its \"\(Value.kind)\" does not decode there")
            }
        }
    }

    func encoded(for topic: String) throws -> EncodedMessage {
        try EncodedMessage(messageBytes(), kind: Self.kind + topic)
    }

    func messageBytes() throws -> [UInt8] {
        switch self {
        case .value(let value): try value.encodedMessage().bytes + [0]
        case .gap(let count): Framing.bytes(of: count) + [1]
        }
    }
}
