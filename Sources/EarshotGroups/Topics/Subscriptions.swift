import Earshot
import EarshotLocking

/// The subscribing side of all of a group's topics: a stream to each member that takes part, for each subscription.
final class Subscriptions: Sendable {
    private struct Wish {
        let serial: Int
        let kind: String
        /// Nil for one that keeps all, whose messages come through the session.
        let inbox: NewestInbox?
    }

    private struct Reader {
        let serial: Int
        /// The group's own stream with that member.
        let beside: ByteStream
        let task: Task<Void, Never>
    }

    private struct State {
        var lastSerial = 0
        var wishes: [Wish] = []
        var groupStreams: [ByteStream] = []
        var readers: [Reader] = []
        var hasEnded = false
    }

    private static let retryDelay = Duration.seconds(1)

    private let session: Session
    private let state = Lock(State())
    /// By kind, for topics that keep all: how many subscribe, and what takes the messages while none does.
    private let claims = Lock<[String: (count: Int, drain: Task<Void, Never>?)]>([:])

    init(_ session: Session) { self.session = session }

    // MARK: Messages that are on their way when a subscription ends

    /// Gives the task that has been taking them. It must end before another loop can.
    func beginReading(_ kind: String) -> Task<Void, Never>? {
        let drain = claims.withLock { claims in
            claims[kind, default: (0, nil)].count += 1
            return claims[kind]?.drain
        }
        drain?.cancel()
        return drain
    }

    /// Left alone, they would turn up in the app's events, or count as lost at their publisher.
    func endReading<Messages: AsyncSequence & Sendable>(_ kind: String, from messages: Messages) {
        claims.withLock { claims in
            claims[kind]?.count -= 1
            guard claims[kind]?.count == 0 else { return }
            claims[kind]?.drain = Task.detached { [clock = session.node.clock] in
                // It throws while the last loop has not yet let go.
                repeat {
                    do { return try await messages.reduce(()) { _, _ in } } catch {}
                } while (try? await clock.sleep(for: .milliseconds(10))) != nil
            }
        }
    }

    // MARK: Streams

    func add(_ kind: String, into inbox: NewestInbox?) -> Int {
        state.withLock { state in
            state.lastSerial += 1
            let wish = Wish(serial: state.lastSerial, kind: kind, inbox: inbox)
            state.wishes.append(wish)
            state.readers += state.groupStreams.map { start(wish, beside: $0) }
            if state.hasEnded { inbox?.end() }
            return wish.serial
        }
    }

    func remove(_ serial: Int) {
        state.withLock { $0.wishes.removeAll { $0.serial == serial } }
        stopReaders { $0.serial == serial }
    }

    func linked(_ stream: ByteStream) {
        stopReaders { $0.beside.peer == stream.peer }
        state.withLock { state in
            state.groupStreams.append(stream)
            state.readers += state.wishes.map { start($0, beside: stream) }
        }
    }

    /// The readers end by themselves, once they have what the member said last.
    func unlinked(_ stream: ByteStream) { state.withLock { $0.groupStreams.removeAll { $0 === stream } } }

    func end() {
        let wishes = state.withLock { state in
            state.hasEnded = true
            return state.wishes
        }
        for wish in wishes { wish.inbox?.end() }
    }

    private func stopReaders(where isMeant: (Reader) -> Bool) {
        let stopped = state.withLock { state in
            defer { state.readers.removeAll(where: isMeant) }
            return state.readers.filter(isMeant)
        }
        for reader in stopped { reader.task.cancel() }
    }

    private func start(_ wish: Wish, beside stream: ByteStream) -> Reader {
        let task = Task.detached { [self] in
            // A publisher may be too busy to take it just now.
            repeat {
                try? await read(wish, from: stream.peer)
                try? await session.node.clock.sleep(for: Self.retryDelay)
            } while !Task.isCancelled && state.withLock({ $0.groupStreams.contains { $0 === stream } })
            stopReaders { $0.serial == wish.serial && $0.beside === stream }
        }
        return Reader(serial: wish.serial, beside: stream, task: task)
    }

    private func read(_ wish: Wish, from peer: Peer) async throws {
        let stream = try await session.openStream(ofProtocol: Publisher.protocolName, to: peer)
        defer { stream.close() }
        try await stream.write(Framing.frame([(wish.inbox == nil ? Keeping.all : .newest).rawValue] + wish.kind.utf8))
        guard let inbox = wish.inbox else { return try await stream.waitUntilClosed() }
        var (reader, total) = (StreamFrameReader(stream, limit: Session.largestMessage), UInt64(0))
        while true {
            let message = try await reader.next { count in
                total += UInt64(count)
                // If the publisher has gone, what it sent last is still worth reading.
                try? await stream.write(Framing.frame(Framing.bytes(of: total)))
            }
            inbox.put(message, from: peer)
        }
    }
}
