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

    let peer: Peer
    let label: PeerLabel
    let peerID: Unchecked<MCPeerID>
    let session: Session
    private let backlog = Lock(Backlog())
    /// Tells the sending task that the backlog has messages.
    private let doorbell: AsyncStream<Void>.Continuation
    private let sending: Task<Void, Never>
    private let errands = Lock<[UUID: (task: Task<Void, Never>, isEnding: @Sendable () -> Bool)]>([:])

    private struct Backlog {
        var messages: [(message: EncodedMessage, charge: Int)] = []
        /// Also of those that the sending task has taken, and not sent yet.
        var charge = 0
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
            }
            sent += charge
        }
    }

    /// Runs the work of a stream or a resource.
    /// - Parameters:
    ///   - isEnding: Whether the app takes it for done, so that a disconnect must let it finish.
    ///   - work: It must end when it is cancelled.
    @discardableResult
    func run(isEnding: @escaping @Sendable () -> Bool, _ work: @escaping @Sendable () async -> Void) -> Task<
        Void, Never
    > {
        errands.withLock { errands in
            let id = UUID()
            let task = Task.detached { [table = self.errands] in
                await work()
                table.withLock { $0.removeValue(forKey: id) }
            }
            errands[id] = (task, isEnding)
            return task
        }
    }

    /// Waits until what the app has sent has been handed to the link, or the time has come.
    func drain(until deadline: ContinuousClock.Instant) async {
        doorbell.finish()
        let tasks = [sending] + errands.withLock { Array($0.values) }.filter { $0.isEnding() }.map(\.task)
        let timer = Task {
            try await Task.sleep(until: deadline)
            for task in tasks { task.cancel() }
        }
        for task in tasks { await task.value }
        timer.cancel()
    }
}
