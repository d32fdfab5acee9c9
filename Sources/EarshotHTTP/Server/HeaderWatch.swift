import Dispatch
import EarshotLibC
import EarshotLocking

/// Ends connections whose next request's headers are overdue. libmicrohttpd times only silence, which a byte breaks.
final class HeaderWatch: Sendable {
    private struct State {
        var open: Set<Int32> = []
        var deadlines: [Int32: DispatchTime] = [:]
        var isTimerSet = false
    }

    private let patience: DispatchTimeInterval
    private let state = Lock(State())

    init(patience: DispatchTimeInterval) { self.patience = patience }

    func opened(_ socket: Int32) {
        state.withLock { _ = $0.open.insert(socket) }
        expectHeaders(on: socket)
    }

    func expectHeaders(on socket: Int32) {
        state.withLock { state in
            guard state.open.contains(socket) else { return }
            state.deadlines[socket] = .now() + patience
            setTimer(&state)
        }
    }

    func headersArrived(on socket: Int32) { state.withLock { $0.deadlines[socket] = nil } }

    /// Must come before the descriptor is closed, and so free for reuse.
    func closing(_ socket: Int32) {
        state.withLock { state in
            state.open.remove(socket)
            state.deadlines[socket] = nil
        }
    }

    private func setTimer(_ state: inout State) {
        guard !state.isTimerSet, let soonest = state.deadlines.values.min() else { return }
        state.isTimerSet = true
        DispatchQueue.global().asyncAfter(deadline: soonest) { [weak self] in self?.endOverdue() }
    }

    private func endOverdue() {
        state.withLock { state in
            for (socket, deadline) in state.deadlines where deadline <= .now() {
                shutdown(socket, Int32(SHUT_RDWR))
                state.deadlines[socket] = nil
            }
            state.isTimerSet = false
            setTimer(&state)
        }
    }
}
