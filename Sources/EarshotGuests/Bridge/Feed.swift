import Earshot
import EarshotHTTP
import EarshotLocking

/// The numbered events for one guest's page. Each is kept until the page has it, so a new stream can send it again.
///
/// One page has the feed at a time. Whoever posts waits for room first, which is how a slow page holds its senders back.
final class Feed: Sendable {
    private struct Entry {
        let number: Int
        let json: [UInt8]
        let needsVerdict: Bool
        let message: PendingEvent?
    }

    private struct State {
        var last = 0
        /// Those that the page has not said that it has.
        var unreceived: [Entry] = []
        var unreceivedBytes = 0
        /// Those that it has, and has found no handler for yet.
        var held: [Entry] = []
        var page: String?
        var stream: EventStream?
        var waiters: [CheckedContinuation<Void, Never>] = []
        var ending: Visit.Ending?

        func isFuller(than windows: Int) -> Bool {
            unreceived.count >= windows * Feed.window.count || unreceivedBytes >= windows * Feed.window.bytes
        }
    }

    static let otherTab = HTTPError("otherTab", "This guest is now in another tab.")
    private static let window = (count: 128, bytes: 256 << 10)
    /// `earshot.js` itself refuses at half of this.
    private static let mostHeld = (count: 512, bytes: 8 << 20)

    private let state = Lock(State())

    /// A page that does not read may not cause ever more events.
    var isOverfull: Bool { state.withLock { $0.isFuller(than: 8) } }

    // MARK: Posting

    @discardableResult
    func post(_ event: PageEvent, confirming message: PendingEvent? = nil) -> Int {
        let json = (try? encodeForPage(event)) ?? []
        return state.withLock { state in
            state.last += 1
            guard state.ending == nil else { return state.last }
            state.unreceived.append(
                Entry(number: state.last, json: json, needsVerdict: event.type.needsVerdict, message: message))
            state.unreceivedBytes += json.count
            state.stream?.send("event", json: json, id: state.last)
            return state.last
        }
    }

    /// - Throws: `CancellationError` once there is room, or the feed has ended.
    func waitForRoom() async throws { try await wait { $0.isFuller(than: 1) } }

    func waitUntilReceived(_ number: Int) async throws {
        try await wait { $0.unreceived.first?.number ?? .max <= number }
    }

    private func wait(while isPending: @Sendable (State) -> Bool) async throws {
        while state.withLock({ isPending($0) }) {
            await withTaskCancellationHandler {
                await withCheckedContinuation { waiter in
                    state.withLock { state in
                        if isPending(state), !Task.isCancelled { state.waiters.append(waiter) } else { waiter.resume() }
                    }
                }
            } onCancel: {
                // Resuming here would take other tasks' locks under this one's.
                Task { self.wakeAll() }
            }
            try Task.checkCancellation()
        }
        try Task.checkCancellation()
    }

    private func wakeAll() { for waiter in state.withLock({ exchange(&$0.waiters, with: []) }) { waiter.resume() } }

    // MARK: The page

    /// Gives the feed to a page, with all that follows `position`. A page with no position is new, and takes it over.
    func attach(_ page: String, after position: Int?, greeting: () -> Greeting) -> EventStream {
        let stream = EventStream(limit: .max)
        state.withLock { state in
            if let ending = state.ending { return Self.end(stream, with: ending) }
            guard position == nil || state.page ?? page == page else { return Self.turnAway(stream) }
            if let old = state.stream { if state.page == page { old.end() } else { Self.turnAway(old) } }
            (state.page, state.stream) = (page, stream)
            stream.send("hello", greeting())
            for entry in state.held + state.unreceived where entry.number > position ?? 0 {
                stream.send("event", json: entry.json, id: entry.number)
            }
        }
        return stream
    }

    /// Made under the lock, so that no event which has gone before is newer.
    func greet(_ greeting: () -> Greeting) { state.withLock { $0.stream?.send("hello", greeting()) } }

    /// Whether the page has dealt with it.
    func isSettled(_ number: Int) -> Bool {
        state.withLock { state in !(state.held + state.unreceived).contains { $0.number == number } }
    }

    func take(_ report: PageReport) throws {
        let verdicts = Dictionary(report.verdicts.map { ($0.event, $0) }) { first, _ in first }
        let settled: [(Entry, refusal: String?)] = try state.withLock { state in
            guard state.page == report.page else { throw Self.otherTab }
            // On a page's word alone, its stream would fill without bound.
            let last = min(report.received, (state.stream?.firstUnsentID ?? .max) - 1)
            let received = state.unreceived.prefix { $0.number <= last }
            state.unreceived.removeFirst(received.count)
            state.unreceivedBytes -= received.map(\.json.count).reduce(0, +)
            var (settled, bytes) = ([(Entry, refusal: String?)](), 0)
            for entry in exchange(&state.held, with: []) + received.filter(\.needsVerdict) {
                if let verdict = verdicts[entry.number] {
                    settled.append((entry, verdict.refusal))
                } else if state.held.count < Self.mostHeld.count, bytes < Self.mostHeld.bytes {
                    state.held.append(entry)
                    bytes += entry.json.count
                } else {
                    settled.append((entry, "its page does not take it"))
                }
            }
            return settled
        }
        for (entry, refusal) in settled {
            if let refusal { entry.message?.refuse(reason: refusal) } else { entry.message?.confirm() }
        }
        wakeAll()
    }

    /// The messages that are left are refused as they are released.
    func end(_ ending: Visit.Ending) {
        let _: [Entry] = state.withLock { state in
            if let stream = state.stream.take() { Self.end(stream, with: ending) }
            (state.ending, state.unreceivedBytes) = (ending, 0)
            return exchange(&state.held, with: []) + exchange(&state.unreceived, with: [])
        }
        wakeAll()
    }

    private static func turnAway(_ stream: EventStream) { end(stream, with: Problem(otherTab)) }

    private static func end(_ stream: EventStream, with reason: some Encodable) {
        stream.send("end", reason)
        stream.end()
    }
}
