import Dispatch
import EarshotLocking

/// Server-sent events: added from anywhere with no wait, and taken by the connection's thread.
public final class EventStream: Sendable {
    private struct State {
        /// A page that lost its connection is back within a second.
        var unsent = Array("retry: 1000\n\n".utf8)[...]
        var hasEnded = false
        var bytesTaken = 0
        /// The events with an ID that are not wholly taken, each with the count at which it will be.
        var unsentIDs: ArraySlice<(id: Int, end: Int)> = []
    }

    /// Keeps it from counting as idle, finds one whose page has gone, and shows the page that it still works.
    private static let beat = DispatchTimeInterval.seconds(2)

    private let state = Lock(State())
    private let news = DispatchSemaphore(value: 0)
    private let limit: Int

    /// - Parameter limit: It ends when so many bytes are unsent.
    public init(limit: Int = HTTPLimits.unsentEvents) { self.limit = limit }

    public func send(_ name: String, _ value: some Encodable) {
        if let json = try? encodeForPage(value) { send(name, json: json) }
    }

    /// - Parameters:
    ///   - name: The event's type.
    ///   - json: From ``encodeForPage(_:)``. It has no raw line break, so nothing in it can end the event.
    ///   - id: The page gets it as `lastEventId`.
    public func send(_ name: String, json: [UInt8], id: Int? = nil) {
        state.withLock { state in
            guard !state.hasEnded else { return }
            if state.unsent.isEmpty { news.signal() }
            if state.unsent.count > limit {
                state.hasEnded = true
                return
            }
            state.unsent += "event: \(name)\n\(id.map { "id: \($0)\n" } ?? "")data: ".utf8
            state.unsent += json + "\n\n".utf8
            if let id { state.unsentIDs.append((id, state.bytesTaken + state.unsent.count)) }
        }
    }

    /// The page cannot have this event, or any later one.
    public var firstUnsentID: Int? { state.withLock { $0.unsentIDs.first?.id } }

    /// What was sent before still goes out.
    public func end() {
        state.withLock { $0.hasEnded = true }
        news.signal()
    }

    /// Blocks until there is something. Nil at the end.
    func next(upTo count: Int) -> [UInt8]? {
        while true {
            let (bytes, hasEnded) = state.withLock { state in
                let bytes = Array(state.unsent.prefix(count))
                state.unsent = bytes.count == state.unsent.count ? [] : state.unsent.dropFirst(bytes.count)
                state.bytesTaken += bytes.count
                state.unsentIDs =
                    state.unsent.isEmpty ? [] : state.unsentIDs.drop { [taken = state.bytesTaken] in $0.end <= taken }
                return (bytes, state.hasEnded)
            }
            if !bytes.isEmpty { return bytes }
            if hasEnded { return nil }
            guard news.wait(timeout: .now() + Self.beat) == .timedOut else { continue }
            state.withLock { $0.unsent += "event: beat\ndata: {}\n\n".utf8 }
        }
    }
}
