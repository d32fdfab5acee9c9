internal import Earshot
internal import Synchronization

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
    private let queue: AsyncStream<Data>.Continuation
    private let queuedBytes = Counter()
    private let sending: Task<Void, Never>
    private let errands = Locked<[UUID: (task: Task<Void, Never>, isEnding: @Sendable () -> Bool)]>([:])

    private final class Counter: Sendable {
        let value = Atomic(0)
    }

    init(_ peer: Peer, in session: Session) {
        self.peer = peer
        self.session = session
        label = PeerLabel(peer)
        peerID = Unchecked(MCPeerID(label))
        let (messages, queue) = AsyncStream<Data>.makeStream()
        self.queue = queue
        // Not on the session's queue: a delegate that blocks must not stop what it has sent.
        sending = Task.detached { [queuedBytes] in
            for await data in messages {
                guard (try? await session.send(data, to: peer, timeout: Self.patience)) != nil else { return }
                queuedBytes.value.subtract(data.count + Self.overhead, ordering: .relaxed)
            }
        }
    }

    deinit { queue.finish() }

    var isIdle: Bool { queuedBytes.value.load(ordering: .relaxed) == 0 }

    /// False if the queue has no room for it.
    func enqueue(_ data: Data) -> Bool {
        if isIdle, session.sendIfRoom(data.encodedMessage(), to: peer) { return true }
        let charge = data.count + Self.overhead
        guard queuedBytes.value.add(charge, ordering: .relaxed).newValue <= Self.queueLimit + 2 * Self.overhead else {
            queuedBytes.value.subtract(charge, ordering: .relaxed)
            return false
        }
        queue.yield(data)
        return true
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
        queue.finish()
        let tasks = [sending] + errands.withLock { Array($0.values) }.filter { $0.isEnding() }.map(\.task)
        let timer = Task {
            try await Task.sleep(until: deadline)
            for task in tasks { task.cancel() }
        }
        for task in tasks { await task.value }
        timer.cancel()
    }
}
