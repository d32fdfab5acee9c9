import Dispatch
import EarshotLocking

/// Server-sent events: added from anywhere with no wait, and taken by the connection's thread.
final class EventStream: Sendable {
    private struct State {
        /// A page that lost its connection is back within a second.
        var unsent = Array("retry: 1000\n\n".utf8)[...]
        var hasEnded = false
    }

    private let state = Lock(State())
    private let news = DispatchSemaphore(value: 0)

    func send(_ name: String, _ value: some Encodable) {
        // JSON has no raw line break, so nothing in it can end the event.
        guard let json = try? encodeForPage(value) else { return }
        state.withLock { state in
            guard !state.hasEnded else { return }
            if state.unsent.isEmpty { news.signal() }
            if state.unsent.count > WebLimits.unsentEvents {
                state.hasEnded = true
                return
            }
            state.unsent += "event: \(name)\ndata: ".utf8
            state.unsent += json + "\n\n".utf8
        }
    }

    /// What was sent before still goes out.
    func end() {
        state.withLock { $0.hasEnded = true }
        news.signal()
    }

    /// Blocks until there is something. Nil at the end.
    func next(upTo count: Int) -> [UInt8]? {
        while true {
            let (bytes, hasEnded) = state.withLock { state in
                let bytes = Array(state.unsent.prefix(count))
                state.unsent = bytes.count == state.unsent.count ? [] : state.unsent.dropFirst(bytes.count)
                return (bytes, state.hasEnded)
            }
            if !bytes.isEmpty { return bytes }
            if hasEnded { return nil }
            guard news.wait(timeout: .now() + .seconds(WebLimits.keepAliveSeconds)) == .timedOut else { continue }
            state.withLock { $0.unsent += ":\n\n".utf8 }
        }
    }
}
