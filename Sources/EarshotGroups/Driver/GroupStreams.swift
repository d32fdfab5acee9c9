import Earshot
import EarshotFoundation
import EarshotLocking

/// Keeps one stream open with each member that takes part, and feeds the driver from it.
///
/// Of two members the lower opens it. That is refused while the higher has no group yet, so the higher opens one too when
/// it starts: a *nudge*, which only says "try again".
final class GroupStreams: Sendable {
    private static let name = "earshot.group.1"
    private static let retryDelay = Duration.seconds(1)

    private let session: Session
    private let driver: GroupDriver
    private let subscriptions: Subscriptions
    private let incoming: Incoming<ByteStream>
    /// For each member, the task that opens its stream, and how to wake that.
    private let openers = Lock<[Peer: (task: Task<Void, Never>, nudges: AsyncStream<Void>.Continuation)]>([:])

    init(_ session: Session, driver: GroupDriver, subscriptions: Subscriptions) {
        (self.session, self.driver, self.subscriptions) = (session, driver, subscriptions)
        incoming = session.incomingStreams(ofProtocol: Self.name)
    }

    /// Runs until the session is left, or it is cancelled.
    func run() async {
        await withDiscardingTaskGroup { tasks in
            tasks.addTask { await self.followMembers() }
            for await stream in incoming {
                if stream.peer < session.node.peer {
                    tasks.addTask { _ = await self.serve(stream) }
                } else {
                    stream.close()
                    openers.withLock { $0[stream.peer] }?.nudges.yield()
                }
            }
            tasks.cancelAll()
        }
    }

    private func followMembers() async {
        for await _ in session.states { keepOpeners(for: driver.followMembers()) }
        keepOpeners(for: [])
    }

    private func keepOpeners(for members: Set<Peer>) {
        let gone = openers.withLock { openers in
            for peer in members.subtracting(openers.keys).sorted() {
                let (nudges, nudge) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
                nudge.yield()
                openers[peer] = (Task.detached { await self.open(to: peer, at: nudges) }, nudge)
            }
            return openers.keys.filter { !members.contains($0) }.sorted().compactMap { openers.removeValue(forKey: $0) }
        }
        for opener in gone { opener.task.cancel() }
    }

    private func open(to peer: Peer, at nudges: AsyncStream<Void>) async {
        for await _ in nudges {
            while await !isOpenedOrRefused(peer) {
                guard (try? await session.node.clock.sleep(for: Self.retryDelay)) != nil else { return }
            }
        }
    }

    /// False if it is worth another try: the member may have left and joined again, too quickly for us to see.
    private func isOpenedOrRefused(_ peer: Peer) async -> Bool {
        guard let stream = try? await session.openStream(ofProtocol: Self.name, to: peer) else { return false }
        let ending = peer > session.node.peer ? await serve(stream) : await fate(ofNudge: stream)
        guard EarshotError.Code.notListening ~= ending else { return peer < session.node.peer }
        driver.change { state, _ in state.hasNoGroup(peer) }
        return true
    }

    private func fate(ofNudge stream: ByteStream) async -> any Error {
        do { _ = try await stream.read() } catch { return error }
        return CancellationError()
    }

    /// Gives what has ended it.
    private func serve(_ stream: ByteStream) async -> any Error {
        let writer = StreamFrameWriter(stream) { [driver] _ in driver.change { _, _ in } }
        var reader = StreamFrameReader(stream, limit: Record.largest)
        driver.link(over: writer)
        defer {
            driver.unlink(writer)
            subscriptions.unlinked(stream)
            stream.close()
        }
        do {
            var frame = try await reader.next()
            subscriptions.linked(stream)
            while true {
                if let record: Record = Record.value(from: Data(frame)) { driver.receive(record, over: writer) }
                frame = try await reader.next()
            }
        } catch {
            return error
        }
    }
}
