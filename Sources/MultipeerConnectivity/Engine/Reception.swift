internal import Earshot
internal import EarshotLocking

/// Hands what comes in during one run to the delegate, on the session's queue.
///
/// A peer's streams, resources and datagrams reach us apart from its events. They are put in order here: none before
/// `connected`, and none that came before its goodbye after `notConnected`.
final class Reception: Sendable {
    private enum Arrival {
        case stream(ByteStream)
        case offer(FileOffer)
        case datagram(ReceivedMessage)
    }

    private struct State {
        var tasks: [Task<Void, Never>] = []
        /// Those that the delegate has been told of. Unlike the driver's list, it outlasts `disconnect()`.
        var announced: [Peer: Member] = [:]
        /// What has overtaken its sender's `joined`.
        var early: [Peer: [Arrival]] = [:]
        var noticesHandled = 0
        var catchingUp: [(goal: Int, waiter: AsyncStream<Void>.Continuation)] = []
        var turnEnds = ContinuousClock.now
    }

    /// Under a flood of messages, whatever else waits for the queue gets it this often.
    private static let turn = Duration.milliseconds(1)

    private let run: Session
    private let driver: SessionDriver
    private let streams: Incoming<ByteStream>
    private let offers: Incoming<FileOffer>
    private let state = Lock(State())

    init(of run: Session, for driver: SessionDriver) {
        self.run = run
        self.driver = driver
        (streams, offers) = (run.incomingStreams(), run.fileOffers())
        let tasks = [
            driver.onQueue { [self] in
                try? await run.handleEvents { event in
                    try handle(event)
                    await shareQueue()
                }
                countNotices { _ in .max }
            },
            driver.onQueue { [self] in
                for await datagram in run.datagrams {
                    receive(.datagram(datagram), from: datagram.sender)
                    await shareQueue()
                }
            },
            driver.onQueue { [self] in while await streams.waitForAny(), !Task.isCancelled { takeWaiting() } },
            driver.onQueue { [self] in while await offers.waitForAny(), !Task.isCancelled { takeWaiting() } },
        ]
        state.withLock { $0.tasks = tasks }
    }

    /// Nothing more is taken, so nothing is confirmed that the delegate did not get.
    func stop() {
        for task in state.withLock({ exchange(&$0.tasks, with: []) }) { task.cancel() }
    }

    func catchUp() async {
        let goal = run.noticeCount
        let (ending, waiter) = AsyncStream<Void>.makeStream()
        state.withLock { $0.catchingUp.append((goal, waiter)) }
        countNotices(\.self)
        for await _ in ending {}
    }

    private func countNotices(_ change: (Int) -> Int) {
        let through = state.withLock { state in
            state.noticesHandled = change(state.noticesHandled)
            let count = state.noticesHandled
            defer { state.catchingUp.removeAll { $0.goal <= count } }
            return state.catchingUp.filter { $0.goal <= count }
        }
        for (_, waiter) in through { waiter.finish() }
    }

    private func shareQueue() async {
        guard state.withLock(\.turnEnds) <= .now else { return }
        await Task.yield()
        state.withLock { $0.turnEnds = .now + Self.turn }
    }

    private func handle(_ event: SessionEvent) throws(Refusal) {
        switch event {
        case .message(let message):
            guard deliver(message) else { throw Refusal("its session has no delegate for that peer") }
            return
        case .skipped(let count):
            return countNotices { $0 + count }
        case .joined(let peer):
            let member = driver.joined(peer, run)
            state.withLock { $0.announced[peer] = member }
            for arrival in state.withLock({ $0.early.removeValue(forKey: peer) }) ?? [] { receive(arrival, from: peer) }
        case .left(let peer, _):
            takeWaiting()
            _ = state.withLock { ($0.announced.removeValue(forKey: peer), $0.early.removeValue(forKey: peer)) }
            if driver.isCurrent(run) { driver.left(peer) }
        default:
            break
        }
        countNotices { $0 + 1 }
    }

    private func takeWaiting() {
        for stream in streams.takeWaiting() { receive(.stream(stream), from: stream.peer) }
        for offer in offers.takeWaiting() { receive(.offer(offer), from: offer.peer) }
    }

    private func receive(_ arrival: Arrival, from peer: Peer) {
        guard driver.isCurrent(run) else { return }
        switch arrival {
        case _ where state.withLock({ $0.announced[peer] == nil }):
            // Only a datagram can be later than its sender's `left`, and then nothing would clear it.
            if case .datagram = arrival, !run.members.current.contains(peer) { return }
            state.withLock { $0.early[peer, default: []].append(arrival) }
        case .stream(let stream): driver.receive(stream)
        case .offer(let offer): driver.receive(offer)
        case .datagram(let datagram): _ = deliver(datagram)
        }
    }

    private func deliver(_ message: ReceivedMessage) -> Bool {
        guard let sender = state.withLock({ $0.announced[message.sender] }) else { return false }
        return driver.tell { $0.session($1, didReceive: Data(message.bytes), fromPeer: sender.peerID.value) }
    }
}
