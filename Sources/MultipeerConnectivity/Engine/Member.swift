internal import Earshot
internal import EarshotLocking

/// A connected peer, with the reliable data that waits for room in its window.
final class Member: Sendable {
    /// Two of the largest messages.
    static let queueLimit = 128 << 20
    /// Counted for each message, so that empty ones are bounded too.
    private static let overhead = 64
    /// The link's grace period ends a send long before.
    private static let patience = Duration.seconds(365 * 24 * 3600)
    /// How long leaving waits for a peer that takes nothing.
    private static let stallTime = Duration.seconds(10)
    /// Longer than the silence after which a member counts as interrupted.
    private static let proofOfLife = Duration.seconds(6)

    let peer: Peer
    let label: PeerLabel
    let peerID: Unchecked<MCPeerID>
    let session: Session
    private let backlog = Lock(Backlog())
    /// Tells the sending task that the backlog has messages.
    private let doorbell: AsyncStream<Void>.Continuation
    private let sending: Task<Void, Never>
    private let errands = Lock<[UUID: (task: Task<Void, Never>, windUp: @Sendable () -> Bool)]>([:])

    private struct Backlog {
        var messages: [(message: EncodedMessage, charge: Int)] = []
        /// Also of those that the sending task has taken, and not sent yet.
        var charge = 0
        /// Counts the waits for room that have ended, those of streams too.
        var steps = 0
    }

    init(_ peer: Peer, in session: Session) {
        self.peer = peer
        self.session = session
        label = PeerLabel(peer)
        peerID = Unchecked(MCPeerID(label))
        let (rings, doorbell) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
        self.doorbell = doorbell
        // Not on the session's queue: a delegate that blocks must not stop what it has sent.
        sending = Task.detached { [backlog] in
            for await _ in rings {
                guard (try? await Self.send(backlog, to: peer, in: session)) != nil else { return }
            }
        }
    }

    deinit { doorbell.finish() }

    var isIdle: Bool { backlog.withLock { $0.charge == 0 } }

    /// False if the queue has no room for it.
    func enqueue(_ data: Data) -> Bool {
        let (message, charge) = (data.encodedMessage(), data.count + Self.overhead)
        return backlog.withLock { backlog in
            if backlog.charge == 0, session.sendIfRoom(message, to: peer) { return true }
            guard backlog.charge + charge <= Self.queueLimit + 2 * Self.overhead else { return false }
            backlog.charge += charge
            backlog.messages.append((message, charge))
            if backlog.messages.count == 1 { doorbell.yield() }
            return true
        }
    }

    /// Takes all that waits at once, so that it and an app that floods seldom meet at the lock.
    private static func send(_ backlog: Lock<Backlog>, to peer: Peer, in session: Session) async throws {
        var lastFirst = Array(backlog.withLock { exchange(&$0.messages, with: []) }.reversed())
        var sent = 0
        defer { backlog.withLock { $0.charge -= sent } }
        while let (message, charge) = lastFirst.popLast() {
            if !session.sendIfRoom(message, to: peer) {
                backlog.withLock { $0.charge -= exchange(&sent, with: 0) }
                try await session.send(message, to: peer, timeout: patience)
                backlog.withLock { $0.steps += 1 }
            }
            sent += charge
        }
    }

    func noteProgress() { backlog.withLock { $0.steps += 1 } }

    /// Waits until it has either left or shown that it is still there.
    func turnsOutToBeGone() async -> Bool {
        await firstToEnd(
            { [self] in await session.members.first { !$0.contains(self.peer) }.map { _ in true } },
            { [self] in
                try? await Task.sleep(for: Self.proofOfLife)
                return await session.states.first { $0[self.peer] == .connected }.map { _ in false }
            }) ?? false
    }

    /// Runs the work of a stream or a resource.
    /// - Parameters:
    ///   - windUp: Called at a disconnect. It says whether the work is about to end, and must be waited for.
    ///   - work: It must end when it is cancelled.
    @discardableResult
    func run(windUp: @escaping @Sendable () -> Bool, _ work: @escaping @Sendable () async -> Void) -> Task<
        Void, Never
    > {
        errands.withLock { errands in
            let id = UUID()
            let task = Task.detached { [table = self.errands] in
                await work()
                table.withLock { $0.removeValue(forKey: id) }
            }
            errands[id] = (task, windUp)
            return task
        }
    }

    /// The task ends when what the app has sent has been handed to the link, or the peer has stopped taking it.
    func drain() -> Task<Void, Never> {
        doorbell.finish()
        let tasks = [sending] + errands.withLock { Array($0.values) }.filter { $0.windUp() }.map(\.task)
        let watchdog = Task.detached { [backlog] in
            var steps: Int
            repeat {
                steps = backlog.withLock(\.steps)
                try await Task.sleep(for: Self.stallTime)
            } while backlog.withLock(\.steps) != steps
            for task in tasks { task.cancel() }
        }
        return Task.detached {
            for task in tasks { await task.value }
            watchdog.cancel()
        }
    }
}
